// The engine's entry for the live rules.
export { FAILURE_EVENTS, hookFailed, publishedFailure } from './rules/live/hook-failed.js';
export { liveRules } from './rules/live/index.js';
export { REPORTING_SECONDS } from './rules/live/running-past-deadline.js';
export {
  digestOf,
  NOT_IN_TEMPLATE,
  type HookFailure,
  type LiveContainer,
  type LiveNode,
  type LivePod,
  type Outline,
  type PodEvent,
} from './rules/live/state.js';
export { OVERDUE_SECONDS } from './rules/live/stuck-terminating.js';
