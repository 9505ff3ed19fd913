import { formatDuration } from '../../../base/duration.js';
import { set } from '../../workload/edit.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { DEFAULT_GRACE_SECONDS, deadlinesOf, type Deadline } from '../../timeline/grace.js';
import { choice, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';
import { graceFault } from '../../findings/faults.js';
import { lessGrace, setGrace } from '../../findings/grace-advice.js';

/** The remedy is less grace, unless the pod visibly needs more than its deadline. */
function remedy({ seconds }: Deadline, input: RuleInput): Remedy {
  const { workload, timeline, agreedGrace = 0 } = input;
  const less = lessGrace(seconds, input);
  if (less === undefined || agreedGrace > 0) {
    const grace = Math.max(timeline.grace, agreedGrace);
    const short = deadlinesOf(workload).filter((deadline) => deadline.seconds < grace);
    return choice(`Raise activeDeadlineSeconds to ${grace} or more.`, ...short.map(({ path }) => set(path, grace)));
  }
  return choice(`Set ${GRACE_FIELD} to ${less} or less, or raise activeDeadlineSeconds.`, setGrace(workload, less));
}

export const graceOverDeadline: StaticRule = {
  id: 'grace-over-deadline',
  since: '0.1',
  summary: 'The grace period is longer than the deadline, so the pod can far outlive it.',
  reason:
    'When activeDeadlineSeconds runs out, on the pod or on its Job, the pod is stopped with its whole grace period: ' +
    'its real lifetime is the sum of the two. This is an error if grace is also above the default of 30s, ' +
    'and otherwise a warning, since nobody may have chosen it.',
  fix: `Lower ${GRACE_FIELD} to the deadline or less, or raise the deadline.`,
  severities: ['error', 'warning'],
  check(input) {
    const { grace, deadline } = input.timeline;
    if (!deadline || grace <= deadline.seconds) return [];
    const message =
      `grace is ${formatDuration(grace)} but the ${deadline.source === 'job' ? 'Job' : 'pod'}'s deadline is ` +
      `${formatDuration(deadline.seconds)}, so the pod can run for ${formatDuration(deadline.seconds + grace)}.`;
    const severity = grace > DEFAULT_GRACE_SECONDS ? 'error' : 'warning';
    return [graceFault(severity, input.workload, message, remedy(deadline, input))];
  },
  examples: {
    failing: pod({ spec: `activeDeadlineSeconds: 60\n${GRACE_FIELD}: 120` }),
    passing: pod({ spec: `activeDeadlineSeconds: 60\n${GRACE_FIELD}: 10` }),
  },
};
