// What the rest of the program may use of the core. The linter keeps it from importing any other file here.
export {
  analyse,
  explain,
  followImages,
  parsePolicy,
  review,
  wouldBeRefused,
  type Analysis,
  type Explanation,
} from './engine.js';
export { fix } from './fix.js';
export { ReviewBudget } from './container/budget.js';
export type { Span } from './shell/span.js';
export { ignoreAnnotationsSchema, ignoresOf, readIgnores, type Ignore } from './workload/ignore.js';
export type { Image, ImageConfig, ImageEntry, ImageFile, ImageLookup } from './workload/image.js';
export { MAX_MESSAGE_LENGTH, MAX_SCRIPT_LENGTH } from './workload/input-limits.js';
export {
  IGNORE_ANNOTATION,
  INJECT_LABEL,
  INJECTED_NAME,
  KEY_PREFIX,
  MIRROR_POD_ANNOTATION,
  REHEARSAL_ANNOTATION,
  SERVICE_ACCOUNT_PATH,
  SKIPPED_ANNOTATION,
  WRAPPER_IMAGE_PATH,
} from './workload/keys.js';
export { parseKubernetesVersion, type KubernetesVersion } from './workload/kubernetes-version.js';
export {
  defaultPolicy,
  PROVIDERS,
  SEVERITIES,
  withoutWatcher,
  type Mode,
  type Policy,
  type Provider,
  type Severity,
} from './workload/policy.js';
export { readWithoutContainers, readWorkload, type Problem, type ReadResult } from './workload/read.js';
export {
  limitRangeSchema,
  resourceQuotaSchema,
  type LimitRange,
  type ResourceQuota,
} from './workload/namespace-limits.js';
export { HOOK_NAMES, splitList, type HookName } from './workload/settings.js';
export {
  applyEdits,
  editsUnder,
  insert,
  move,
  remove,
  set,
  toJsonPatch,
  type Edit,
  type Operation,
} from './workload/edit.js';
export {
  configNames,
  readConfigData,
  type ConfigData,
  type ConfigKind,
  type ConfigLookup,
} from './workload/config-data.js';
export { budgetSelects, disruptionBudgetSchema, replicasOf, selectingBudgets } from './workload/disruption-budgets.js';
export type { DisruptionBudget, Replicas, SelectingBudget } from './workload/disruption-budgets.js';
export type { Revisions } from './workload/revisions.js';
export { readRouter, ROUTER_KINDS, type Router } from './workload/routers.js';
export { readService, selects, toSelectingService, type SelectingService, type Service } from './workload/services.js';
export type { Context, FactKey, Facts, WatcherEndpoint } from './workload/facts.js';
export { WORKLOAD_KINDS, workloadKindOf, type WorkloadKind } from './workload/kinds.js';
export {
  isMirrorPod,
  specPath,
  type Container,
  type Handler,
  type Labels,
  type Limit,
  type Workload,
} from './workload/workload.js';
export { wantsInjection } from './injection/eligibility.js';
export { longestTimeout, reserveOf } from './workload/injection.js';
export { restoreEdits } from './injection/index.js';
export {
  BLOCK_REASONS,
  describeDelaySkip,
  TIMEOUT_REASONS,
  SKIP_REASONS,
  type Plan,
  type PlannedHook,
  type Skip,
  type SkipReason,
} from './injection/plan.js';
export { isExemptNamespace } from './policy/exempt-namespaces.js';
export { isPastGraceLimit, onlyGraceLimit } from './policy/grace-limit.js';
export { isDeniedIn, modeOf } from './policy/mode.js';
export { applyOverrides, type Ignored } from './policy/overrides.js';
export {
  excuseForErrors,
  withHistory,
  type Change,
  type HistoryOutcome,
  type Review,
  type Verdict,
} from './policy/verdict.js';
export { refuseRetiredWrapper } from './policy/read.js';
export { wayOut } from './policy/way-out.js';
export { oneLine, type Finding } from './findings/finding.js';
export { sitesOf } from './findings/shared-causes.js';
export type { StoppedProcess } from './findings/stopped-processes.js';
export { manual, type Remedy } from './findings/remedy.js';
export { rules } from './rules/index.js';
export type { RuleDoc } from './findings/rule.js';
export { END_AT_DELETE_SECONDS, longestWaitOfDelete } from './timeline/delete-wait.js';
export { type HookRun, type Start, type Stop, type Timeline } from './timeline/timeline.js';
export { DRAIN_COSTS } from './drain/costs.js';
export type { Drain, DrainedPod, Effect, Resident } from './drain/drain.js';
export { forecastDrain, type Forecast, type NodeForecast, type Outcome, type PodForecast } from './drain/forecast.js';
export {
  podSchedulingSchema,
  schedulableNodeSchema,
  volumeNodesSchema,
  type SchedulableNode,
} from './drain/scheduling.js';
export * from './diagnose.js';
export * from './pod/index.js';
export * from './rehearsal/index.js';
