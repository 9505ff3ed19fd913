import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { manual } from '../../findings/remedy.js';
import { isReported } from '../../pod/evidence.js';
import { type ActiveDeadline, type PodState } from '../../pod/state.js';
import { oncePerCause, podSpecPath, type LiveRule, type ObservedPod, type PodFault } from '../../findings/live-rule.js';
import { blockingPostStart, howToEnd } from '../../findings/running-poststart.js';

/** Even a pod that stops at once takes a few seconds to be signalled and reported. */
const REPORTING_SECONDS = 5;

export const runningPastDeadline: LiveRule = {
  id: 'running-past-deadline',
  summary: 'A pod still runs after its activeDeadlineSeconds.',
  reason:
    'The deadline only begins termination. The pod then gets its whole grace period, and a postStart hook that ' +
    'hangs keeps the kubelet from acting on the deadline at all, unless injection has handed it over.',
  fix: 'Make the app exit on SIGTERM, or lower terminationGracePeriodSeconds.',
  since: '0.1',
  severities: ['warning'],
  wants: ({ pod, now }) => passedDeadline(pod, now) !== undefined,
  needsEvidence: true,
  check(workload, now) {
    return oncePerCause(workload.pods, (pod) => {
      const deadline = passedDeadline(pod, now);
      if (!deadline) return undefined;
      const inGrace = now - deadline.at <= pod.graceSeconds + 2 * REPORTING_SECONDS;
      const { message, ...why } = explain(pod, workload.namespace, inGrace);
      const ofJob = deadline === pod.jobDeadline;
      const spec = (ofJob ? workload.templates[0]?.jobPath : undefined) ?? podSpecPath(workload);
      const limit = `${ofJob ? "its Job's" : 'its'} activeDeadlineSeconds of ${formatDuration(deadline.seconds)}`;
      const path = [...spec, 'activeDeadlineSeconds'];
      return { ...why, severity: 'warning', path, message: `still runs after ${limit}: ${message}` };
    });
  },
};

/** The first of the pod's own deadline and its Job's, if the pod still runs after it. */
function passedDeadline(
  { finished, startedAt, deadline, jobDeadline }: PodState,
  now: number,
): ActiveDeadline | undefined {
  const first = (jobDeadline?.at ?? Infinity) < (deadline?.at ?? Infinity) ? jobDeadline : deadline;
  return !finished && startedAt !== undefined && now - (first?.at ?? now) > REPORTING_SECONDS ? first : undefined;
}

function explain(pod: ObservedPod, namespace: string, inGrace: boolean): Omit<PodFault, 'severity' | 'path'> {
  const running = blockingPostStart(pod);
  if (running?.proven) {
    const message = `the postStart hook of ${quote(running.container)} holds it.`;
    return {
      cause: 'postStart',
      container: running.container,
      message,
      remedy: manual(howToEnd(running, pod, namespace)),
    };
  }
  const nodeIsUp = isReported(pod.node);
  if (inGrace && nodeIsUp) {
    const message = `it is using its grace period of ${formatDuration(pod.graceSeconds)}.`;
    return { cause: 'grace', message, remedy: manual(runningPastDeadline.fix) };
  }
  return {
    cause: 'node',
    message: nodeIsUp ? 'its grace period is over too, and its node has not stopped it.' : 'its node is down.',
    remedy: manual(`Check the kubelet and the container runtime on node ${pod.nodeName}.`),
  };
}
