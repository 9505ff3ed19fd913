import { formatDuration } from '../../../base/duration.js';
import { DEFAULT_GRACE_SECONDS, type Deadline } from '../../timeline/grace.js';
import { usesUp } from '../../timeline/timeline.js';
import { specPath } from '../../model/workload.js';
import { pod } from './examples.js';
import { GRACE_FIELD, pasteGrace, type Remedy } from '../phrases.js';
import type { Rule, Subject } from '../rule.js';

/** Less grace, unless that would leave none, or none after preStop. */
function remedy({ seconds, path }: Deadline, { workload, timeline: { grace, stops } }: Subject): Remedy {
  if (seconds <= 0 || stops.some((stop) => usesUp(stop, seconds))) {
    const paste = { at: path.slice(0, -1), yaml: `activeDeadlineSeconds: ${grace}` };
    return { fix: `Raise activeDeadlineSeconds to ${grace} or more.`, paste };
  }
  const fix = `Set ${GRACE_FIELD} to ${seconds} or less, or raise activeDeadlineSeconds.`;
  return { fix, paste: pasteGrace(workload, seconds) };
}

export const graceOverDeadline: Rule = {
  id: 'grace-over-deadline',
  summary: 'The grace period is longer than the deadline, so the pod can far outlive it.',
  reason:
    'When activeDeadlineSeconds runs out, on the pod or on its Job, the pod is stopped with its whole grace period: ' +
    'its real lifetime is the sum of the two. This is an error if grace is also above the default of 30s, ' +
    'and otherwise a warning, since nobody may have chosen it.',
  fix: `Lower ${GRACE_FIELD} to the deadline or less, or raise the deadline.`,
  severities: ['error', 'warning'],
  check(subject) {
    const { grace, deadline } = subject.timeline;
    if (!deadline || grace <= deadline.seconds) return [];
    const message =
      `grace is ${formatDuration(grace)} but the ${deadline.source === 'job' ? 'Job' : 'pod'}'s deadline is ` +
      `${formatDuration(deadline.seconds)}, so the pod can run for ${formatDuration(deadline.seconds + grace)}.`;
    const severity = grace > DEFAULT_GRACE_SECONDS ? 'error' : 'warning';
    return [{ severity, path: specPath(subject.workload, GRACE_FIELD), message, ...remedy(deadline, subject) }];
  },
  examples: {
    failing: pod({ spec: `activeDeadlineSeconds: 60\n${GRACE_FIELD}: 120` }),
    passing: pod({ spec: `activeDeadlineSeconds: 60\n${GRACE_FIELD}: 10` }),
  },
};
