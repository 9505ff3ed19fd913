import type { Finding, Plan } from '../core/index.js';
import type { ErrorTrace } from '../runtime/error-trace.js';
import type { AdmissionResponse } from './wire.js';

export const OUTCOMES = {
  validate: ['allowed', 'warned', 'denied', 'ignored', 'unreadable', 'error', 'bad_request'],
  mutate: ['injected', 'restored', 'unchanged', 'ignored', 'unreadable', 'error', 'bad_request'],
} as const;

export type Route = keyof typeof OUTCOMES;
export type Outcome = (typeof OUTCOMES)[Route][number];

/** With a Summary, all that logs and metrics get to see. Neither can hold a hook's text or an env value. */
export interface About {
  uid: string;
  operation: string;
  kind: string | undefined;
  namespace: string | undefined;
  name: string | undefined;
  dryRun: true | undefined;
}

export interface Summary {
  outcome: Outcome;
  mode?: string;
  findings?: Pick<Finding, 'rule' | 'severity' | 'container'>[];
  hooks?: Plan['hooks'];
  skips?: Plan['skips'];
  /** Why the request was refused, or the object could not be read. */
  cause?: string;
  fault?: ErrorTrace;
}

export interface Decision {
  response: AdmissionResponse;
  summary: Summary;
}

export function allow(outcome: Outcome): Decision {
  return { response: { allowed: true }, summary: { outcome } };
}
