import jsonPatch, { type Operation } from 'fast-json-patch';
import { valueAt } from '../base/path.js';
import { truncate } from '../base/text.js';
import { analyse, restoreEdits, toJsonPatch, type Context } from '../core/index.js';
import { allow, type Decision } from './decision.js';
import { MAX_ANNOTATION_LENGTH } from './limits.js';
import { readSubject } from './subject.js';
import type { AdmissionRequest, AdmissionResponse } from './wire.js';

export function mutate({ operation, object, oldObject, namespace }: AdmissionRequest, context: Context): Decision {
  // Templates stay as their owners wrote them, or every GitOps tool would report drift.
  if (valueAt(object, ['kind']) !== 'Pod') return allow('ignored');
  const workload = readSubject(object, namespace);
  if ('response' in workload) return workload;

  if (operation === 'UPDATE') {
    const old = readSubject(oldObject, namespace);
    const { imagePullSecrets } = context.policy.injection;
    const patch = 'response' in old ? [] : toJsonPatch(object, restoreEdits(workload, old, imagePullSecrets));
    if (patch.length === 0) return allow('unchanged');
    return { response: patchResponse(object, patch), summary: { outcome: 'restored' } };
  }

  const { edits, plan } = analyse(workload, context);
  const patch = toJsonPatch(object, edits);
  const { hooks, skips } = plan;
  if (patch.length === 0) return { response: { allowed: true }, summary: { outcome: 'unchanged', skips } };
  const response = patchResponse(object, patch);
  const limits = hooks.map(({ container, hook, limit }) => `${container} ${hook} ${limit.seconds}s ${limit.onTimeout}`);
  response.auditAnnotations = { injected: truncate(limits.join(', '), MAX_ANNOTATION_LENGTH) };
  return { response, summary: { outcome: 'injected', hooks, skips } };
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
