// Injection raises a pod's grace period, and says by how much in an annotation. Running pods carry this format.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { GRACE_RECORD_ANNOTATION } from './keys.js';
import type { Labels } from './workload.js';

const seconds = z.number().min(0).refine(Number.isInteger);
const graceRecordSchema = z.object({ original: seconds, reserve: seconds, delay: seconds });

/**
 * The grace period that a pod's author wrote, and the seconds that injection added to it. Anyone can write an
 * annotation, so the policy's cap on grace is never checked against this record.
 */
export type GraceRecord = Readonly<z.infer<typeof graceRecordSchema>>;

export function readGraceRecord(annotations: Labels): GraceRecord | undefined {
  const text = annotations[GRACE_RECORD_ANNOTATION];
  return text === undefined ? undefined : graceRecordSchema.safeParse(parseJson(text)).data;
}

export function writeGraceRecord({ original, reserve, delay }: GraceRecord): string {
  return JSON.stringify({ original, reserve, delay });
}
