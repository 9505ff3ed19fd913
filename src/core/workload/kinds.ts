// The kinds of object that hold a pod template. Every command reads this table, and a test checks the chart against it.
import type { FieldPath } from '../../base/path.js';

/** A kind of workload: how the API serves it, and where in it the pod template is. */
export interface WorkloadKind {
  readonly kind: string;
  readonly apiVersion: string;
  readonly plural: string;
  /** Whether every cluster serves it. The others are custom resources, or belong to OpenShift. */
  readonly builtIn: boolean;
  /** An API group that once served it, and that old manifests still name. */
  readonly formerGroup?: string;
  /** The path of the pod template, which is empty for a Pod. */
  readonly template: FieldPath;
  /** Whether it may have no template, and take one from another object. */
  readonly templateIsOptional?: true;
  /** The path of the spec of the Job that it is, or that it makes. */
  readonly job?: FieldPath;
  readonly jobTemplate?: FieldPath;
  /** The built-in kind into which its controller copies the template. */
  readonly makes?: string;
}

const template = ['spec', 'template'];
const jobTemplate = ['spec', 'jobTemplate'];
const apps = { apiVersion: 'apps/v1', builtIn: true, formerGroup: 'extensions', template };
const batch = { apiVersion: 'batch/v1', builtIn: true };
const custom = { builtIn: false, template };

/** Each built-in kind comes before those that it makes, so a scan in this order meets an owner before its objects. */
export const WORKLOAD_KINDS: readonly WorkloadKind[] = [
  {
    kind: 'CronJob',
    plural: 'cronjobs',
    ...batch,
    template: [...jobTemplate, ...template],
    job: [...jobTemplate, 'spec'],
    jobTemplate,
    makes: 'Job',
  },
  { kind: 'Deployment', plural: 'deployments', ...apps, makes: 'ReplicaSet' },
  { kind: 'StatefulSet', plural: 'statefulsets', ...apps, makes: 'Pod' },
  { kind: 'DaemonSet', plural: 'daemonsets', ...apps, makes: 'Pod' },
  {
    kind: 'ReplicationController',
    plural: 'replicationcontrollers',
    apiVersion: 'v1',
    builtIn: true,
    template,
    makes: 'Pod',
  },
  { kind: 'Job', plural: 'jobs', ...batch, template, job: ['spec'], makes: 'Pod' },
  { kind: 'ReplicaSet', plural: 'replicasets', ...apps, makes: 'Pod' },
  { kind: 'Pod', plural: 'pods', apiVersion: 'v1', builtIn: true, template: [] },
  { kind: 'Rollout', plural: 'rollouts', apiVersion: 'argoproj.io/v1alpha1', ...custom, templateIsOptional: true },
  {
    kind: 'DeploymentConfig',
    plural: 'deploymentconfigs',
    apiVersion: 'apps.openshift.io/v1',
    formerGroup: '',
    ...custom,
  },
  { kind: 'CloneSet', plural: 'clonesets', apiVersion: 'apps.kruise.io/v1alpha1', ...custom },
];

function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** The table's entry for an object or an ownerReference. The group matters: OpenKruise has a StatefulSet too. */
export function workloadKindOf({
  apiVersion,
  kind,
}: {
  apiVersion?: unknown;
  kind?: unknown;
}): WorkloadKind | undefined {
  const entry = WORKLOAD_KINDS.find((known) => known.kind === kind);
  if (!entry || typeof apiVersion !== 'string') return undefined;
  const group = groupOf(apiVersion);
  return group === groupOf(entry.apiVersion) || group === entry.formerGroup ? entry : undefined;
}
