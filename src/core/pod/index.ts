// A running pod: its status, its events and its node, and how it really stopped.
export { HOOK_OUTCOMES, STOP_CAUSES } from '../workload/stop-report.js';
export { recordedStopSchema, stopReportSchema } from '../workload/stop-report.js';
export type { RecordedHook, RecordedStop, StoppedContainer, StopReport } from '../workload/stop-report.js';
export { TIMEOUT_ANNOTATIONS } from '../workload/keys.js';
export { stopsThatCount } from './counting.js';
export { containerDigest, digestOf, hookDigests, NOT_IN_TEMPLATE, type HookDigests } from './digests.js';
export {
  FAILURE_REASONS,
  failureIn,
  isReported,
  type FailedHook,
  nodeSchema,
  podEventSchema,
  type NodeState,
  type PodEvent,
} from './evidence.js';
export {
  hasHookFailed,
  isLate,
  secondsOfStop,
  shareOfGrace,
  STOP_VERDICTS,
  verdictOf,
  verdictOfStop,
  type StopVerdict,
} from './outcome.js';
export { mergeStops, pictureOfStops, readableStops, stopReportName, stopReportOf } from './report.js';
export { isFinalPhase, isStopping, stopBeginsAt, jobDeadlineSchema, podStateSchema, timeSchema } from './state.js';
export type { ActiveDeadline, ContainerState, PodState } from './state.js';
export { sidecarStatusSchema, type HookRunSeen } from './sidecar-record.js';
export { StoppingPod } from './stopping-pod.js';
