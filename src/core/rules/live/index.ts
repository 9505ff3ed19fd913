import { budgetSpent } from './budget-spent.js';
import { hookFailed } from './hook-failed.js';
import { jobHeldByHelper } from './job-held-by-helper.js';
import { notInjected } from './not-injected.js';
import type { LiveRule } from '../../findings/live-rule.js';
import { runningPastDeadline } from './running-past-deadline.js';
import { sidecarDown } from './sidecar-down.js';
import { stuckInPostStart } from './stuck-in-poststart.js';
import { stuckStarting } from './stuck-starting.js';
import { stuckTerminating } from './stuck-terminating.js';

export const liveRules: readonly LiveRule[] = [
  stuckInPostStart,
  stuckTerminating,
  runningPastDeadline,
  hookFailed,
  notInjected,
  sidecarDown,
  budgetSpent,
  stuckStarting,
  jobHeldByHelper,
];
