// A pod's status never says that a postStart is running. While one blocks, the kubelet writes no status at all, so that
// is worked out from the pod's events or, where those have expired, by ruling out what else could hold the container up.
// One that was handed over shows as a running container whose startup probe has yet to pass.
import type { Analysis } from '../engine.js';
import type { AnalysedHook } from '../container/pod.js';
import { entryFor, longestTimeout } from '../workload/injection.js';
import { settingFor } from '../workload/settings.js';
import { defaultPostStartTimeout, hookSettings } from '../injection/choose-timeout.js';
import { isReported, type PodEvent } from '../pod/evidence.js';
import { isStopping, lastRun, type ContainerState, type PodState } from '../pod/state.js';
import type { ObservedPod, PostStartHook } from './live-rule.js';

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

export function postStartHooks({ injected, containers }: PodState, analysis: Analysis): Map<string, PostStartHook> {
  const hasSidecar = injected?.role === 'sidecar' && injected.status?.state.running !== undefined;
  const hooks = new Map<string, PostStartHook>();
  for (const hook of analysis.pod.hooks.filter(({ name }) => name === 'postStart')) {
    const wrapped = entryFor(analysis.injection.hooks, hook);
    // The status does not say why a container restarted, so any restart may have doubled the timeout.
    const hasRestarted = containers.some((one) => one.spec.name === hook.container.name && lastRun(one));
    hooks.set(hook.container.name, {
      handler: hook.handler.type,
      allowedSeconds: wrapped?.doubles && hasRestarted ? longestTimeout(wrapped) : allowedSeconds(hook, analysis),
      neededSeconds: hook.behaviour.untilOutputCloses.greatest,
      wrapped: hook.wrapping !== undefined,
      endsAtDelete: hasSidecar && wrapped?.endsAtDelete === true,
      handedOver: hook.wrapping?.handedOver === true,
      releasable: hasSidecar && hook.wrapping?.injected === true,
    });
  }
  return hooks;
}

/** A postStart may run until its timeout. One that has none, as in an observed pod, may run for as long as the default. */
function allowedSeconds(hook: AnalysedHook, { workload, plan, context }: Analysis): number {
  const { timeouts } = hookSettings(workload.template.metadata.annotations, 'postStart');
  const candidates = [
    hook.wrapping?.limit.seconds,
    settingFor(timeouts, hook.container.name),
    entryFor(plan.hooks, hook)?.limit.seconds,
  ];
  const { declaredSeconds, untilOutputCloses } = hook.behaviour;
  const neededSeconds = untilOutputCloses.greatest < Infinity ? untilOutputCloses.greatest : declaredSeconds;
  const timeout = candidates.filter((seconds) => typeof seconds === 'number').find(Number.isFinite);
  return timeout ?? defaultPostStartTimeout(neededSeconds, context.policy);
}

/** The postStart that keeps the kubelet from doing anything else for the pod, such as stopping it. */
export function blockingPostStart(pod: ObservedPod): RunningPostStart | undefined {
  if (pod.finished || !isReported(pod.node)) return undefined;
  for (const container of pod.containers.toReversed()) {
    const hook = pod.postStarts.get(container.spec.name);
    // The kubelet can report a container as running only once its wrapper has returned.
    if (!hook || (hook.handedOver && runningSince(container) !== undefined)) continue;
    const since = unreportedStart(pod, container);
    if (since !== undefined) return { container: container.spec.name, hook, since, proven: true };
  }
  return inferFromStatus(pod);
}

/** The postStarts that a startup probe is waiting for. They hold up no stop, so a stopping pod has none. */
export function awaitedPostStarts(pod: ObservedPod, now: number): RunningPostStart[] {
  if (pod.finished || isStopping(pod, now) || !isReported(pod.node)) return [];
  return pod.containers.flatMap((container) => {
    const hook = pod.postStarts.get(container.spec.name);
    const startedAt = runningSince(container);
    if (!hook?.handedOver || startedAt === undefined || container.status?.started) return [];
    // After a failed probe, the container still runs until its grace period is over.
    if (lastEvent(pod, container, 'Killing') > startedAt) return [];
    // A restarted kubelet runs the probe of a healthy container again, and the pod has then only just become unready.
    const since = Math.max(startedAt, pod.readinessChangedAt ?? 0);
    return { container: container.spec.name, hook, since, proven: true };
  });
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

/** A hook that is to be handed over blocks only while the sidecar is down. */
function mayBlock(hook: PostStartHook | undefined): boolean {
  return hook !== undefined && !(hook.handedOver && hook.releasable);
}

function inferFromStatus(pod: ObservedPod): RunningPostStart | undefined {
  const blocker = pod.containers.find(blocksLaterContainers);
  // Init containers start one at a time; the apps all start in one go, so any of them may be the one.
  const batch = blocker ? [blocker] : pod.containers.filter(({ role }) => role === 'app');
  const container = batch.find(
    ({ spec, status }) =>
      mayBlock(pod.postStarts.get(spec.name)) && BEING_CREATED.has(status?.state.waiting?.reason ?? ''),
  )?.spec.name;
  const hook = pod.postStarts.get(container ?? '');
  if (!container || !hook || pod.startedAt === undefined || hasOtherExplanation(pod, batch)) return undefined;

  const before = pod.containers.flatMap((one) => runningSince(one) ?? lastRun(one)?.finishedAt ?? []);
  const pulled = batch.map((member) => lastEvent(pod, member, 'Pulled'));
  // Events last an hour. After that, a healthy node that complains of nothing and has nothing to pull is the proof.
  const isSeen = pod.hookRuns?.some((run) => run.container === container && run.outcome === 'running') === true;
  const proven = isSeen || (pod.events?.length === 0 && batch.every((member) => needsNoPull(pod, member)));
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
