import type { Context } from '../workload/facts.js';
import { MODE_LABEL } from '../workload/keys.js';
import { MODES, type Mode, type Severity } from '../workload/policy.js';
import { memberOf } from '../workload/settings.js';

const DENIED: Readonly<Record<Mode, readonly Severity[]>> = {
  audit: [],
  warn: [],
  enforce: ['error'],
  strict: ['error', 'warning'],
};

export function isDeniedIn(mode: Mode, severity: Severity): boolean {
  return DENIED[mode].includes(severity);
}

/** The namespace's label, or else the policy's mode, and never less than the policy's minimum. */
export function modeOf({ policy, namespaceLabels }: Context): Mode {
  const asked = memberOf(MODES, namespaceLabels?.[MODE_LABEL]) ?? policy.mode;
  return MODES.indexOf(asked) < MODES.indexOf(policy.minimumMode) ? policy.minimumMode : asked;
}
