// The annotations by which a workload's owner accepts a finding: which rules, why, and until when.
import * as z from 'zod';
import { truncate } from '../../base/text.js';
import { MAX_MESSAGE_LENGTH } from './input-limits.js';
import { IGNORE_ANNOTATION, IGNORE_REASON_ANNOTATION, IGNORE_UNTIL_ANNOTATION } from './keys.js';
import { splitList } from './settings.js';
import type { Metadata } from './workload.js';

/** One rule that an `ignore` annotation names, with the reason and the end date that are written beside it. */
export interface Ignore {
  readonly rule: string;
  readonly reason: string | undefined;
  /** The end date as it was written, which may be no date. */
  readonly until: string | undefined;
}

const DAY_SECONDS = 86_400;
const dateSchema = z.iso.date();
const timeSchema = z.iso.datetime({ offset: true });

/** The annotations that `readIgnores` reads, for callers that keep no other annotations. */
export const ignoreAnnotationsSchema = z.object({
  [IGNORE_ANNOTATION]: z.string().optional(),
  [IGNORE_REASON_ANNOTATION]: z.string().optional(),
  [IGNORE_UNTIL_ANNOTATION]: z.string().optional(),
});

export function readIgnores(annotations: Readonly<Record<string, string | undefined>> = {}): Ignore[] {
  const [reason, until] = [IGNORE_REASON_ANNOTATION, IGNORE_UNTIL_ANNOTATION].map((key) => {
    const text = annotations[key];
    return text && truncate(text.trim().replace(/\s+/g, ' '), MAX_MESSAGE_LENGTH);
  });
  return [...new Set(splitList(annotations[IGNORE_ANNOTATION]))].map((rule) => ({
    rule,
    reason: reason === '' ? undefined : reason,
    until,
  }));
}

/** What the annotations of a workload and of its pod template ignore. */
export function ignoresOf(workload: { metadata: Metadata; template: { metadata: Metadata } }): Ignore[] {
  return [workload.metadata, workload.template.metadata].flatMap(({ annotations }) => readIgnores(annotations));
}

/**
 * The end of a date in UTC, in seconds since the epoch, or undefined for text that is no date. A timestamp is read too,
 * since some tools turn a date without quotes into one.
 */
export function endOf(until: string): number | undefined {
  if (dateSchema.safeParse(until).success) return Date.parse(until) / 1000 + DAY_SECONDS;
  return timeSchema.safeParse(until).success ? Date.parse(until) / 1000 : undefined;
}

/** An ignore whose end date is not understood is not in force, since a typing error would otherwise make it last for ever. */
export function isInForce({ until }: Ignore, now = -Infinity): boolean {
  return until === undefined || now < (endOf(until) ?? -Infinity);
}
