// What the audit knows of a running workload. Every time is in seconds since the epoch.
import type { FieldPath } from '../../../base/path.js';
import type { HookName } from '../../model/settings.js';
import type { Handler, Role } from '../../model/workload.js';

export interface LivePostStart {
  readonly handler: Handler['type'];
  /** How long it may run before it counts as stuck. */
  readonly allowedSeconds: number;
  /** Whether it is wrapped, in a pod whose sidecar can end it. */
  readonly releasable: boolean;
}

/** As the kubelet last reported it. While a postStart runs, it reports nothing. */
export interface LiveContainer {
  readonly name: string;
  readonly role: Role;
  readonly image: string;
  readonly pullPolicy: string | undefined;
  readonly postStart: LivePostStart | undefined;
  readonly hasPreStop: boolean;
  /** Why it has not started, if it is waiting. */
  readonly waiting: string | undefined;
  readonly runningSince: number | undefined;
  /** Of the last run that has ended. */
  readonly lastStartAt: number | undefined;
  readonly lastExitAt: number | undefined;
  /** Whether the containers after it may start: it has completed, or it is a sidecar that is up. */
  readonly letsNextStart: boolean;
}

export interface PodEvent {
  readonly reason: string;
  readonly warning: boolean;
  readonly container: string | undefined;
  readonly lastAt: number;
}

export interface LiveNode {
  readonly state: 'ready' | 'down' | 'gone';
  readonly images: readonly string[];
}

/** A pod that has not finished, or is being deleted. */
export interface LivePod {
  readonly name: string;
  readonly finished: boolean;
  readonly startedAt: number | undefined;
  readonly graceSeconds: number;
  readonly deadline: { readonly at: number; readonly seconds: number; readonly source: 'pod' | 'job' } | undefined;
  /** `dueAt` includes the grace period. The kubelet sets that to 0 once it is done with the pod. */
  readonly deletion: { readonly dueAt: number; readonly graceSeconds: number } | undefined;
  readonly finalizers: readonly string[];
  readonly containers: readonly LiveContainer[];
  /** Injection is asked for and would change this pod, which has no sidecar. */
  readonly missedInjection: boolean;
  readonly nodeName: string | undefined;
  /** Absent where they could not be read. */
  readonly node?: LiveNode | undefined;
  readonly events?: readonly PodEvent[] | undefined;
}

export interface HookFailure {
  readonly container: string;
  readonly hook: HookName;
  /** Of the hook that failed. */
  readonly digest: string;
  readonly lastAt: number;
}

/** What is kept of a pod template once the engine has seen it. */
export interface Outline {
  readonly specPath: FieldPath;
  readonly jobPath: FieldPath | undefined;
  readonly containers: readonly {
    readonly name: string;
    readonly path: FieldPath;
    readonly digests: Partial<Record<HookName, string>>;
    /** It signals the app, and runs nothing that cannot be seen into. It may well still run when the app has gone. */
    readonly preStopStopsApp: boolean;
  }[];
}

/** The digest of a hook that a template lacks, and that another webhook therefore added. */
export const NOT_IN_TEMPLATE = 'none';

export function digestOf({ containers }: Outline, container: string, hook: HookName): string {
  return containers.find(({ name }) => name === container)?.digests[hook] ?? NOT_IN_TEMPLATE;
}

/** A top owner, with those of its pods that a rule could object to. */
export interface LiveWorkload {
  /** These three may come from an ownerReference, which can hold any text. */
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace: string;
  /** The templates in use. A custom resource may have several. */
  readonly outlines: readonly Outline[];
  readonly pods: readonly LivePod[];
  readonly failures: readonly HookFailure[];
}
