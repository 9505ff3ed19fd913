// The timeout of one hook, or the reason why it gets none.
import { MAX_DURATION_SECONDS, parseDuration } from '../../base/duration.js';
import type { AnalysedHook } from '../container/pod.js';
import { ON_TIMEOUT_ANNOTATIONS, TIMEOUT_ANNOTATIONS } from '../workload/keys.js';
import type { Policy } from '../workload/policy.js';
import { parseTimeoutActions, parseTimeouts, settingFor } from '../workload/settings.js';
import type { HookName, PerContainer, Timeout, TimeoutAction } from '../workload/settings.js';
import type { Container, Labels, Workload } from '../workload/workload.js';
import { asCommand, callsWrapper } from '../workload/wrapped-hook.js';
import { longestGraceOf } from '../timeline/grace.js';
import { unwrappedDuration } from '../timeline/timeline.js';
import { injectLabelOf, wasInjectedEarlier } from './eligibility.js';
import type { MutationInput } from './mutation.js';
import type { TimeoutReason, PlannedHook, SkipReason } from './plan.js';
import { MEBIBYTE, parseQuantity } from '../workload/quantity.js';
import { sidecarIndex } from './sidecar-container.js';
import { isListed } from './sidecar-settings.js';

/** What a pod's annotations say of all its postStart hooks, or of all its preStop hooks. */
export interface HookSettings {
  readonly timeouts: PerContainer<Timeout>;
  readonly actions: PerContainer<TimeoutAction>;
}

type Timing = readonly [seconds: number, reason: TimeoutReason];

/** The wrapper and its supervisor count against the container's memory limit. */
const LEAST_MEMORY = 64 * MEBIBYTE;
/** What a postStart gets on top of the time that it declares, for the rest of its work. */
const HEADROOM_SECONDS = 60;
/** A shorter grace period was chosen to make the pod go quickly, and a reserve would be a large part of it. */
const SHORTEST_GRACE_WITH_A_TIMEOUT = 20;

export function hookSettings(annotations: Labels, hook: HookName): HookSettings {
  return {
    timeouts: parseTimeouts(annotations[TIMEOUT_ANNOTATIONS[hook]]),
    actions: parseTimeoutActions(annotations[ON_TIMEOUT_ANNOTATIONS[hook]]),
  };
}

export function defaultPostStartTimeout(neededSeconds: number, { injection }: Policy): number {
  const usual = Math.ceil(parseDuration(injection.postStartTimeout) ?? 0);
  return neededSeconds > 0 ? Math.max(usual, Math.ceil(neededSeconds) + HEADROOM_SECONDS) : usual;
}

export function hasLowMemory({ spec }: Container, { template }: Workload): boolean {
  const memory = parseQuantity('memory', spec.resources?.limits?.memory ?? template.spec.resources?.limits?.memory);
  return Boolean(memory && memory < LEAST_MEMORY);
}

/** A reason not to wrap the hook that no annotation can overrule. */
function obstacle({ handler, container, meshOwned }: AnalysedHook, workload: Workload): SkipReason | undefined {
  if (meshOwned) return 'mesh-hook';
  if (container.role === 'sidecar' && Number(container.path.at(-1)) < sidecarIndex(workload)) return 'starts-first';
  if (callsWrapper(handler) || !asCommand(handler, container)) return 'cannot-wrap';
  if (handler.type !== 'httpGet') return undefined;
  // Where the API server knows the field, it fills in HTTP1, which is what the wrapper speaks.
  if ((handler.request['protocol'] ?? 'HTTP1') !== 'HTTP1') return 'cannot-wrap';
  // From inside the pod these would be other requests than the kubelet's.
  return handler.request.host || workload.template.spec.hostNetwork ? 'node-request' : undefined;
}

/** The most time that the hook visibly needs or declares. */
function neededBy({ behaviour }: AnalysedHook, grace: number): number {
  return behaviour.bareNumbers.reduce((most, n) => (n <= grace ? Math.max(most, n) : most), behaviour.declaredSeconds);
}

function usualTiming(hook: AnalysedHook, { workload, context: { policy } }: MutationInput): Timing | SkipReason {
  const grace = longestGraceOf(workload, hook.container);
  const needed = neededBy(hook, grace);
  if (hook.name === 'postStart') {
    const seconds = defaultPostStartTimeout(needed, policy);
    return [seconds, seconds > defaultPostStartTimeout(0, policy) ? 'visible-time' : 'default'];
  }
  if (grace < SHORTEST_GRACE_WITH_A_TIMEOUT) return 'short-grace';
  return needed < grace ? [grace, 'whole-grace'] : 'own-limit';
}

function defaultTiming(hook: AnalysedHook, input: MutationInput): Timing | SkipReason {
  const { workload, context } = input;
  const isObserved = injectLabelOf(workload, context) === 'observe';
  const isBounded = isObserved ? hook.handler.type === 'sleep' : unwrappedDuration(hook, context).greatest < Infinity;
  if (isBounded) return 'bounded';
  if (hook.name === 'preStop' && hook.handler.type === 'httpGet') return 'prestop-request';
  if (hasLowMemory(hook.container, workload)) return 'low-memory';
  if (isObserved) return [Infinity, 'observe'];
  const timing = usualTiming(hook, input);
  // The grace period of such a pod may hold a reserve already, and must not get a second one.
  return timing[1] === 'whole-grace' && wasInjectedEarlier(workload) ? 'injected-earlier' : timing;
}

/** A wrapped hook keeps its timeout, but a default one of a preStop follows the grace period if that is changed. */
function keptTiming({ name, container }: AnalysedHook, seconds: number, { workload }: MutationInput): Timing {
  const isDefault = name === 'preStop' && seconds < Infinity && Boolean(workload.graceRecord?.reserve);
  return isDefault ? [Math.max(longestGraceOf(workload, container), 1), 'whole-grace'] : [seconds, 'kept'];
}

/** A failed postStart stops the app. Only where the app is then started again does that do no harm. */
function defaultAction({ name, container }: AnalysedHook, { template }: Workload): TimeoutAction {
  const restartPolicy = container.spec.restartPolicy ?? template.spec.restartPolicy ?? 'Always';
  return name === 'postStart' && restartPolicy === 'Always' ? 'kill' : 'detach';
}

function timingOf(hook: AnalysedHook, timeout: Timeout | undefined, input: MutationInput): Timing | SkipReason {
  const skip = hook.wrapping ? undefined : obstacle(hook, input.workload);
  if (skip) return skip;
  if (typeof timeout === 'number') return [timeout, 'annotation'];
  if (hook.wrapping) return keptTiming(hook, hook.wrapping.limit.seconds, input);
  return timeout === 'none' ? 'timeout-none' : defaultTiming(hook, input);
}

/** A default timeout is a guess. If it stayed the same, a hook that needs more would restart its container for ever. */
function doubles({ container, hook, limit, reason }: PlannedHook, { workload, context }: MutationInput): boolean {
  if (hook !== 'postStart' || limit.onTimeout !== 'kill') return false;
  if (reason !== 'kept') return reason === 'default' || reason === 'visible-time';
  // Only the sidecar records which timeouts are defaults. In a copy that has lost it, the value has to tell.
  if (workload.injectedIndex === undefined) return limit.seconds === defaultPostStartTimeout(0, context.policy);
  return isListed('doubles', container, workload);
}

export function chooseTimeout(
  hook: AnalysedHook,
  settings: HookSettings,
  input: MutationInput,
): PlannedHook | SkipReason {
  const { name, wrapping } = hook;
  const container = hook.container.name;
  // A wrapper that the image brings is not ours to change.
  if (wrapping?.injected === false)
    return { container, hook: name, limit: wrapping.limit, annotated: true, reason: 'kept' };
  const timing = timingOf(hook, settingFor(settings.timeouts, container), input);
  if (typeof timing === 'string') return timing;
  const [wanted, reason] = timing;
  const seconds = wanted === Infinity ? wanted : Math.min(wanted, MAX_DURATION_SECONDS);
  const onTimeout =
    settingFor(settings.actions, container) ?? wrapping?.limit.onTimeout ?? defaultAction(hook, input.workload);
  const planned = { container, hook: name, limit: { seconds, onTimeout }, annotated: reason === 'annotation', reason };
  return doubles(planned, input) ? { ...planned, doubles: true } : planned;
}
