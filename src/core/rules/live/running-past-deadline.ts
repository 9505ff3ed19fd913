import { formatDuration } from '../../../base/duration.js';
import { oncePerCause, podSpecPath, targetOf } from '../../findings/live-rule.js';
import type { LiveRule, LiveWorkload, ObservedPod, PodFault } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { heldByKubelet, heldByLostNode, heldByPostStart, REPORTING_SECONDS } from '../../findings/stop-obstacles.js';
import type { ActiveDeadline, PodState } from '../../pod/state.js';

export const runningPastDeadline: LiveRule = {
  id: 'running-past-deadline',
  summary: 'A pod still runs after its activeDeadlineSeconds.',
  reason:
    'The deadline only begins termination. The pod then gets its whole grace period, and a postStart hook that ' +
    "hangs keeps the kubelet from acting on the deadline at all, unless injection ends the hook. A Job's deadline is enforced by a delete from its controller.",
  fix: 'Make the app exit on SIGTERM, or lower terminationGracePeriodSeconds.',
  since: '0.1',
  severities: ['warning'],
  wants: ({ pod, now }) => passedDeadline(pod, now) !== undefined,
  needsEvidence: true,
  check(workload, now) {
    return oncePerCause(workload.pods, (pod) => {
      const deadline = passedDeadline(pod, now);
      if (!deadline) return undefined;
      const ofJob = deadline === pod.jobDeadline;
      const spec = (ofJob ? workload.templates[0]?.jobPath : undefined) ?? podSpecPath(workload);
      const limit = `${ofJob ? "its Job's" : 'its'} activeDeadlineSeconds of ${formatDuration(deadline.seconds)}`;
      const path = [...spec, 'activeDeadlineSeconds'];
      return explain(pod, deadline, workload, now).map((why) => ({
        ...why,
        severity: 'warning',
        path,
        message: `still runs after ${limit}: ${why.message}`,
      }));
    });
  },
};

/** The first of the pod's own deadline and its Job's, if the pod still runs after it. */
function passedDeadline(
  { finished, startedAt, deadline, jobDeadline }: PodState,
  now: number,
): ActiveDeadline | undefined {
  const first = (jobDeadline?.at ?? Infinity) < (deadline?.at ?? Infinity) ? jobDeadline : deadline;
  return !finished && startedAt !== undefined && now - (first?.at ?? now) > REPORTING_SECONDS / 2 ? first : undefined;
}

function explain(
  pod: ObservedPod,
  deadline: ActiveDeadline,
  workload: LiveWorkload,
  now: number,
): Pick<PodFault, 'cause' | 'message' | 'remedy'>[] {
  const held = heldByLostNode(pod, workload) ?? heldByPostStart(pod, workload, now);
  // Someone who asks hears from stuck-terminating what holds a deleted pod.
  if (held && pod.deletion && workload.asked) return [];
  if (deadline === pod.jobDeadline && !pod.deletion) {
    const advice = `See whether the controller manager runs, and whether a webhook or a policy refuses its deletes. To stop the pod now: kubectl delete pod ${targetOf(pod)} --wait=false`;
    return [
      { cause: 'controller', message: "the Job's controller has not deleted it.", remedy: manual(advice) },
      ...(held ? [held] : []),
    ];
  }
  if (held) return [held];
  const began = deadline === pod.jobDeadline ? (pod.deletion?.at ?? now) : deadline.at;
  if (now - began > pod.graceSeconds + REPORTING_SECONDS)
    return [heldByKubelet(pod, workload, 'stopping it, though its grace period is over too')];
  const message = `it is using its grace period of ${formatDuration(pod.graceSeconds)}.`;
  return [{ cause: 'grace', message, remedy: manual(runningPastDeadline.fix) }];
}
