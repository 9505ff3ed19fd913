import type { FieldPath } from '../../base/path.js';
import type { GraceRecord } from './grace-record.js';
import { MIRROR_POD_ANNOTATION } from './keys.js';
import type { HookOutput } from './policy.js';
import type { ContainerSpec, HttpGet, JobSpec, PodSpec } from './schema.js';
import type { HookName, TimeoutAction } from './settings.js';

/** An object's labels, or its annotations. */
export type Labels = Readonly<Record<string, string>>;

/** The labels and annotations of an object or of a pod template. */
export interface Metadata {
  readonly labels: Labels;
  readonly annotations: Labels;
}

/** What a hook does: run a command, send a request, sleep, or open a socket. */
export type Handler =
  | { readonly type: 'exec'; readonly command: readonly string[] }
  | { readonly type: 'httpGet'; readonly request: HttpGet }
  | { readonly type: 'sleep'; readonly seconds: number }
  | { readonly type: 'tcpSocket' };

/** The timeout that the wrapper enforces on one hook. */
export interface Limit {
  /** Infinity for a hook that is wrapped but has no timeout. */
  readonly seconds: number;
  readonly onTimeout: TimeoutAction;
}

/** How the wrapper runs a hook, as its arguments say. */
export interface Wrapping {
  readonly delaySeconds: number;
  readonly handedOver: boolean;
  readonly limit: Limit;
  readonly output: HookOutput;
  /** Whether the wrapper is our injected copy. One that the image brings itself needs no sidecar. */
  readonly injected: boolean;
}

/** A `postStart` or `preStop` of one container. */
export interface Hook {
  readonly name: HookName;
  readonly path: FieldPath;
  /** The handler as its author wrote it, even where the hook has since been wrapped. */
  readonly handler: Handler;
  readonly wrapping: Wrapping | undefined;
}

/** `sidecar` is a native sidecar: an init container that runs beside the app. */
export type Role = 'init' | 'sidecar' | 'app';

/** A container or an init container of a pod template, with the path at which the object has it. */
export interface Container {
  readonly name: string;
  readonly role: Role;
  readonly path: FieldPath;
  readonly spec: ContainerSpec;
  readonly hooks: readonly Hook[];
  /** Whether its startup probe is the injected one, which waits for a handed-over postStart. */
  readonly awaitsPostStart: boolean;
}

/** Any object that holds a pod template, or a Pod, in one shape. */
export interface Workload {
  /** The object as it was read, to which edits apply. */
  readonly object: unknown;
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  /** Only an object that comes from a cluster has one. */
  readonly uid: string | undefined;
  readonly metadata: Metadata;
  /** Whether a controller owns the object. */
  readonly controlled: boolean;
  /** The path of the pod template, which is empty for a Pod. */
  readonly templatePath: FieldPath;
  readonly template: { readonly metadata: Metadata; readonly spec: PodSpec };
  /** The containers in the order in which they start, without the injected one. */
  readonly containers: readonly Container[];
  /** Where the injected container stands among the init containers, if it is there. */
  readonly injectedIndex: number | undefined;
  /** What injection has added to the grace period, if the object says. */
  readonly graceRecord: GraceRecord | undefined;
  /** The spec of the Job that this is, or of the Jobs that this CronJob makes. */
  readonly job: { readonly path: FieldPath; readonly spec: JobSpec } | undefined;
  /** What a CronJob puts on the Jobs that it makes. */
  readonly jobTemplate: { readonly path: FieldPath; readonly metadata: Metadata } | undefined;
  readonly hasClaimTemplates: boolean;
}

export function specPath(workload: Workload, ...field: FieldPath): FieldPath {
  return [...workload.templatePath, 'spec', ...field];
}

export function metadataPath(workload: Workload, ...field: FieldPath): FieldPath {
  return [...workload.templatePath, 'metadata', ...field];
}

/** The kubelet runs a static pod from its own file, whatever admission makes of the mirror. */
export function isMirrorPod({ kind, metadata }: Workload): boolean {
  return kind === 'Pod' && metadata.annotations[MIRROR_POD_ANNOTATION] !== undefined;
}

/** Whether the pod ends once its containers have finished, as a Job's does. */
export function runsOnce({ template }: Workload): boolean {
  return (template.spec.restartPolicy ?? 'Always') !== 'Always';
}

/** A container's `command` and `args` as the pod has them. */
export function writtenCommand({ command, args }: ContainerSpec): string[] {
  return [...(command ?? []), ...(args ?? [])];
}
