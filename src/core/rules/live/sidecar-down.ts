import { quote } from '../../../base/text.js';
import { INJECT_LABEL, INJECTED_NAME } from '../../workload/keys.js';
import { manual } from '../../findings/remedy.js';
import { isReported } from '../../pod/evidence.js';
import { isStopping, obstacleOf, type ContainerState, type PodState } from '../../pod/state.js';
import { oncePerCause, podSpecPath, targetOf, type LiveRule } from '../../findings/live-rule.js';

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
        remedy: manual(`See why under "${INJECTED_NAME}" in kubectl describe pod ${targetOf(pod)}. ${optOut}`),
      };
    });
  },
};

function outage(pod: PodState, now: number): 'image' | 'failing' | undefined {
  const { injected, finished, containers } = pod;
  if (!injected || finished || isStopping(pod, now)) return undefined;
  const obstacle = obstacleOf(injected);
  if (obstacle === 'image') return 'image';
  // When the apps have ended, the kubelet stops the sidecar before it reports the pod as finished.
  const isNeeded = containers.some(({ role, status }) => role === 'app' && !status?.state.terminated);
  return obstacle === 'start' || (isNeeded && isBackingOff(injected)) ? 'failing' : undefined;
}

/** A container can show as terminated while its restart is put off. Its first restart never is. */
function isBackingOff({ role, status }: ContainerState): boolean {
  if (!status?.state.terminated || status.restartCount === 0) return false;
  return role === 'sidecar' || status.state.terminated.exitCode !== 0;
}
