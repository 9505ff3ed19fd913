// A pod's status never says that a postStart is running: the kubelet writes none until the hook returns. So this is
// worked out from the pod's events or, where those have expired, by ruling out what else could hold the container up.
import type { Analysis } from '../../engine.js';
import { entryFor } from '../../model/injection.js';
import { INJECT_LABEL, INJECTED_NAME } from '../../model/keys.js';
import { defaultPostStartLimit } from '../../mutations/hook-limit.js';
import type { ContainerState, PodEvent, PodState } from './pod.js';
import type { ObservedPod, PostStartHook } from './rule.js';

const BEING_CREATED = new Set(['ContainerCreating', 'PodInitializing']);
const START_STEPS = new Set(['Pulling', 'Pulled', 'Created', 'Started', 'Failed']);

/** A postStart hook that seems to be running, and since when. */
export interface RunningPostStart {
  readonly container: string;
  readonly hook: PostStartHook;
  readonly since: number;
  /** This is false where a slow image pull would look the same. */
  readonly proven: boolean;
}

/**
 * A postStart may run for the default limit, raised as injection raises it, or for its own limit if that is shorter.
 * A longer limit does not hide a hung hook, since that is when `release` helps most.
 */
export function postStartHooks({ containers }: PodState, { pod, plan, context }: Analysis): Map<string, PostStartHook> {
  const hasSidecar = containers.some(({ spec, role }) => spec.name === INJECTED_NAME && role === 'sidecar');
  const hooks = new Map<string, PostStartHook>();
  for (const hook of pod.hooks.filter(({ name }) => name === 'postStart')) {
    const { declaredSeconds, untilOutputCloses } = hook.behaviour;
    const neededSeconds = untilOutputCloses.greatest < Infinity ? untilOutputCloses.greatest : declaredSeconds;
    const planned = entryFor(plan.hooks, hook);
    const limit = planned?.limit.seconds ?? Infinity;
    const byDefault = planned?.annotated === false ? limit : defaultPostStartLimit(neededSeconds, context.policy);
    hooks.set(hook.container.name, {
      handler: hook.handler.type,
      allowedSeconds: Math.min(limit, byDefault),
      releasable: hasSidecar && hook.wrapping?.injected === true,
    });
  }
  return hooks;
}

export function runningPostStart(pod: ObservedPod): RunningPostStart | undefined {
  // The status of a pod on a dead node dates from the node's last report.
  if (pod.finished || (pod.node && pod.node.state !== 'ready')) return undefined;
  for (const container of pod.containers.toReversed()) {
    const hook = pod.postStarts.get(container.spec.name);
    const since = hook && unreportedStart(pod, container);
    if (hook && since !== undefined) return { container: container.spec.name, hook, since, proven: true };
  }
  return inferFromStatus(pod);
}

/** The last run of a container that has ended. */
export function lastRun({
  status,
}: ContainerState): { startedAt?: number | null; finishedAt?: number | null } | undefined {
  return status?.state.terminated ?? status?.lastState.terminated;
}

function runningSince({ status }: ContainerState): number | undefined {
  return status?.state.running && (status.state.running.startedAt ?? 0);
}

/** Whether an init container keeps the later ones waiting: it has not completed, or is a sidecar that is not yet up. */
function blocksLaterContainers({ role, spec, status }: ContainerState): boolean {
  if (role === 'sidecar') return !status?.state.running || (spec.startupProbe !== undefined && !status.started);
  return role === 'init' && status?.state.terminated?.exitCode !== 0;
}

function lastEvent({ events = [] }: ObservedPod, { spec: { name } }: ContainerState, reason: string): number {
  const times = events.filter((event) => event.container === name && event.reason === reason);
  return Math.max(-Infinity, ...times.map(({ lastAt }) => lastAt));
}

/** Times are whole seconds, and a first restart is immediate: the next run can start in the second of the last exit. */
function hasEnded(started: number, container: ContainerState): boolean {
  const lastExitAt = lastRun(container)?.finishedAt ?? -Infinity;
  const lastStartAt = lastRun(container)?.startedAt ?? lastExitAt;
  return started < lastExitAt || (started === lastExitAt && started <= lastStartAt + 1);
}

/** When the container started, if the kubelet has neither reported that start nor moved on from it. */
function unreportedStart(pod: ObservedPod, container: ContainerState): number | undefined {
  const started = lastEvent(pod, container, 'Started');
  const killed = lastEvent(pod, container, 'Killing');
  if (hasEnded(started, container) || killed > started) return undefined;
  // After a failed liveness probe, the status still shows the run that was killed.
  const reported = runningSince(container);
  if (reported !== undefined && killed <= reported) return undefined;
  if (lastEvent(pod, container, 'FailedPostStartHook') >= started) return undefined;

  const later = pod.containers.slice(pod.containers.indexOf(container) + 1);
  const movedOn = later.some((next) => [...START_STEPS].some((step) => lastEvent(pod, next, step) >= started));
  return movedOn ? undefined : started;
}

function inferFromStatus(pod: ObservedPod): RunningPostStart | undefined {
  const blocker = pod.containers.find(blocksLaterContainers);
  // Init containers start one at a time; the apps all start in one go, so any of them may be the one.
  const batch = blocker ? [blocker] : pod.containers.filter(({ role }) => role === 'app');
  const container = batch.find(
    ({ spec, status }) => spec.lifecycle?.postStart && BEING_CREATED.has(status?.state.waiting?.reason ?? ''),
  )?.spec.name;
  const hook = pod.postStarts.get(container ?? '');
  if (!container || !hook || pod.startedAt === undefined || hasOtherExplanation(pod, batch)) return undefined;

  const before = pod.containers.flatMap((one) => runningSince(one) ?? lastRun(one)?.finishedAt ?? []);
  const pulled = batch.map((member) => lastEvent(pod, member, 'Pulled'));
  // Events last an hour. After that, a healthy node that complains of nothing and has nothing to pull is the proof.
  const proven = pod.events?.length === 0 && batch.every((member) => needsNoPull(pod, member));
  const since = Math.max(pod.startedAt, ...before, ...pulled);
  return { container, hook, since, proven };
}

function hasOtherExplanation(pod: ObservedPod, batch: readonly ContainerState[]): boolean {
  const { events = [] } = pod;
  const isWarning = ({ warning, reason }: PodEvent): boolean => warning && reason !== 'FailedScheduling';
  const isPulling = (member: ContainerState): boolean =>
    lastEvent(pod, member, 'Pulling') > lastEvent(pod, member, 'Pulled');
  // Scheduled is a pod's first event, so no Started can have expired before it. With none, the container is still
  // being set up: attaching a large volume takes minutes, and raises no warning.
  const notYetStarted =
    events.some(({ reason }) => reason === 'Scheduled') &&
    batch.every((member) => lastEvent(pod, member, 'Started') === -Infinity);
  return notYetStarted || events.some(isWarning) || batch.some(isPulling);
}

function needsNoPull({ node }: ObservedPod, { spec: { image, imagePullPolicy } }: ContainerState): boolean {
  if (!node || imagePullPolicy === 'Always') return false;
  return imagePullPolicy === 'Never' || node.images.some((name) => name === image || name.endsWith(`/${image}`));
}

/** The next step for a pod that a postStart holds. */
export function howToEnd({ container, hook }: RunningPostStart, pod: string, namespace: string): string {
  if (hook.releasable) return `End it now: gracekeeper release ${pod} -n ${namespace}`;
  const victim = hook.handler === 'httpGet' ? 'the server that holds its request' : "the hook's process";
  const now =
    hook.handler === 'sleep'
      ? 'A sleep handler cannot be ended early.'
      : `Kill ${victim}, from kubectl exec -it ${pod} -n ${namespace} -c ${container} -- sh, or from the node.`;
  return `${now} Only injected hooks can be released: label the pod template ${INJECT_LABEL}=enabled.`;
}
