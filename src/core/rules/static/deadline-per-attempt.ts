import { formatDuration } from '../../../base/duration.js';
import { manifest } from './examples.js';
import type { Rule } from '../rule.js';

const digest = (onJob: string, onPod: string): string =>
  manifest(`
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: digest
    spec:${onJob}
      template:
        spec:${onPod}
          restartPolicy: Never
          containers: [{name: digest, image: 'digest:1.0'}]`);

export const deadlinePerAttempt: Rule = {
  id: 'deadline-per-attempt',
  summary: "A Job's deadline is on its pod only, so it limits each attempt and not the Job.",
  reason:
    'A pod that passes its deadline is replaced, up to backoffLimit times, each with a new deadline. ' +
    'It is noted unless the Job has a deadline too, or a backoffLimit of 0.',
  fix: "Set activeDeadlineSeconds in the Job's own spec.",
  severities: ['note'],
  check({ workload: { job }, timeline: { deadline } }) {
    if (!job || !deadline || typeof job.spec.activeDeadlineSeconds === 'number' || job.spec.backoffLimit === 0)
      return [];
    return [
      {
        severity: 'note',
        path: deadline.path,
        message: `the deadline of ${formatDuration(deadline.seconds)} limits each attempt, and the Job itself has none.`,
        fix: "Set activeDeadlineSeconds in the Job's own spec too.",
        paste: { at: job.path, yaml: `activeDeadlineSeconds: ${deadline.seconds}` },
      },
    ];
  },
  examples: {
    failing: digest('', '\n          activeDeadlineSeconds: 900'),
    passing: digest('\n      activeDeadlineSeconds: 900', ''),
  },
};
