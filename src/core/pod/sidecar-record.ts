// Reads the record that the sidecar leaves in its termination message, and its status. docs/reference/wrapper.md has both.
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

/** Reads what `gracekeeper-hook status --json` prints. Its texts come from the pod, and may be anything. */
export const sidecarStatusSchema = z.object({
  version: z.literal(1),
  hooks: z.array(
    recordedHookSchema.extend({
      container: z.string().max(63),
      exitCode: z.int().optional(),
      /** The run is the last one that failed before its container restarted. */
      earlier: z.boolean().optional(),
      processes: z.array(z.object({ pid: z.int(), command: z.string() })).nullish(),
      output: z.array(z.string()).nullish(),
    }),
  ),
  watcherError: z.string().optional(),
});

/** A run of a hook, as it was seen from inside its pod. */
export type HookRunSeen = z.infer<typeof sidecarStatusSchema>['hooks'][number] & {
  /** The process groups to kill in order to end a hook that is not wrapped. */
  readonly groups?: readonly number[];
};
