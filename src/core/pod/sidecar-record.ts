// Reads the record that the sidecar leaves in its termination message. docs/reference/wrapper.md describes the format.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { HOOK_NAMES } from '../workload/settings.js';
import { recordedHookSchema, stoppedContainerSchema, type StoppedContainer } from '../workload/stop-report.js';

const MAX_RECORD_LENGTH = 1024;
const MAX_HOOK_SECONDS = 10 * 365 * 24 * 3600;

const hooksSchema = z
  .array(recordedHookSchema.extend({ seconds: z.number().min(0).max(MAX_HOOK_SECONDS) }))
  .max(HOOK_NAMES.length)
  .refine((hooks) => new Set(hooks.map(({ hook }) => hook)).size === hooks.length);

const recordSchema = z.object({
  version: z.literal(1),
  containers: z.array(
    stoppedContainerSchema.pick({ name: true, sigterm: true }).extend({ hooks: hooksSchema.default([]) }),
  ),
});

/** What the sidecar saw of one container. */
export type SidecarEntry = Pick<StoppedContainer, 'sigterm' | 'hooks'>;

/**
 * The record's entries by container. Any process in the pod can shape the record, so one that strays from the format is
 * ignored whole, and only numbers and our own words are taken from the rest.
 */
export function readSidecarRecord(message: string | undefined): ReadonlyMap<string, SidecarEntry> {
  if (message === undefined || message.length > MAX_RECORD_LENGTH) return new Map();
  const containers = recordSchema.safeParse(parseJson(message)).data?.containers ?? [];
  return new Map(containers.map(({ name, ...entry }) => [name, entry]));
}
