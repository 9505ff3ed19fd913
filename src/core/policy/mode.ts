import type { Context } from '../model/facts.js';
import { MODE_LABEL } from '../model/keys.js';
import { MODES, type Mode } from '../model/policy.js';
import { memberOf } from '../model/settings.js';

/** The namespace's label, or else the policy's mode, and never less than the policy's minimum. */
export function modeOf({ policy, namespaceLabels }: Context): Mode {
  const asked = memberOf(MODES, namespaceLabels?.[MODE_LABEL]) ?? policy.mode;
  return MODES.indexOf(asked) < MODES.indexOf(policy.minimumMode) ? policy.minimumMode : asked;
}
