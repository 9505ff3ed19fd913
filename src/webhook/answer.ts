// From the bytes of a review to the bytes of its answer, on whichever thread.
import { valueAt } from '../base/path.js';
import type { Context } from '../core/index.js';
import { traceOf } from '../runtime/error-trace.js';
import { type About, allow, type Decision, type Route, type Summary } from './decision.js';
import { mutate } from './mutate.js';
import { Refusal } from './refusal.js';
import { rememberingPods } from './repeats.js';
import { validate } from './validate.js';
import { type AdmissionRequest, readRequest, writeResponse } from './wire.js';

export type ContextSource = (namespace: string | undefined) => Context | Promise<Context>;

export interface Answer {
  status: number;
  /** JSON. */
  body: string;
  summary: Summary;
  about?: About;
}

interface Written {
  bodyFor: (uid: string) => string;
  summary: Summary;
}

const DECIDERS = {
  validate: rememberingPods((request, context) => written(validate(request, context))),
  mutate: rememberingPods((request, context) => written(mutate(request, context))),
};

function written({ response, summary }: Decision): Written {
  return { bodyFor: writeResponse(response), summary };
}

/** Never rejects. */
export async function answer(route: Route, body: Buffer, contextFor: ContextSource): Promise<Answer> {
  let request: AdmissionRequest;
  try {
    request = readRequest(body);
  } catch (error) {
    return failure(error);
  }
  const { uid, operation, namespace } = request;
  let decision: Written;
  try {
    const isOurs = (operation === 'CREATE' || operation === 'UPDATE') && !request.subResource;
    decision = isOurs ? DECIDERS[route](request, await contextFor(namespace), body) : written(allow('ignored'));
  } catch (error) {
    // A fault of ours is no reason to hold up someone's pod.
    decision = written({ response: { allowed: true }, summary: { outcome: 'error', fault: traceOf(error) } });
  }
  return { status: 200, body: decision.bodyFor(uid), summary: decision.summary, about: about(request) };
}

function about({ uid, operation, kind, namespace, name, object, dryRun }: AdmissionRequest): About {
  // A controller's pod has no name until the mutating webhooks are through with it.
  const known = name === undefined || name === '' ? valueAt(object, ['metadata', 'generateName']) : name;
  const shown = typeof known === 'string' ? known : undefined;
  return { uid, operation, kind: kind?.kind, namespace, name: shown, dryRun: dryRun ? true : undefined };
}

/** An HTTP error, for when there is no review to answer. The webhook's `failurePolicy` then decides. */
export function failure(error: unknown): Answer {
  if (!(error instanceof Refusal)) {
    const summary: Summary = { outcome: 'error', fault: traceOf(error) };
    return { status: 500, body: JSON.stringify({ error: 'internal error' }), summary };
  }
  const { status, message: cause } = error;
  return { status, body: JSON.stringify({ error: cause }), summary: { outcome: 'bad_request', cause } };
}
