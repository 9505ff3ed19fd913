// What the webhook decides on a review, and what logs and metrics learn of it.
import type { Finding, HistoryOutcome, Plan } from '../../core/index.js';
import type { ErrorTrace } from '../../daemon/error-trace.js';
import type { AdmissionResponse } from './admission-review.js';

export const OUTCOMES = {
  validate: ['allowed', 'warned', 'denied', 'ignored', 'unreadable', 'error', 'bad_request'],
  mutate: ['injected', 'restored', 'unchanged', 'ignored', 'unreadable', 'error', 'bad_request'],
} as const;

export const GIVE_UP_REASONS = ['budget', 'timeout', 'no-room', 'too-large', 'unreadable', 'error'] as const;

/** Why a review was not done, or with `budget` why some of its scripts were not read. */
export type GiveUpReason = (typeof GIVE_UP_REASONS)[number];
/** One of the two admission routes. */
export type Route = keyof typeof OUTCOMES;
/** How a review ended. It is the `outcome` label of logs and metrics. */
export type ReviewOutcome = (typeof OUTCOMES)[Route][number];

/** Which request a log line is about. */
export interface RequestIdentity {
  uid: string;
  operation: string;
  kind: string | undefined;
  namespace: string | undefined;
  name: string | undefined;
  dryRun: true | undefined;
}

/** What logs and metrics may know of a finding. */
export type FindingSummary = Pick<Finding, 'rule' | 'severity' | 'container'>;

/** What logs and metrics may know of a decision. It has no field that could hold a hook's text or an env value. */
export interface ReviewSummary {
  outcome: ReviewOutcome;
  mode?: string;
  findings?: FindingSummary[];
  /** The findings that an `ignore` annotation hid. */
  ignored?: FindingSummary[];
  /** What the revision history said, if it was looked up. */
  history?: Exclude<HistoryOutcome, 'wanted'>;
  hooks?: Plan['hooks'];
  skips?: Plan['skips'];
  /** Why the request was bad, or why the object or its history could not be read. */
  cause?: string | undefined;
  gaveUp?: GiveUpReason | undefined;
  /** Where our own code threw. */
  trace?: ErrorTrace | undefined;
}

/** The response to a review, and its summary. */
export interface Decision {
  response: AdmissionResponse;
  summary: ReviewSummary;
}

export function allow(outcome: ReviewOutcome): Decision {
  return { response: { allowed: true }, summary: { outcome } };
}
