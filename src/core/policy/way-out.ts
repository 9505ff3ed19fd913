// What a denial tells someone who is recovering. A request does not say whether it is a restore or a rollback.
import { ignoresOf } from '../workload/ignore.js';
import { IGNORE_ANNOTATION, IGNORE_UNTIL_ANNOTATION, MODE_LABEL } from '../workload/keys.js';
import { MODES, type Policy } from '../workload/policy.js';
import type { Workload } from '../workload/workload.js';
import type { Finding } from '../findings/finding.js';
import { breaksGraceLimit } from './grace-limit.js';
import { isDeniedIn } from './mode.js';

/** Names only the ways that the policy leaves open. */
export function wayOut(denials: readonly Finding[], workload: Workload, policy: Policy): string {
  const ways = [byLabel(denials, policy), byAnnotation(denials, workload, policy)].filter((way) => way !== undefined);
  const advice = ways.join(', or ') || "have it done by someone in the policy's exemptions.users or exemptions.groups";
  return `gracekeeper: if this is a rollback or a restore, ${advice}.`;
}

/** The strictest mode that would let the request pass, if a namespace may ask for it. */
function byLabel(denials: readonly Finding[], { minimumMode }: Policy): string | undefined {
  const modes = MODES.slice(MODES.indexOf(minimumMode));
  const lenient = modes.findLast((mode) => !denials.some(({ severity }) => isDeniedIn(mode, severity)));
  return lenient && `label the namespace ${MODE_LABEL}=${lenient} until it is done`;
}

function byAnnotation(denials: readonly Finding[], workload: Workload, policy: Policy): string | undefined {
  if (!policy.exemptions.allowIgnoreAnnotation) return undefined;
  // Only the limit on grace still stops `kubectl rollout undo`, which would take a Deployment's annotation back.
  if (denials.some((denial) => breaksGraceLimit(denial, workload, policy))) return undefined;
  const ended = new Set(ignoresOf(workload).map(({ rule }) => rule));
  const [rule, another] = new Set(denials.map((denial) => denial.rule).filter((id) => !ended.has(id)));
  if (!rule) return `set a later date in ${IGNORE_UNTIL_ANNOTATION}`;
  return `add ${another ? 'these rules' : rule} to the ${workload.kind}'s annotation ${IGNORE_ANNOTATION}`;
}
