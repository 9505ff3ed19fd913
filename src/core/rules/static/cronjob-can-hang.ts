import { valueAt } from '../../../base/path.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { job } from '../../findings/examples.js';

const FIX = "Set activeDeadlineSeconds in the Job's spec, well above the longest run.";
const SCHEDULE = "schedule: '*/10 * * * *'\nconcurrencyPolicy: Forbid";

export const cronJobCanHang: StaticRule = {
  id: 'cronjob-can-hang',
  since: '0.2',
  summary: 'One run that hangs would end the schedule of a CronJob.',
  reason:
    'With concurrencyPolicy: Forbid, every run is skipped while an earlier one is active, and with no deadline a hung ' +
    'run stays active for ever. It is noted when neither the Job nor its pod has activeDeadlineSeconds.',
  fix: FIX,
  severities: ['note'],
  check({ workload: { kind, object }, timeline: { deadline } }) {
    const path = ['spec', 'concurrencyPolicy'];
    if (kind !== 'CronJob' || deadline || valueAt(object, path) !== 'Forbid') return [];
    const message =
      'no run starts while another is active, and none has a deadline, so one that hangs ends the schedule.';
    return [{ severity: 'note', path, message, remedy: manual(FIX) }];
  },
  examples: { failing: job('', {}, SCHEDULE), passing: job('activeDeadlineSeconds: 540', {}, SCHEDULE) },
};
