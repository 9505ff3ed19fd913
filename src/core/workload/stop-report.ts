// How a workload's pods stopped, as the watcher stores it. Clusters hold this format, and the chart's definition of
// StopReport repeats it. A new fact goes in an added field: an earlier version could not read a new value of an enum.
import * as z from 'zod';
import { HOOK_NAMES } from './settings.js';

export const MAX_STOPS_IN_REPORT = 20;
/** Of a pod with more containers, a stop keeps those that ended worst. A report thus stays under 200 KiB. */
export const MAX_CONTAINERS_IN_STOP = 16;

export const STOP_CAUSES = ['deleted', 'evicted', 'deadline'] as const;
/** The ways in which a container can end, the worst first. */
export const STOP_OUTCOMES = ['killed', 'out-of-memory', 'failed', 'unknown', 'clean'] as const;
export const HOOK_OUTCOMES = ['succeeded', 'failed', 'timed-out', 'released', 'running', 'interrupted'] as const;

const objectName = z.string().max(253);
const containerName = z.string().max(63);
const seconds = z.number().min(0);

export const recordedHookSchema = z.object({
  hook: z.enum(HOOK_NAMES),
  seconds,
  outcome: z.enum(HOOK_OUTCOMES),
  /** How often the default timeout has killed this postStart in its pod. Each kill doubles that timeout. */
  kills: z.int().min(0).max(1e6).optional(),
});

export const stoppedContainerSchema = z.object({
  name: containerName,
  /** A digest of the container's hooks as their author wrote them, and of its command and arguments. */
  digest: z.string().max(16),
  /** A digest of only the command and arguments, where it differs from `digest`. */
  commandDigest: z.string().max(16).optional(),
  /** The least time for which its preStop visibly kept the stop signal back, if it did. */
  signalAfter: seconds.optional(),
  /** The time from the beginning of the stop until the container ended, which includes its preStop. */
  seconds: seconds.nullable(),
  exitCode: z.number().nullable(),
  outcome: z.enum(STOP_OUTCOMES),
  /** Whether the kubelet or the sidecar saw its preStop fail, other than by ending with the app. */
  preStopFailed: z.boolean().optional(),
  /** What the sidecar saw of PID 1. `handled` proves nothing, since Node catches the signal even if the app has no handler. */
  sigterm: z.enum(['handled', 'unhandled']).optional(),
  /** The hooks in the sidecar's record. A pod that was not injected has none. */
  hooks: z.array(recordedHookSchema).max(HOOK_NAMES.length),
});

export const recordedStopSchema = z.object({
  pod: objectName,
  uid: z.string().max(64),
  began: z.iso.datetime(),
  cause: z.enum(STOP_CAUSES),
  /** The grace period that the pod was really given. It is null where the cluster does not say. */
  graceSeconds: seconds.nullable(),
  /** The grace period that the pod's author wrote, without what injection added. */
  originalGraceSeconds: seconds,
  /** Whether the pod was not promised all of its grace period. A kill then says nothing about the workload. */
  shortened: z.boolean(),
  /** The container that the pod waited for. It is null if the time of any container is unknown. */
  heldBy: containerName.nullable(),
  containers: z.array(stoppedContainerSchema).max(MAX_CONTAINERS_IN_STOP),
  /** The containers that had nothing to stop, because they had ended earlier or had yet to start. */
  notRunning: z.array(containerName).max(MAX_CONTAINERS_IN_STOP).optional(),
});

/** The fields of a StopReport besides `apiVersion`, `kind` and `metadata`. */
export const stopReportSchema = z.object({
  workload: z.object({ apiVersion: objectName, kind: objectName, name: objectName }),
  /** The columns of `kubectl get stopreports`. They are worked out from `stops`, and no program should read them. */
  summary: z
    .object({
      grace: z.string(),
      slowest: z.string(),
      stops: z.number(),
      killed: z.number(),
      recent: z.string(),
      lastStop: z.string(),
    })
    .partial()
    .optional(),
  /** The most recent stops, the oldest first. */
  stops: z.array(recordedStopSchema).max(MAX_STOPS_IN_REPORT),
});

/** How a container ended. `killed` means by SIGKILL, at the end of the grace period that its pod was given. */
export type StopOutcome = (typeof STOP_OUTCOMES)[number];
/** One run of a hook, as the sidecar recorded it. */
export type RecordedHook = z.infer<typeof recordedHookSchema>;
/** How one of the user's containers stopped. The injected sidecar is never among them. */
export type StoppedContainer = z.infer<typeof stoppedContainerSchema>;
/** How one pod really stopped. */
export type RecordedStop = z.infer<typeof recordedStopSchema>;
/** The recent stops of one workload's pods. */
export type StopReport = z.infer<typeof stopReportSchema>;
