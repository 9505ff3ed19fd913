import { quote } from '../../../base/text.js';
import { INJECT_LABEL, INJECTED_NAME } from '../../workload/keys.js';
import { manual } from '../../findings/remedy.js';
import { isReported } from '../../pod/evidence.js';
import { isStopping, type ContainerState, type PodState } from '../../pod/state.js';
import { oncePerCause, podSpecPath, type LiveRule } from '../../findings/live-rule.js';

/** The reasons for which the kubelet keeps a container waiting, other than that it is still being set up. */
const NO_IMAGE = new Set([
  'ErrImagePull',
  'ImagePullBackOff',
  'ErrImageNeverPull',
  'InvalidImageName',
  'ImageInspectError',
  'RegistryUnavailable',
  'SignatureValidationFailed',
]);
const NO_START = new Set([
  'CrashLoopBackOff',
  'RunContainerError',
  'CreateContainerError',
  'CreateContainerConfigError',
  'PostStartHookError',
]);

export const sidecarDown: LiveRule = {
  id: 'sidecar-down',
  since: '0.2',
  summary: "Gracekeeper's own sidecar cannot be pulled or is not running, so the pod is not ready.",
  reason:
    'No container starts before the injected one has, and a pod is ready only while all its sidecars run. It is silent ' +
    'on a pod that is starting, stopping or finished, and on a sidecar that the kubelet restarts at once.',
  fix: `Make the wrapper's image available to the nodes, and replace the pod. Or label the pod template \`${INJECT_LABEL}=disabled\`.`,
  severities: ['error'],
  wants: ({ pod, now }) => outage(pod, now) !== undefined,
  needsEvidence: true,
  check(workload, now) {
    return oncePerCause(workload.pods, (pod) => {
      const cause = outage(pod, now);
      if (!cause || !pod.injected || !isReported(pod.node)) return undefined;
      const target = `${pod.name} -n ${workload.namespace}`;
      const replace = workload.kind === 'Pod' ? 'create the pod again' : 'delete the pod';
      const optOut = `To do without it, label the pod template ${INJECT_LABEL}=disabled and ${replace}.`;
      const where = { severity: 'error', cause, path: podSpecPath(workload) } as const;
      if (cause === 'image') {
        return {
          ...where,
          message: `cannot start: the image of Gracekeeper's sidecar, ${quote(pod.injected.spec.image)}, cannot be pulled.`,
          remedy: manual(
            `Correct injection.image or injection.imagePullSecrets in Gracekeeper's policy, then ${replace}. ${optOut}`,
          ),
        };
      }
      return {
        ...where,
        message: "is not ready: Gracekeeper's sidecar keeps failing.",
        remedy: manual(`See why under "${INJECTED_NAME}" in kubectl describe pod ${target}. ${optOut}`),
      };
    });
  },
};

function outage(pod: PodState, now: number): 'image' | 'failing' | undefined {
  const { injected, finished, containers } = pod;
  if (!injected || finished || isStopping(pod, now)) return undefined;
  const reason = injected.status?.state.waiting?.reason ?? '';
  if (NO_IMAGE.has(reason)) return 'image';
  // When the apps have ended, the kubelet stops the sidecar before it reports the pod as finished.
  const isNeeded = containers.some(({ role, status }) => role === 'app' && !status?.state.terminated);
  return NO_START.has(reason) || (isNeeded && isBackingOff(injected)) ? 'failing' : undefined;
}

/** A container can show as terminated while its restart is put off. Its first restart never is. */
function isBackingOff({ role, status }: ContainerState): boolean {
  if (!status?.state.terminated || status.restartCount === 0) return false;
  return role === 'sidecar' || status.state.terminated.exitCode !== 0;
}
