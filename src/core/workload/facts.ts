// What the core can know of the world outside a workload.
import type { ConfigLookup } from './config-data.js';
import type { SelectingBudget } from './disruption-budgets.js';
import type { ImageLookup } from './image.js';
import type { KubernetesVersion } from './kubernetes-version.js';
import type { LimitRange, ResourceQuota } from './namespace-limits.js';
import type { Policy } from './policy.js';
import type { Revisions } from './revisions.js';
import type { SelectingService } from './services.js';
import type { RecordedStop } from './stop-report.js';
import type { Labels } from './workload.js';

/** The facts around one workload. Each command gathers them in its own way, and an absent fact means "cannot tell". */
export interface Facts {
  /** The version of the kubelets. Where it is absent, a current one is assumed. */
  readonly kubernetesVersion?: KubernetesVersion | undefined;
  /** The labels of the workload's namespace. */
  readonly namespaceLabels?: Labels | undefined;
  /** The LimitRanges in the workload's namespace, which the sidecar has to fit. */
  readonly limitRanges?: readonly LimitRange[] | undefined;
  /** The ResourceQuotas in the workload's namespace, from which the sidecar must take nothing. */
  readonly resourceQuotas?: readonly ResourceQuota[] | undefined;
  /** The stops in the workload's StopReport, the oldest first. `stopsThatCount` says which of them bear on it. */
  readonly stops?: readonly RecordedStop[] | undefined;
  /** The ConfigMaps that the pod template names. */
  readonly configMaps?: ConfigLookup | undefined;
  /** The Secrets that the pod template names. They come from files only, and never from a cluster. */
  readonly secrets?: ConfigLookup | undefined;
  /** The containers' images. Only the command line reads them. */
  readonly images?: ImageLookup | undefined;
  /** The Services that are known to select the workload's pods. There may be others, outside the input. */
  readonly services?: readonly SelectingService[] | undefined;
  /** The PodDisruptionBudgets that select the workload's pods. */
  readonly disruptionBudgets?: readonly SelectingBudget[] | undefined;
  /** The workload's revision history. Where it is absent, no update counts as a rollback. */
  readonly revisions?: Revisions | undefined;
}

/** The name of one kind of fact. */
export type FactKey = keyof Facts;

/** Where a sidecar asks whether its pod is stopping, and the key by which it checks the answer. */
export interface WatcherEndpoint {
  /** An IP address and a port. */
  readonly address: string;
  readonly publicKey: string;
}

/** The facts, together with the settings under which a workload is judged. */
export interface Context extends Facts {
  readonly policy: Policy;
  /** Only the webhook knows this. Elsewhere the policy says whether pods will be given a watcher to ask. */
  readonly watcher?: WatcherEndpoint | undefined;
  /** Whether the object comes from a cluster. If it is a Pod, it is past injection, whatever its labels ask for. */
  readonly live?: boolean | undefined;
  /** Whether a stranger may read the findings. They then reveal no name or number of a Service, route or namespace. */
  readonly confidential?: boolean | undefined;
  /** The time, in seconds since the epoch. Where it is absent, no `ignore` annotation has reached its end date. */
  readonly now?: number | undefined;
}
