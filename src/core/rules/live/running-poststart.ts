// A pod's status never says that a postStart is running: the kubelet writes none until the hook returns. So this is
// worked out from the pod's events, and failing those from what else could hold the container up.
import { INJECT_LABEL } from '../../model/keys.js';
import type { LiveContainer, LivePod, LivePostStart, PodEvent } from './state.js';

const BEING_CREATED = new Set(['ContainerCreating', 'PodInitializing']);
const START_STEPS = new Set(['Pulling', 'Pulled', 'Created', 'Started', 'Failed']);

export interface RunningPostStart {
  readonly container: string;
  readonly hook: LivePostStart;
  readonly since: number;
  /** False where a slow image pull would look the same. */
  readonly proven: boolean;
}

export function runningPostStart(pod: LivePod): RunningPostStart | undefined {
  // The status of a pod on a dead node is as old as the node's last word.
  if (pod.finished || (pod.node && pod.node.state !== 'ready')) return undefined;
  for (const container of pod.containers.toReversed()) {
    const since = unansweredStart(pod, container);
    if (container.postStart && since !== undefined) {
      return { container: container.name, hook: container.postStart, since, proven: true };
    }
  }
  return inferFromStatus(pod);
}

function lastEvent({ events = [] }: LivePod, { name }: LiveContainer, reason: string): number {
  const times = events.filter((event) => event.container === name && event.reason === reason);
  return Math.max(-Infinity, ...times.map(({ lastAt }) => lastAt));
}

/** Times are whole seconds, and a first restart is immediate: the next run can start in the second of the last exit. */
function hasEnded(started: number, { lastExitAt = -Infinity, lastStartAt = lastExitAt }: LiveContainer): boolean {
  return started < lastExitAt || (started === lastExitAt && started <= lastStartAt + 1);
}

/** When the container started, if the kubelet has neither reported that start nor moved on from it. */
function unansweredStart(pod: LivePod, container: LiveContainer): number | undefined {
  const started = lastEvent(pod, container, 'Started');
  const killed = lastEvent(pod, container, 'Killing');
  if (hasEnded(started, container) || killed > started) return undefined;
  // After a failed liveness probe, the status still shows the run that was killed.
  if (container.runningSince !== undefined && killed <= container.runningSince) return undefined;
  if (lastEvent(pod, container, 'FailedPostStartHook') >= started) return undefined;

  const later = pod.containers.slice(pod.containers.indexOf(container) + 1);
  const movedOn = later.some((next) => [...START_STEPS].some((step) => lastEvent(pod, next, step) >= started));
  return movedOn ? undefined : started;
}

function inferFromStatus(pod: LivePod): RunningPostStart | undefined {
  const blocker = pod.containers.find(({ role, letsNextStart }) => role !== 'app' && !letsNextStart);
  // Init containers start one at a time; the apps all start in one go, so any of them may be the one.
  const batch = blocker ? [blocker] : pod.containers.filter(({ role }) => role === 'app');
  const container = batch.find(({ postStart, waiting }) => postStart && BEING_CREATED.has(waiting ?? ''));
  if (!container?.postStart || pod.startedAt === undefined || hasOtherExplanation(pod, batch)) return undefined;

  const before = pod.containers.flatMap(({ runningSince, lastExitAt }) => runningSince ?? lastExitAt ?? []);
  const pulled = batch.map((member) => lastEvent(pod, member, 'Pulled'));
  // Events last an hour. After that, a healthy node that complains of nothing and has nothing to pull is the proof.
  const proven = pod.events?.length === 0 && batch.every((member) => needsNoPull(pod, member));
  const since = Math.max(pod.startedAt, ...before, ...pulled);
  return { container: container.name, hook: container.postStart, since, proven };
}

function hasOtherExplanation(pod: LivePod, batch: readonly LiveContainer[]): boolean {
  const { events = [] } = pod;
  const isTrouble = ({ warning, reason }: PodEvent): boolean => warning && reason !== 'FailedScheduling';
  const isPulling = (member: LiveContainer): boolean =>
    lastEvent(pod, member, 'Pulling') > lastEvent(pod, member, 'Pulled');
  // While its first event is still there, so is any Started. Attaching or chowning a large volume takes minutes.
  const notYetStarted =
    events.some(({ reason }) => reason === 'Scheduled') &&
    batch.every((member) => lastEvent(pod, member, 'Started') === -Infinity);
  return notYetStarted || events.some(isTrouble) || batch.some(isPulling);
}

function needsNoPull({ node }: LivePod, { image, pullPolicy }: LiveContainer): boolean {
  if (!node || pullPolicy === 'Always') return false;
  return pullPolicy === 'Never' || node.images.some((name) => name === image || name.endsWith(`/${image}`));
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
