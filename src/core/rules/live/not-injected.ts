import type { Analysis } from '../../engine.js';
import { entryFor } from '../../workload/injection.js';
import { DRAIN_DELAY_LABEL, GRACE_RECORD_ANNOTATION, INJECT_LABEL } from '../../workload/keys.js';
import { wantsInjection, wasInjectedEarlier } from '../../injection/eligibility.js';
import { describeDelaySkip, SKIP_REASONS } from '../../injection/plan.js';
import { manual } from '../../findings/remedy.js';
import {
  podSpecPath,
  type LiveFault,
  type LiveRule,
  type LiveWorkload,
  type MissedInjection,
  type PodCandidate,
} from '../../findings/live-rule.js';

const RESTARTABLE = new Set(['Deployment', 'StatefulSet', 'DaemonSet']);
const NO_SIDECAR = 'that have no "gracekeeper" init container';

/** What a pod can miss, the most serious first: how to say so, and how to tell such pods from the others. */
const MISSED = [
  { what: 'limits', lacks: 'the sidecar that is asked for, so its hooks have no limit', pods: NO_SIDECAR },
  {
    what: 'delay',
    lacks: 'the drain delay that is asked for, so it can be stopped while requests still arrive',
    pods: `that have no delay in the annotation ${GRACE_RECORD_ANNOTATION}`,
  },
  { what: 'record', lacks: 'the sidecar that is asked for, so its hooks are not recorded', pods: NO_SIDECAR },
] as const;

export const notInjected: LiveRule = {
  id: 'not-injected',
  summary: 'A pod that should have the sidecar or a drain delay lacks it.',
  reason:
    'A pod can be injected only as it is created. One made before the install or the opt-in, or while the webhook ' +
    'was down, runs its hooks with no timeout and stops with no delay. A pod also loses its delay if another webhook ' +
    'adds a preStop that cannot be made to wait, and gets no sidecar if a quota or a LimitRange leaves no room for it. A pod that Gracekeeper 0.1 injected is not reported.',
  fix: 'Make sure that the webhook is up, and replace the pod.',
  since: '0.1',
  severities: ['warning'],
  wants: (candidate) => missedInjection(candidate) !== undefined,
  check(workload) {
    const worst = MISSED.find(({ what }) => workload.pods.some(({ missed }) => missed === what));
    if (!worst)
      return workload.pods.some(({ missed }) => missed === 'no-room') ? [noRoom(workload)] : skippedDelay(workload);
    // No pod is named or counted: they come and go while the fault stays the same.
    const who = workload.kind === 'Pod' ? 'This pod' : 'At least one pod';
    return [
      {
        severity: 'warning',
        path: podSpecPath(workload),
        message: `${who} lacks ${worst.lacks}. It was made before the install or the opt-in, or while the webhook was down.`,
        remedy: manual(`Make sure that the webhook is up, then ${howToReplace(workload, worst.pods)}`),
      },
    ];
  },
};

function noRoom(workload: LiveWorkload): LiveFault {
  return {
    severity: 'warning',
    path: podSpecPath(workload),
    message: `The hooks have no timeout, because ${SKIP_REASONS['no-room']}.`,
    remedy: manual(
      'Under a quota, set a request below its limit so that the pod is not Guaranteed, and take any minimum or ratio out of the LimitRange. ' +
        `Otherwise give the hooks a timeout of their own, and label the pod template ${INJECT_LABEL}: disabled.`,
    ),
  };
}

/** Reports a delay that only the pods show to be skipped. Where the template shows it, `invalid-setting` does. */
function skippedDelay(workload: LiveWorkload): LiveFault[] {
  const skip = workload.pods.map(({ missed }) => missed).find((missed) => typeof missed === 'object');
  if (!skip || workload.templates.some(({ skipsDelay }) => skipsDelay)) return [];
  return [
    {
      severity: 'warning',
      path: podSpecPath(workload),
      message: `At least one pod lacks the drain delay that is asked for, because ${describeDelaySkip(skip)}. The pod template does not show this, so another webhook may have changed the pod.`,
      remedy: manual(
        skip.reason === 'mesh-hook'
          ? "Run the mesh's proxy as a native sidecar, which needs no delay."
          : `Give each container a preStop that sleeps, and label the pod template ${DRAIN_DELAY_LABEL}: none.`,
      ),
    },
  ];
}

export function missedInjection(candidate: PodCandidate): MissedInjection | undefined {
  const { pod, behindWebhook, namespaceLabels, analysis } = candidate;
  const mayNeedIt = pod.hasHooks || pod.hasDelayLabel || namespaceLabels?.[DRAIN_DELAY_LABEL] !== undefined;
  const analysed = behindWebhook && mayNeedIt && !pod.finished && !pod.deletion ? analysis() : undefined;
  return analysed && missedIn(analysed);
}

function missedIn({ workload, context, pod, plan }: Analysis): MissedInjection | undefined {
  if (!wantsInjection(workload, context) || wasInjectedEarlier(workload)) return undefined;
  const bare = workload.injectedIndex === undefined ? pod.hooks.filter(({ wrapping }) => !wrapping) : [];
  if (bare.length > 0 && plan.skips.some(({ reason }) => reason === 'no-room')) return 'no-room';
  const limits = bare.flatMap((hook) => entryFor(plan.hooks, hook)?.limit.seconds ?? []);
  if (limits.some(Number.isFinite)) return 'limits';
  if (plan.delaySeconds > 0 && !workload.graceRecord?.delay) return 'delay';
  return limits.length > 0 ? 'record' : plan.delaySkip;
}

function howToReplace({ apiVersion, kind, name, namespace }: LiveWorkload, which: string): string {
  const restartable = apiVersion === 'apps/v1' && RESTARTABLE.has(kind) && /^[a-z0-9][a-z0-9.-]*$/.test(name);
  if (restartable) return `run: kubectl rollout restart ${kind.toLowerCase()}/${name} -n ${namespace}`;
  return kind === 'Pod' ? 'create the pod again.' : `replace the pods ${which}.`;
}
