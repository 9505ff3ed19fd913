import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { oncePerCause, podSpecPath, type LiveRule, type PodFault } from './rule.js';
import { howToEnd, runningPostStart } from './running-poststart.js';
import type { LivePod } from './state.js';

/** Even a pod that stops at once takes a few seconds to be signalled and reported. */
export const REPORTING_SECONDS = 5;

export const runningPastDeadline: LiveRule = {
  id: 'running-past-deadline',
  since: '0.1',
  summary: 'A pod still runs after its activeDeadlineSeconds.',
  reason:
    'The deadline only begins termination. The pod then gets its whole grace period, and a postStart hook that ' +
    'hangs keeps the kubelet from acting on the deadline at all.',
  fix: 'Make the app exit on SIGTERM, or lower terminationGracePeriodSeconds.',
  severities: ['warning'],
  check(workload, now) {
    return oncePerCause(this.id, workload.pods, (pod) => {
      const { deadline } = pod;
      if (!deadline || pod.finished || now - deadline.at <= REPORTING_SECONDS) return undefined;
      const inGrace = now - deadline.at <= pod.graceSeconds + 2 * REPORTING_SECONDS;
      const { message, ...why } = explain(pod, workload.namespace, inGrace);
      const ofJob = deadline.source === 'job';
      const spec = (ofJob ? workload.outlines[0]?.jobPath : undefined) ?? podSpecPath(workload);
      const limit = `${ofJob ? "its Job's" : 'its'} activeDeadlineSeconds of ${formatDuration(deadline.seconds)}`;
      const path = [...spec, 'activeDeadlineSeconds'];
      return { ...why, severity: 'warning', path, message: `still runs after ${limit}: ${message}` };
    });
  },
};

function explain(pod: LivePod, namespace: string, inGrace: boolean): Omit<PodFault, 'severity' | 'path'> {
  const running = runningPostStart(pod);
  if (running?.proven) {
    const message = `the postStart hook of ${quote(running.container)} holds it.`;
    return { cause: 'postStart', container: running.container, message, fix: howToEnd(running, pod.name, namespace) };
  }
  const nodeIsUp = (pod.node?.state ?? 'ready') === 'ready';
  if (inGrace && nodeIsUp) {
    const message = `it is using its grace period of ${formatDuration(pod.graceSeconds)}.`;
    return { cause: 'grace', message, fix: runningPastDeadline.fix };
  }
  return {
    cause: 'node',
    message: nodeIsUp ? 'its grace period is over too, and its node has not stopped it.' : 'its node is down.',
    fix: `Check the kubelet and the container runtime on node ${pod.nodeName ?? ''}.`,
  };
}
