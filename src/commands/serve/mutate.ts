// POST /mutate: turns the engine's edits into a JSON Patch.
import jsonPatch, { type Operation } from 'fast-json-patch';
import { truncate } from '../../base/text.js';
import {
  analyse,
  type Change,
  type Context,
  type Plan,
  remove,
  restoreEdits,
  set,
  SKIP_REASONS,
  SKIPPED_ANNOTATION,
  toJsonPatch,
} from '../../core/index.js';
import { type AdmissionResponse, MAX_ANNOTATION_LENGTH } from './admission-review.js';
import { allow, type Decision } from './decision.js';

const SKIPPED_PATH = ['metadata', 'annotations', SKIPPED_ANNOTATION];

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
  // Another webhook can make room between two calls of this one, as by adding a container that changes the QoS class.
  const wasSkipped = edits.length > 0 && SKIPPED_ANNOTATION in workload.metadata.annotations;
  const patch = toJsonPatch(object, wasSkipped ? [...edits, remove(SKIPPED_PATH)] : edits);
  const { hooks, skips } = plan;
  if (skips.some(({ reason }) => reason === 'no-room'))
    return { response: sayNoRoom(object), summary: { outcome: 'unchanged', skips } };
  if (patch.length === 0) return { response: { allowed: true }, summary: { outcome: 'unchanged', skips } };
  const response = patchResponse(object, patch);
  response.auditAnnotations = { injected: truncate(listForAudit(plan), MAX_ANNOTATION_LENGTH) };
  return { response, summary: { outcome: 'injected', hooks, skips } };
}

/** A controller drops the warnings on the pods that it makes, so the pod carries the reason too. */
function sayNoRoom(pod: unknown): AdmissionResponse {
  const reason = `no-room: ${SKIP_REASONS['no-room']}`;
  const patch = toJsonPatch(pod, [set(SKIPPED_PATH, reason)]);
  return { ...patchResponse(pod, patch), warnings: [`Gracekeeper did not inject this pod (${reason}).`] };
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
