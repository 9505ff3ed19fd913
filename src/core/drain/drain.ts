// What a forecast of `kubectl drain` starts from, and what it finds.
import type { Requirement } from '../../base/label-selector.js';
import type { Analysis } from '../engine.js';
import type { Fault } from '../findings/finding.js';
import type { ObservedPod } from '../findings/live-rule.js';
import type { PodState } from '../pod/state.js';
import type { Ignore } from '../workload/ignore.js';
import type { PodScheduling, SchedulableNode } from './scheduling.js';

/** Any pod of the cluster. */
export type Resident = PodState & PodScheduling;

/** A pod on a node that is to be drained. */
export interface DrainedPod extends ObservedPod, PodScheduling {
  /** Whether its sidecar was seen to get answers from the watcher, and so would end a postStart that blocks. */
  readonly hearsWatcher?: boolean;
  readonly analysis: Analysis;
  /** The kind of the controller that would replace it, if it has one. Any that we do not know is `custom`. */
  readonly controller: string | undefined;
  /** Its top owner, which is the pod itself if it has none. */
  readonly owner: { readonly kind: string; readonly name: string; readonly uid: string };
  /** What its owners' annotations ignore. */
  readonly ignoredByOwners: readonly Ignore[];
  /** How many ready pods its workload has on all nodes. It is not read where a budget keeps some of them. */
  readonly readyReplicas: number | undefined;
  /** Its Job, and how many more pods may fail before that does. It is absent where an eviction may not count as a failure. */
  readonly job?: { readonly uid: string; readonly retriesLeft: number } | undefined;
  /** For each of its volumes that only some nodes can use, the selectors of which a node must match one. */
  readonly volumeNodes: readonly (readonly (readonly Requirement[])[])[];
}

/** A cluster at the time `now`, as far as it has been read. */
export interface Drain {
  readonly now: number;
  /** The nodes to drain, in turn. */
  readonly targets: readonly string[];
  readonly nodes: readonly SchedulableNode[];
  readonly pods: readonly DrainedPod[];
  /** By UID: all pods of the nodes in `readNodes`, and those that a budget or a pod's constraints select. */
  readonly residents: ReadonlyMap<string, Resident>;
  readonly readNodes: ReadonlySet<string>;
  /** Whether an autoscaler may add a node for a pod that fits on none. */
  readonly mayAddNodes: boolean;
}

/** What a drain does to a pod, or what keeps the pod from going. */
export interface Effect extends Pick<Fault, 'severity' | 'message' | 'container'> {
  readonly rule: string;
  readonly fix: string;
}

/** An obstacle is an error if the drain will not get past it, and a warning if we cannot tell. */
export interface Obstacle extends Effect {
  readonly severity: 'error' | 'warning';
}
