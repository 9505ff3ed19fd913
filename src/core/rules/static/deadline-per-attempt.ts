import { formatDuration } from '../../../base/duration.js';
import { set } from '../../workload/edit.js';
import { DEADLINE_FIELD } from '../../workload/keys.js';
import { choice } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { job as exampleJob } from '../../findings/examples.js';

export const deadlinePerAttempt: StaticRule = {
  id: 'deadline-per-attempt',
  since: '0.1',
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
        remedy: choice(
          "Set activeDeadlineSeconds in the Job's own spec too.",
          set([...job.path, DEADLINE_FIELD], deadline.seconds),
        ),
      },
    ];
  },
  examples: {
    failing: exampleJob('', { spec: `${DEADLINE_FIELD}: 900` }),
    passing: exampleJob(`${DEADLINE_FIELD}: 900`),
  },
};
