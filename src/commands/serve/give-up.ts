// The answer to a review that could not be done. An HTTP error leaves the decision to the webhook's `failurePolicy`,
// which must neither let a tenant past `maxGracePeriodSeconds` nor refuse what we never would.
import { applyEdits, IGNORE_ANNOTATION, isDeniedIn, modeOf, set, WORKLOAD_KINDS } from '../../core/index.js';
import type { AdmissionRequest } from './admission-review.js';
import { type Answer, answerWith, denyPastGraceLimit, identityOf, type ReviewInputs } from './answer.js';
import { allowUnchecked, type Decision, type Route } from './decision.js';
import type { Skim, SkimmedObject } from './skim.js';

/** An object of the request's kind, with no container, that holds only what the skim saw. */
function outline({ kind }: AdmissionRequest, { grace, controlled, ignoresGraceLimit }: SkimmedObject): unknown {
  const layout = WORKLOAD_KINDS.find((each) => each.kind === kind?.kind);
  if (!layout) return undefined;
  const metadata = {
    ownerReferences: controlled && [{ controller: true }],
    annotations: ignoresGraceLimit && { [IGNORE_ANNOTATION]: 'grace-over-limit' },
  };
  const spec = { containers: [], terminationGracePeriodSeconds: grace };
  return applyEdits({ apiVersion: layout.apiVersion, kind: layout.kind, metadata }, [
    set([...layout.template, 'spec'], spec),
  ]);
}

/** The denial that the full review would have given for the grace period alone, if there is one. */
async function denialForGrace(head: AdmissionRequest, skim: Skim, inputs: ReviewInputs): Promise<Decision | undefined> {
  if ((head.operation !== 'CREATE' && head.operation !== 'UPDATE') || head.subResource) return undefined;
  const request = { ...head, object: outline(head, skim.object), oldObject: outline(head, skim.oldObject) };
  return denyPastGraceLimit(request, inputs);
}

/** Where nothing is ever denied, the verdict is known without a review. */
async function passInMode(head: AdmissionRequest, cause: string, inputs: ReviewInputs): Promise<Decision | undefined> {
  const facts = await inputs.factsFor({ workload: { namespace: head.namespace }, keys: ['namespaceLabels'] });
  const mode = modeOf({ ...facts, policy: inputs.policy });
  return isDeniedIn(mode, 'error') ? undefined : allowUnchecked(cause, mode === 'warn');
}

/** Whether a review has failed to reach a verdict. One of which only a part went unread has still reached it. */
export function isUndone({ summary: { gaveUp } }: Answer): boolean {
  return gaveUp !== undefined && gaveUp !== 'budget' && gaveUp !== 'unreadable';
}

async function certainDecision(
  head: AdmissionRequest,
  failed: Answer,
  skim: Skim,
  inputs: ReviewInputs,
): Promise<Decision | undefined> {
  const { cause = '', gaveUp } = failed.summary;
  const isForLoad = gaveUp === 'timeout' || gaveUp === 'no-room';
  return (await denialForGrace(head, skim, inputs)) ?? (isForLoad ? passInMode(head, cause, inputs) : undefined);
}

/** Gives the verdict that is certain without a review, or else the answer `failed`, which says why there was none. */
export async function giveUp(route: Route, failed: Answer, skim: Skim, inputs: ReviewInputs): Promise<Answer> {
  const { head } = skim;
  if (!head) return failed;
  // If our own code has just failed on this review, it may well fail again.
  const certain =
    route === 'validate' ? await certainDecision(head, failed, skim, inputs).catch(() => undefined) : undefined;
  if (!certain) return { request: identityOf(head), ...failed };
  const { cause, trace, gaveUp } = failed.summary;
  return answerWith(head, { ...certain, summary: { ...certain.summary, cause, trace, gaveUp } });
}
