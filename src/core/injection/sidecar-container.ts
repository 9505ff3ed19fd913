// The container, volume and mount that bring the wrapper into a pod.
import { INJECTED_NAME, MOUNT_PATH, SERVICE_ACCOUNT_PATH, WRAPPER_IMAGE_PATH } from '../workload/keys.js';
import { isBefore } from '../workload/kubernetes-version.js';
import type { ContainerSpec } from '../workload/schema.js';
import type { Context } from '../workload/facts.js';
import type { Container, Workload } from '../workload/workload.js';
import type { Resources } from './sidecar-resources.js';

const NON_ROOT_USER = 65532;

/** Whether this is the container that waits while Velero fills the pod's volumes. Velero looks for it in first place. */
export function isVeleroHelper(name: string | undefined): boolean {
  return name === 'restore-wait' || name === 'restic-wait';
}

/** The volume is in memory, since a disk-backed emptyDir stops cluster-autoscaler from removing the node. */
export function volume(): object {
  return { name: INJECTED_NAME, emptyDir: { medium: 'Memory', sizeLimit: '16Mi' } };
}

export function readOnlyMount(mountPath = MOUNT_PATH): object {
  return { name: INJECTED_NAME, mountPath, readOnly: true };
}

/** Where the sidecar stands among the init containers, or will. */
export function sidecarIndex({ injectedIndex, template }: Workload): number {
  return injectedIndex ?? (isVeleroHelper(template.spec.initContainers?.[0]?.name) ? 1 : 0);
}

export function presentSidecar({ injectedIndex, template }: Workload): ContainerSpec | undefined {
  return injectedIndex === undefined ? undefined : template.spec.initContainers?.[injectedIndex];
}

/** The wrapper's volume gets the SELinux level of the first container to mount it, and other levels cannot read it. */
function sharedSeLinuxLevel(users: readonly Container[]): string | null | undefined {
  const [level, ...others] = new Set(users.map(({ spec }) => spec.securityContext?.seLinuxOptions?.level));
  return others.length === 0 ? level : undefined;
}

/** A policy may want a user or a group on every container, so the sidecar takes one where all the others have one. */
function sharedId(containers: readonly Container[], field: 'runAsUser' | 'runAsGroup'): number | undefined {
  const ids = containers.map(({ spec }) => spec.securityContext?.[field] ?? undefined);
  return ids.includes(undefined) ? undefined : ids.find((id) => id !== 0);
}

export function securityContext(
  { containers, template }: Workload,
  { policy }: Context,
  users: readonly Container[],
): object {
  const level = sharedSeLinuxLevel(users);
  // With no user of its own, the sidecar has the pod's or the image's, which leaves OpenShift free to assign one.
  const runAsUser =
    sharedId(containers, 'runAsUser') ?? (template.spec.securityContext?.runAsUser === 0 && NON_ROOT_USER);
  const runAsGroup = sharedId(containers, 'runAsGroup');
  // Some of OpenShift's constraints refuse any seccomp profile, so there it is set only where the others have one.
  const seccomp =
    policy.provider !== 'openshift' || containers.every(({ spec }) => spec.securityContext?.seccompProfile);
  return {
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    readOnlyRootFilesystem: true,
    runAsNonRoot: true,
    ...(runAsUser && { runAsUser }),
    ...(runAsGroup && { runAsGroup }),
    ...(seccomp && { seccompProfile: { type: 'RuntimeDefault' } }),
    ...(level && { seLinuxOptions: { level } }),
  };
}

/** Whether the injected container is, or will be, a native sidecar, and not a plain init container. */
export function hasSidecarDelivery(workload: Workload, { policy, kubernetesVersion }: Context): boolean {
  const present = presentSidecar(workload);
  if (present) return present.restartPolicy === 'Always';
  return policy.injection.delivery === 'sidecar' && !isBefore(kubernetesVersion, 29);
}

function lifeOf(workload: Workload, context: Context): object {
  const install = [WRAPPER_IMAGE_PATH, 'install'];
  if (!hasSidecarDelivery(workload, context)) return { command: install };
  // No container starts before this postStart has returned, and it is quicker than a startup probe.
  return {
    command: [WRAPPER_IMAGE_PATH, 'sidecar'],
    restartPolicy: 'Always',
    lifecycle: { postStart: { exec: { command: install } } },
  };
}

/** `users` are the containers that will run the sidecar's copy of the wrapper. */
export function sidecar(
  workload: Workload,
  context: Context,
  { resources, env }: { resources: Resources; env: readonly object[] },
  users: readonly Container[],
): object {
  return {
    name: INJECTED_NAME,
    image: context.policy.injection.image,
    imagePullPolicy: 'IfNotPresent',
    ...lifeOf(workload, context),
    ...(env.length > 0 && { env }),
    resources,
    securityContext: securityContext(workload, context, users),
    // The API server gives a token to every container that has nothing else mounted at its path.
    volumeMounts: [{ name: INJECTED_NAME, mountPath: MOUNT_PATH }, readOnlyMount(SERVICE_ACCOUNT_PATH)],
  };
}
