// POST /mutate: turns the engine's edits into a JSON Patch.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { truncate } from '../../base/text.js';
import { analyse, type Change, type Context, type Plan, restoreEdits, toJsonPatch } from '../../core/index.js';
import { type AdmissionResponse, MAX_ANNOTATION_LENGTH } from './admission-review.js';
import { allow, type Decision } from './decision.js';

/** Injects a new Pod. On an update it puts back the injection that the old Pod had, since a pod's spec cannot change. */
export function mutate({ operation, workload, oldWorkload }: Change, context: Context): Decision {
  const { object } = workload;
  if (operation === 'UPDATE') {
    const { imagePullSecrets } = context.policy.injection;
    const patch = oldWorkload ? toJsonPatch(object, restoreEdits(workload, oldWorkload, imagePullSecrets)) : [];
    if (patch.length === 0) return allow('unchanged');
    return { response: patchResponse(object, patch), summary: { outcome: 'restored' } };
  }

  const { edits, plan } = analyse(workload, context);
  const patch = toJsonPatch(object, edits);
  const { hooks, skips } = plan;
  if (patch.length === 0) return { response: { allowed: true }, summary: { outcome: 'unchanged', skips } };
  const response = patchResponse(object, patch);
  response.auditAnnotations = { injected: truncate(listForAudit(plan), MAX_ANNOTATION_LENGTH) };
  return { response, summary: { outcome: 'injected', hooks, skips } };
}

function listForAudit({ hooks, delaySeconds }: Plan): string {
  const limits = hooks.map(({ container, hook, limit: { seconds, onTimeout } }) =>
    seconds < Infinity ? `${container} ${hook} ${seconds}s ${onTimeout}` : `${container} ${hook} none`,
  );
  return [...limits, ...(delaySeconds > 0 ? [`drain-delay ${delaySeconds}s`] : [])].join(', ');
}

/**
 * Throws unless the patch applies, which it tries on `object` itself. The API server rejects a pod whose patch does
 * not, even under `failurePolicy: Ignore`.
 */
export function patchResponse(object: unknown, patch: readonly Operation[]): AdmissionResponse {
  const text = JSON.stringify(patch);
  jsonPatch.applyPatch(object, patch, true);
  return { allowed: true, patchType: 'JSONPatch', patch: Buffer.from(text).toString('base64') };
}
