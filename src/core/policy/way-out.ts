// What a denial tells someone who is recovering. A request does not say whether it is a restore or a rollback.
import { IGNORE_ANNOTATION, MODE_LABEL } from '../model/keys.js';
import { MODES, type Policy } from '../model/policy.js';
import type { Workload } from '../model/workload.js';
import type { Finding } from '../rules/finding.js';
import { breaksGraceLimit } from './deniable.js';
import { isDeniedIn } from './mode.js';

/** Names only the ways that the policy leaves open. */
export function wayOut(denials: readonly Finding[], workload: Workload, policy: Policy): string {
  const allowed = MODES.slice(MODES.indexOf(policy.minimumMode)).filter((mode) => mode !== 'audit');
  const lenient = allowed.findLast((mode) => !denials.some(({ severity }) => isDeniedIn(mode, severity)));
  // `kubectl rollout undo` would take the annotation back, and only the limit on grace still stops it.
  const mayIgnore =
    policy.exemptions.allowIgnoreAnnotation && !denials.some((denial) => breaksGraceLimit(denial, workload, policy));
  const rules = [...new Set(denials.map(({ rule }) => rule))].join(',');
  const ways = [
    ...(lenient ? [`label the namespace ${MODE_LABEL}=${lenient} until it is done`] : []),
    ...(mayIgnore ? [`annotate the ${workload.kind} with ${IGNORE_ANNOTATION}=${rules}`] : []),
  ];
  const advice = ways.join(', or ') || "have it done by someone in the policy's exemptions.users or exemptions.groups";
  return `If this is a rollback or a restore, ${advice}.`;
}
