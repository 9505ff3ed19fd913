import { wantsInjection } from '../../mutations/eligibility.js';
import { manual } from '../remedy.js';
import { podSpecPath, type LiveRule, type LiveWorkload } from './rule.js';

const RESTARTABLE = new Set(['Deployment', 'StatefulSet', 'DaemonSet']);

export const notInjected: LiveRule = {
  id: 'not-injected',
  summary: 'A pod that should have the sidecar lacks it.',
  reason:
    'A pod can be injected only as it is created. One made before the install or the opt-in, or while the webhook ' +
    'was down, runs its hooks with no limit.',
  fix: 'Make sure that the webhook is up, and replace the pod.',
  since: '0.1',
  severities: ['warning'],
  wants({ pod, behindWebhook, analysis }) {
    const analysed = behindWebhook && pod.hasHooks && !pod.finished && !pod.deletion ? analysis() : undefined;
    if (!analysed || analysed.workload.injectedIndex !== undefined) return false;
    return wantsInjection(analysed.workload, analysed.context) && analysed.edits.length > 0;
  },
  check(workload) {
    if (!workload.pods.some(({ wantedBy }) => wantedBy.includes(this.id))) return [];
    // No pod is named or counted: they come and go while the fault stays the same.
    const who = workload.kind === 'Pod' ? 'This pod' : 'At least one pod';
    return [
      {
        severity: 'warning',
        path: podSpecPath(workload),
        message:
          `${who} lacks the sidecar that is asked for, so its hooks have no limit. ` +
          'It was made before the install or the opt-in, or while the webhook was down.',
        remedy: manual(`Make sure that the webhook is up, then ${howToReplace(workload)}`),
      },
    ];
  },
};

function howToReplace({ apiVersion, kind, name, namespace }: LiveWorkload): string {
  const restartable = apiVersion === 'apps/v1' && RESTARTABLE.has(kind) && /^[a-z0-9][a-z0-9.-]*$/.test(name);
  if (restartable) return `run: kubectl rollout restart ${kind.toLowerCase()}/${name} -n ${namespace}`;
  return kind === 'Pod' ? 'create the pod again.' : 'replace the pods that have no "gracekeeper" init container.';
}
