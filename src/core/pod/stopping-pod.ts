// Follows one pod from the first sign of its stop to its last status, and works out how it stopped.
import { INJECTED_NAME } from '../workload/keys.js';
import { readWorkload } from '../workload/read.js';
import { MAX_CONTAINERS_IN_STOP, STOP_OUTCOMES } from '../workload/stop-report.js';
import type { RecordedStop, StoppedContainer } from '../workload/stop-report.js';
import { isMirrorPod, type Role, type Workload } from '../workload/workload.js';
import { actualGraceOf, graceOf } from '../timeline/grace.js';
import { containerDigest } from './digest.js';
import { endedEarlyBySigkill, endingOf, hasHookFailed, secondsOfStop, UNKNOWN_ENDING } from './outcome.js';
import type { Ending, StopTiming } from './outcome.js';
import { readPodStatus, type PodStatus } from './pod-status.js';
import { readSidecarRecord, type SidecarEntry } from './sidecar-record.js';

/** What is kept of one of the user's containers. */
interface FollowedContainer {
  readonly name: string;
  readonly role: Role;
  readonly digest: string;
  readonly hooks: readonly string[];
  /** Its state when the pod's delete was first seen. */
  readonly wasRunning: boolean;
}

/** What stopped a pod. A stop that is not `measurable` was forced, or its beginning was not seen. */
interface Circumstances extends StopTiming, Pick<RecordedStop, 'cause' | 'shortened'> {
  readonly measurable: boolean;
}

/** The times that a pod's own status does not hold, in seconds since the epoch. */
export interface OutsideTimes {
  /** This dates a stop that has no time of its own. */
  readonly now: number;
  /** When the kubelet began to evict the pod. */
  readonly evictedAt?: number | undefined;
  /** When the deadline of the pod's Job runs out. */
  readonly jobDeadlineAt?: number | undefined;
}

/** A pod that is stopping. It keeps a few hundred bytes for each container, and nothing else of the pod. */
export class StoppingPod {
  readonly #containers: readonly FollowedContainer[];
  readonly #isInjected: boolean;
  readonly #grace: { readonly actual: number; readonly original: number };
  /** The first delete. A stop that has begun keeps its grace period, whatever later deletes write. */
  readonly #deletion: PodStatus['deletion'];
  /** The grace period of the latest delete that came while containers ran. */
  #latestGraceSeconds: number | undefined;
  #status: PodStatus;

  private constructor(
    workload: Workload,
    status: PodStatus,
    private readonly sawBeginning: boolean,
  ) {
    const running = new Set(status.containers.flatMap(({ name, state }) => (state.running ? name : [])));
    this.#containers = workload.containers.map((container) => {
      const { name, role, hooks } = container;
      const digest = containerDigest(container);
      return { name, role, digest, hooks: hooks.map((hook) => hook.name), wasRunning: running.has(name) };
    });
    this.#isInjected = workload.injectedIndex !== undefined;
    this.#grace = { actual: actualGraceOf(workload), original: graceOf(workload) };
    this.#deletion = status.deletion;
    this.#status = status;
  }

  /**
   * Takes the first version of a pod that shows it deleted, or ended by the kubelet. `sawBeginning` says that a watch
   * brought it, so that no earlier delete was missed. Gives nothing for a pod that has nothing to stop.
   */
  static from(pod: object, sawBeginning: boolean): StoppingPod | undefined {
    const status = readPodStatus(pod);
    if (!status || !(status.deletion ?? status.endedByKubelet)) return undefined;
    // The API server gives no grace period to a pod that had finished before its delete.
    if (status.isFinished && !status.endedByKubelet && !status.deletion?.graceSeconds) return undefined;
    // The items of a list carry no kind.
    const read = readWorkload({ ...pod, apiVersion: 'v1', kind: 'Pod' });
    // To delete a mirror pod stops nothing.
    if (read.type !== 'workload' || isMirrorPod(read.workload)) return undefined;
    return new StoppingPod(read.workload, status, sawBeginning);
  }

  /** Whether the status is final, so that there is no need to wait for the pod's removal. */
  get hasEnded(): boolean {
    const { isFinished, containers } = this.#status;
    return isFinished || (containers.length > 0 && containers.every(({ state }) => state.terminated));
  }

  /** Whether the kubelet evicted the pod, or may have. Its status then does not say when the stop began. */
  get needsEvictionTime(): boolean {
    return this.#status.endedByKubelet === 'evicted' || this.#status.endedByKubelet === 'unexplained';
  }

  update(pod: object): void {
    this.#status = readPodStatus(pod) ?? this.#status;
    if (!this.hasEnded) this.#latestGraceSeconds = this.#status.deletion?.graceSeconds;
  }

  /** The stop as the last status shows it, or nothing if no container had to be stopped. */
  toStop(times: OutsideTimes): RecordedStop | undefined {
    if (this.#status.endedByKubelet === 'unexplained' && times.evictedAt === undefined) return undefined;
    const circumstances = this.#circumstances(times);
    const { cause, graceSeconds, shortened } = circumstances;
    const stopped = this.#stoppedContainers(circumstances);
    if (stopped.length === 0) return undefined;
    const notRunning = this.#containers
      .filter(({ name, role }) => role !== 'init' && !stopped.some((container) => container.name === name))
      .map(({ name }) => name);
    const ends = this.#status.containers.flatMap(({ state }) => state.terminated?.finishedAt ?? []);
    const began = circumstances.began ?? (ends.length > 0 ? Math.max(...ends) : times.now);
    return {
      pod: this.#status.name,
      uid: this.#status.uid,
      began: new Date(began * 1000).toISOString().replace(/\.\d+Z$/, 'Z'),
      cause,
      graceSeconds: graceSeconds ?? null,
      originalGraceSeconds: this.#grace.original,
      shortened,
      heldBy: this.#heldBy(stopped, graceSeconds),
      containers: worstOf(stopped),
      ...(notRunning.length > 0 && { notRunning: notRunning.slice(0, MAX_CONTAINERS_IN_STOP) }),
    };
  }

  #circumstances({ evictedAt, jobDeadlineAt = Infinity }: OutsideTimes): Circumstances {
    const { endedByKubelet, deadlineAt, isDisrupted } = this.#status;
    const deletion = this.#deletion;
    // The kubelet chooses the grace period of an eviction, and does not publish it.
    if (this.needsEvictionTime) {
      return { cause: 'evicted', began: evictedAt, graceSeconds: undefined, shortened: true, measurable: true };
    }
    if (!deletion || (endedByKubelet && deadlineAt !== undefined && deadlineAt < deletion.at)) {
      const graceSeconds = this.#grace.actual;
      return { cause: 'deadline', began: deadlineAt, graceSeconds, shortened: false, measurable: true };
    }
    // The Job controller enforces a deadline by deleting the pods.
    const cause = isDisrupted ? 'evicted' : deletion.at >= jobDeadlineAt ? 'deadline' : 'deleted';
    return { cause, began: deletion.at, ...this.#termsOf(deletion) };
  }

  #termsOf(deletion: NonNullable<PodStatus['deletion']>): Omit<Circumstances, 'cause' | 'began'> {
    if (!this.sawBeginning) return { graceSeconds: undefined, shortened: false, measurable: false };
    const graceSeconds = this.#graceInForce(deletion);
    return { graceSeconds, shortened: graceSeconds < this.#grace.actual, measurable: graceSeconds > 0 };
  }

  /** A second, shorter delete counts only if it reached the kubelet in time, which an early SIGKILL shows. */
  #graceInForce({ at: began, graceSeconds }: NonNullable<PodStatus['deletion']>): number {
    const latest = this.#latestGraceSeconds ?? graceSeconds;
    const endings = this.#status.containers.flatMap((one) => endingOf(one, false, { began, graceSeconds }) ?? []);
    return latest < graceSeconds && endings.some(endedEarlyBySigkill) ? latest : graceSeconds;
  }

  #stoppedContainers(circumstances: Circumstances): StoppedContainer[] {
    const statuses = new Map(this.#status.containers.map((status) => [status.name, status]));
    const message = this.#isInjected ? statuses.get(INJECTED_NAME)?.state.terminated?.message : undefined;
    const record = readSidecarRecord(message);
    return this.#containers.flatMap((container) => {
      const { name, digest } = container;
      const status = statuses.get(name);
      const entry = ownPartOf(record.get(name), container);
      const ending = status && measuredEnding(container, status, circumstances);
      // A container that is down because its postStart failed has nothing to stop, but the failure is worth keeping.
      if (!ending && !entry.hooks.some(hasHookFailed)) return [];
      return { name, digest, ...(ending ?? UNKNOWN_ENDING), ...entry };
    });
  }

  /** A native sidecar is signalled after the app has gone, so it holds the pod only for the time that it adds. */
  #heldBy(stopped: StoppedContainer[], graceSeconds = Infinity): string | null {
    const total = secondsOfStop({ containers: stopped });
    if (total === null) return null;
    const slowestFirst = stopped.toSorted((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0) || rankOf(a) - rankOf(b));
    const sidecars = new Set(this.#containers.flatMap(({ name, role }) => (role === 'sidecar' ? name : [])));
    const app = slowestFirst.find(({ name }) => !sidecars.has(name));
    const [last] = slowestFirst;
    if (!app || !last) return last?.name ?? null;
    const appSeconds = app.seconds ?? 0;
    const isOnlySidecarKilled = last.outcome === 'killed' && app.outcome !== 'killed' && appSeconds < graceSeconds;
    return (isOnlySidecarKilled || total - appSeconds > appSeconds ? last : app).name;
  }
}

function measuredEnding(
  { role, wasRunning }: FollowedContainer,
  status: PodStatus['containers'][number],
  circumstances: Circumstances,
): Ending | undefined {
  // An init container that has done its work may have ended within the second in which the stop began.
  if (role === 'init' && !wasRunning && status.state.terminated?.exitCode === 0) return undefined;
  const ending = endingOf(status, wasRunning, circumstances);
  return ending && (circumstances.measurable ? ending : UNKNOWN_ENDING);
}

/** Leaves out what a record claims of hooks that the container does not have. */
function ownPartOf(entry: SidecarEntry | undefined, { hooks: own }: FollowedContainer): SidecarEntry {
  const hooks = entry?.hooks.filter(({ hook }) => own.includes(hook)) ?? [];
  return entry?.sigterm && own.includes('preStop') ? { sigterm: entry.sigterm, hooks } : { hooks };
}

function rankOf({ outcome }: StoppedContainer): number {
  return STOP_OUTCOMES.indexOf(outcome);
}

/** As many containers as a stop can hold, in their order in the pod. */
function worstOf(containers: StoppedContainer[]): StoppedContainer[] {
  const worstFirst = containers.toSorted((a, b) => rankOf(a) - rankOf(b) || (b.seconds ?? 0) - (a.seconds ?? 0));
  const kept = new Set(worstFirst.slice(0, MAX_CONTAINERS_IN_STOP));
  return containers.filter((container) => kept.has(container));
}
