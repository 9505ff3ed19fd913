// How pods really stopped: what is recorded, how it is worked out from a pod's status, and which stops count.
export { HOOK_OUTCOMES, MAX_STOPS_IN_REPORT, STOP_CAUSES, STOP_OUTCOMES } from '../workload/stop-report.js';
export { recordedStopSchema, stopReportSchema } from '../workload/stop-report.js';
export type { RecordedHook, RecordedStop, StopOutcome, StoppedContainer, StopReport } from '../workload/stop-report.js';
export { stopsThatCount } from './counting.js';
export { containerDigest } from './digest.js';
export { hasHookFailed, outcomeOfStop, secondsOfStop } from './outcome.js';
export { isEvictionReason, isFinalPhase } from './pod-status.js';
export { mergeStops, pictureOfStops, stopReportName, stopReportOf } from './report.js';
export { StoppingPod } from './stopping-pod.js';
