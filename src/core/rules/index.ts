import { runRules } from '../findings/agreement.js';
import type { Finding } from '../findings/finding.js';
import { liveRules } from './live/index.js';
import { failsAtEveryStop } from './measured/fails-at-every-stop.js';
import { killedAtEndOfGrace } from './measured/killed-at-end-of-grace.js';
import { stopNearGrace } from './measured/stop-near-grace.js';
import { requestsCutAtStop } from './rehearsed/requests-cut-at-stop.js';
import type { RuleDoc, RuleInput, StaticRule } from '../findings/rule.js';
import { budgetBlocksDrain } from './static/budget-blocks-drain.js';
import { cronJobCanHang } from './static/cronjob-can-hang.js';
import { deadlinePerAttempt } from './static/deadline-per-attempt.js';
import { drainOverGrace } from './static/drain-over-grace.js';
import { graceOverDeadline } from './static/grace-over-deadline.js';
import { graceOverLimit } from './static/grace-over-limit.js';
import { hookHoldsOutput } from './static/hook-holds-output.js';
import { hookMalformed } from './static/hook-malformed.js';
import { hookNeedsMissingShell } from './static/hook-needs-missing-shell.js';
import { hookProgramMissing } from './static/hook-program-missing.js';
import { hookSignalsNode } from './static/hook-signals-node.js';
import { hookUnexpandedVariable } from './static/hook-unexpanded-variable.js';
import { hookUnreachable } from './static/hook-unreachable.js';
import { invalidSetting } from './static/invalid-setting.js';
import { jobHelperNeverExits } from './static/job-helper-never-exits.js';
import { limitTooShort } from './static/limit-too-short.js';
import { livenessInheritsGrace } from './static/liveness-inherits-grace.js';
import { longGraceNotGuaranteed } from './static/long-grace-not-guaranteed.js';
import { misplacedField } from './static/misplaced-field.js';
import { noDrainDelay } from './static/no-drain-delay.js';
import { postStartRacesServer } from './static/poststart-races-server.js';
import { postStartUnbounded } from './static/poststart-unbounded.js';
import { postStartWaitsForLaterContainer } from './static/poststart-waits-for-later-container.js';
import { postStartWaitsForOwnService } from './static/poststart-waits-for-own-service.js';
import { preStopOverGrace } from './static/prestop-over-grace.js';
import { preStopReturnsEarly } from './static/prestop-returns-early.js';
import { preStopSkippedOnCompletion } from './static/prestop-skipped-on-completion.js';
import { shellSwallowsSigterm } from './static/shell-swallows-sigterm.js';
import { sidecarStopsFirst } from './static/sidecar-stops-first.js';
import { sigtermLost } from './static/sigterm-lost.js';
import { sigtermUnhandled } from './static/sigterm-unhandled.js';
import { stopSignalMismatch } from './static/stop-signal-mismatch.js';
import { unevenShutdown } from './static/uneven-shutdown.js';
import { zeroGraceStateful } from './static/zero-grace-stateful.js';

const staticRules: readonly StaticRule[] = [
  graceOverDeadline,
  postStartUnbounded,
  graceOverLimit,
  longGraceNotGuaranteed,
  unevenShutdown,
  preStopOverGrace,
  hookMalformed,
  hookProgramMissing,
  hookUnexpandedVariable,
  postStartWaitsForLaterContainer,
  postStartWaitsForOwnService,
  hookSignalsNode,
  zeroGraceStateful,
  hookHoldsOutput,
  postStartRacesServer,
  hookNeedsMissingShell,
  hookUnreachable,
  sidecarStopsFirst,
  shellSwallowsSigterm,
  drainOverGrace,
  invalidSetting,
  preStopReturnsEarly,
  preStopSkippedOnCompletion,
  deadlinePerAttempt,
  livenessInheritsGrace,
  noDrainDelay,
  sigtermLost,
  stopSignalMismatch,
  jobHelperNeverExits,
  misplacedField,
  limitTooShort,
  cronJobCanHang,
  budgetBlocksDrain,
  killedAtEndOfGrace,
  failsAtEveryStop,
  stopNearGrace,
  sigtermUnhandled,
];

/** Every rule: the static ones, the live ones, which look at running pods, and what only a rehearsal finds. */
export const rules: readonly RuleDoc[] = [
  ...staticRules,
  ...liveRules.filter(({ id }) => id !== budgetBlocksDrain.id),
  requestsCutAtStop,
];

export const ruleIds: readonly string[] = rules.map(({ id }) => id);

export function runStaticRules(input: RuleInput): Finding[] {
  return runRules(staticRules, input);
}
