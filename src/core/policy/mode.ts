import type { Context } from '../model/facts.js';
import { MODE_LABEL } from '../model/keys.js';
import { MODES, type Mode, type Severity } from '../model/policy.js';
import { memberOf } from '../model/settings.js';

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
