// Follows one pod from the first sign of its stop to its last status, and works out how it stopped.
import { MAX_DURATION_SECONDS } from '../../base/duration.js';
import { analysePod, type AnalysedContainer } from '../container/pod.js';
import { readWorkload } from '../workload/read.js';
import { MAX_CONTAINERS_IN_STOP } from '../workload/stop-report.js';
import type { RecordedStop, StoppedContainer } from '../workload/stop-report.js';
import { isMirrorPod, type Role, type Workload } from '../workload/workload.js';
import { actualGraceOf, graceOf } from '../timeline/grace.js';
import { containerDigest } from './digests.js';
import type { PodEvent } from './evidence.js';
import { endedEarlyBySigkill, endingOf, hasHookFailed, heldBy, UNKNOWN_ENDING, worstOf } from './outcome.js';
import type { Ending, StopTiming } from './outcome.js';
import { endsWithApp, recordedFault, recordedPreStop, type EndsWithApp } from './prestop.js';
import { readSidecarRecord, type SidecarEntry } from './sidecar-record.js';
import { EVICTION_REASONS, podStateSchema, type ContainerState, type PodState } from './state.js';

/** What is kept of the spec of one of the user's containers. */
interface FollowedContainer {
  readonly name: string;
  readonly role: Role;
  /** The fields of its stop that are known beforehand. */
  readonly fields: Pick<StoppedContainer, 'name' | 'digest' | 'commandDigest' | 'signalAfter'>;
  readonly endsWithApp: EndsWithApp | undefined;
  readonly hooks: readonly string[];
  /** Its state when the pod's stop was first seen. */
  readonly wasRunning: boolean;
}

/** What stopped a pod. A stop that is not `measurable` was forced, or its beginning was not seen. */
interface Circumstances extends StopTiming, Pick<RecordedStop, 'cause' | 'shortened'> {
  readonly measurable: boolean;
}

/** What a pod's own status does not hold. Times are in seconds since the epoch. */
export interface StopEvidence {
  /** This dates a stop that has no time of its own. */
  readonly now: number;
  /** The pod's events. The kubelet's say when it began an eviction, and which preStop failed. */
  readonly events?: readonly PodEvent[] | undefined;
  /** When the deadline of the pod's Job runs out. */
  readonly jobDeadlineAt?: number | undefined;
}

/** A pod that is stopping. It keeps a few hundred bytes for each container, and nothing else of the pod. */
export class StoppingPod {
  readonly #containers: readonly FollowedContainer[];
  readonly #isInjected: boolean;
  readonly #grace: { readonly actual: number; readonly original: number };
  /** The first delete. A stop that has begun keeps its grace period, whatever later deletes write. */
  readonly #deletion: PodState['deletion'];
  /** The grace period of the latest delete that came while containers ran. */
  #latestGraceSeconds = Infinity;
  #state: PodState;

  private constructor(
    workload: Workload,
    state: PodState,
    private readonly sawBeginning: boolean,
  ) {
    const running = new Set(state.containers.flatMap(({ spec, status }) => (status?.state.running ? spec.name : [])));
    this.#containers = analysePod(workload).containers.map((container) => ({
      ...{ name: container.name, role: container.role, fields: fieldsOf(container) },
      hooks: container.hooks.map((hook) => hook.name),
      endsWithApp: endsWithApp(container.preStop, graceOf(workload)),
      wasRunning: running.has(container.name),
    }));
    this.#isInjected = workload.injectedIndex !== undefined;
    this.#grace = { actual: actualGraceOf(workload), original: graceOf(workload) };
    this.#deletion = state.deletion;
    this.#state = state;
  }

  /**
   * Takes the first version of a pod that shows it deleted, or ended by the kubelet. `sawBeginning` says that a watch
   * brought it, so that no earlier delete was missed. Gives nothing for a pod that has nothing to stop.
   */
  static from(pod: object, sawBeginning: boolean): StoppingPod | undefined {
    const state = podStateSchema.safeParse(pod).data;
    // The API server gives no grace period to a pod that had finished before its delete.
    const isDeletedAlive = state?.deletion && (state.deletion.graceSeconds > 0 || !isOver(state));
    if (!state || !(isDeletedAlive || state.endedByKubelet || isUnexplained(state))) return undefined;
    // The items of a list carry no kind.
    const read = readWorkload({ ...pod, apiVersion: 'v1', kind: 'Pod' });
    // To delete a mirror pod stops nothing.
    if (read.type !== 'workload' || isMirrorPod(read.workload)) return undefined;
    return new StoppingPod(read.workload, state, sawBeginning);
  }

  /** Whether the status is final, so that there is no need to wait for the pod's removal. */
  get hasEnded(): boolean {
    return isOver(this.#state) || this.#state.containers.every(({ status }) => status?.state.terminated);
  }

  /** Whether the kubelet evicted the pod, or may have. Only its Event then says when the stop began. */
  get mayBeEvicted(): boolean {
    return this.#state.endedByKubelet === 'evicted' || this.needsEvent;
  }

  /** Whether the status is that of a pod which ended by itself, so that only an Event can show a stop. */
  get needsEvent(): boolean {
    return isUnexplained(this.#state);
  }

  get hasPreStop(): boolean {
    return this.#containers.some(({ hooks }) => hooks.includes('preStop'));
  }

  update(pod: object): void {
    this.#state = podStateSchema.safeParse(pod).data ?? this.#state;
    if (!this.hasEnded) this.#latestGraceSeconds = this.#state.deletion?.graceSeconds ?? Infinity;
  }

  /** The stop as the last status shows it, or nothing if no container had to be stopped. */
  toStop(evidence: StopEvidence): RecordedStop | undefined {
    const circumstances = this.#circumstances(evidence);
    if (this.needsEvent && circumstances.began === undefined) return undefined;
    const { cause, graceSeconds, shortened } = circumstances;
    const stopped = this.#stoppedContainers(circumstances, evidence);
    if (stopped.length === 0) return undefined;
    const notRunning = this.#containers
      .filter(({ name, role }) => role !== 'init' && !stopped.some((container) => container.name === name))
      .map(({ name }) => name);
    const sidecars = this.#containers.flatMap(({ name, role }) => (role === 'sidecar' ? name : []));
    const ends = this.#state.containers.flatMap(({ status }) => status?.state.terminated?.finishedAt ?? []);
    const began = circumstances.began ?? (ends.length > 0 ? Math.max(...ends) : evidence.now);
    return {
      pod: this.#state.name,
      uid: this.#state.uid,
      began: new Date(began * 1000).toISOString().replace(/\.\d+Z$/, 'Z'),
      cause,
      graceSeconds: graceSeconds ?? null,
      originalGraceSeconds: this.#grace.original,
      shortened,
      heldBy: heldBy(stopped, sidecars, graceSeconds),
      containers: worstOf(stopped),
      ...(notRunning.length > 0 && { notRunning: notRunning.slice(0, MAX_CONTAINERS_IN_STOP) }),
    };
  }

  #circumstances({ events = [], jobDeadlineAt = Infinity }: StopEvidence): Circumstances {
    const { endedByKubelet, deadline, isDisrupted } = this.#state;
    const deletion = this.#deletion;
    // The kubelet chooses the grace period of an eviction, and does not publish it.
    if (this.mayBeEvicted) {
      const began = events.find(({ reason }) => EVICTION_REASONS.has(reason))?.firstAt;
      return { cause: 'evicted', began, graceSeconds: undefined, shortened: true, measurable: true };
    }
    if (!deletion || (endedByKubelet && deadline && deadline.at < deletion.at)) {
      const graceSeconds = this.#grace.actual;
      return { cause: 'deadline', began: deadline?.at, graceSeconds, shortened: false, measurable: true };
    }
    const began = deletion.at;
    // The Job controller enforces a deadline by deleting the pods.
    const cause = isDisrupted ? 'evicted' : began >= jobDeadlineAt ? 'deadline' : 'deleted';
    // A later delete can only shorten the grace period, so a pod that still has its own was deleted once.
    if (!this.sawBeginning && deletion.graceSeconds !== this.#grace.actual)
      return { cause, began, graceSeconds: undefined, shortened: false, measurable: false };
    const graceSeconds = this.#graceInForce(began, deletion.graceSeconds);
    return { cause, began, graceSeconds, shortened: graceSeconds < this.#grace.actual, measurable: graceSeconds > 0 };
  }

  /** A second, shorter delete counts only if it reached the kubelet in time, which an early SIGKILL shows. */
  #graceInForce(began: number, graceSeconds: number): number {
    const endings = this.#state.containers.flatMap((one) => endingOf(one, false, { began, graceSeconds }) ?? []);
    return endings.some(endedEarlyBySigkill) ? Math.min(this.#latestGraceSeconds, graceSeconds) : graceSeconds;
  }

  #stoppedContainers(circumstances: Circumstances, { events = [] }: StopEvidence): StoppedContainer[] {
    const states = new Map(this.#state.containers.map((state) => [state.spec.name, state]));
    const sidecar = this.#isInjected ? this.#state.injected : undefined;
    const record = readSidecarRecord(sidecar?.status?.state.terminated?.message);
    return this.#containers.flatMap((container) => {
      const { name, fields, endsWithApp: ends } = container;
      const state = states.get(name);
      const entry = ownPartOf(record.get(name), container);
      const ending = state && measuredEnding(container, state, circumstances);
      // A container that is down because its postStart failed has nothing to stop, but the failure is worth keeping.
      if (!ending && !entry.hooks.some(hasHookFailed)) return [];
      const stopped = { ...fields, ...(ending ?? UNKNOWN_ENDING), ...entry };
      const since = (circumstances.began ?? -Infinity) - 1;
      const hasEvent = events.some(
        (one) => one.container === name && one.failedHook === 'preStop' && one.lastAt >= since,
      );
      const preStopFailed = recordedPreStop(stopped)
        ? (recordedFault(stopped, this.#grace.original, ends) ?? 'app-exited') !== 'app-exited'
        : hasEvent && (!ends || stopped.outcome === 'killed');
      return { ...stopped, ...(preStopFailed && { preStopFailed }) };
    });
  }
}

function fieldsOf(container: AnalysedContainer): FollowedContainer['fields'] {
  const { name, spec, preStop } = container;
  const [digest, commandDigest] = [containerDigest(container), containerDigest({ spec, hooks: [] })];
  const signalAfter = Math.min(preStop?.behaviour.leastBeforeSignal ?? 0, MAX_DURATION_SECONDS);
  return { name, digest, ...(commandDigest !== digest && { commandDigest }), ...(signalAfter > 0 && { signalAfter }) };
}

function isOver({ finished, containers }: PodState): boolean {
  return finished && containers.every(({ status }) => !status?.state.running);
}

/** An evicted pod whose containers exit 0 loses its reason. One that restarts always cannot have ended by itself. */
function isUnexplained(pod: PodState): boolean {
  return isOver(pod) && !pod.deletion && !pod.endedByKubelet && pod.restartPolicy === 'Always';
}

function measuredEnding(
  { role, wasRunning }: FollowedContainer,
  state: ContainerState,
  circumstances: Circumstances,
): Ending | undefined {
  // An init container that has done its work may have ended within the second in which the stop began.
  if (role === 'init' && !wasRunning && state.status?.state.terminated?.exitCode === 0) return undefined;
  const ending = endingOf(state, wasRunning, circumstances);
  return ending && (circumstances.measurable ? ending : UNKNOWN_ENDING);
}

/** Leaves out what a record claims of hooks that the container does not have. */
function ownPartOf(entry: SidecarEntry | undefined, { hooks: own }: FollowedContainer): SidecarEntry {
  const hooks = entry?.hooks.filter(({ hook }) => own.includes(hook)) ?? [];
  return entry?.sigterm && own.includes('preStop') ? { sigterm: entry.sigterm, hooks } : { hooks };
}
