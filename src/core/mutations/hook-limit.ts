// The limit of one hook, or the reason why it gets none.
import { MAX_DURATION_SECONDS, parseDuration } from '../../base/duration.js';
import type { AnalysedHook } from '../hooks/pod.js';
import type { Context } from '../model/facts.js';
import type { PlannedHook } from '../model/injection.js';
import { ON_TIMEOUT_ANNOTATIONS, TIMEOUT_ANNOTATIONS } from '../model/keys.js';
import type { Policy } from '../model/policy.js';
import {
  parseTimeoutActions,
  parseTimeouts,
  settingFor,
  type HookName,
  type PerContainer,
  type Timeout,
  type TimeoutAction,
} from '../model/settings.js';
import type { Labels, Limit, Workload } from '../model/workload.js';
import { asCommand, callsWrapper } from '../model/wrapped-hook.js';
import { defaultPreStopLimit, longestGraceOf } from '../timeline/grace.js';
import { MEBIBYTE, parseQuantity } from './quantity.js';
import { sidecarIndex } from './sidecar-container.js';

export type HookSkip =
  | 'mesh-hook'
  | 'starts-first'
  | 'cannot-wrap'
  | 'node-request'
  | 'timeout-none'
  | 'bounded'
  | 'prestop-request'
  | 'low-memory'
  | 'short-grace'
  | 'own-limit';

export interface HookSettings {
  readonly timeouts: PerContainer<Timeout>;
  readonly actions: PerContainer<TimeoutAction>;
}

/** The wrapper and its supervisor count against the container's limit. */
const LEAST_MEMORY = 64 * MEBIBYTE;
/** What a postStart gets on top of the time that it declares, for the rest of its work. */
const HEADROOM_SECONDS = 60;

export function hookSettings(annotations: Labels, hook: HookName): HookSettings {
  return {
    timeouts: parseTimeouts(annotations[TIMEOUT_ANNOTATIONS[hook]]),
    actions: parseTimeoutActions(annotations[ON_TIMEOUT_ANNOTATIONS[hook]]),
  };
}

export function defaultPostStartLimit(neededSeconds: number, { injection }: Policy): number {
  const usual = Math.ceil(parseDuration(injection.postStartTimeout) ?? 0);
  return neededSeconds < usual ? usual : Math.ceil(neededSeconds) + HEADROOM_SECONDS;
}

/** What no annotation can overrule. */
function obstacle({ handler, container, meshOwned }: AnalysedHook, workload: Workload): HookSkip | undefined {
  if (meshOwned) return 'mesh-hook';
  if (container.role === 'sidecar' && Number(container.path.at(-1)) < sidecarIndex(workload)) return 'starts-first';
  if (callsWrapper(handler) || !asCommand(handler, container)) return 'cannot-wrap';
  if (handler.type !== 'httpGet') return undefined;
  if (handler.request['protocol']) return 'cannot-wrap';
  // From inside the pod these would be other requests than the kubelet's.
  return handler.request.host || workload.template.spec.hostNetwork ? 'node-request' : undefined;
}

/** The most time that the hook visibly needs or declares. */
function neededBy({ behaviour }: AnalysedHook, grace: number): number {
  return behaviour.bareNumbers.reduce((most, n) => (n <= grace ? Math.max(most, n) : most), behaviour.declaredSeconds);
}

function preStopSeconds(hook: AnalysedHook, grace: number): number | HookSkip {
  const usual = defaultPreStopLimit(grace);
  if (usual === undefined) return 'short-grace';
  return neededBy(hook, grace) < usual ? usual : 'own-limit';
}

function defaultSeconds(hook: AnalysedHook, workload: Workload, { policy }: Context): number | HookSkip {
  const { name, handler, container, behaviour } = hook;
  if (behaviour.untilOutputCloses.greatest < Infinity) return 'bounded';
  if (name === 'preStop' && handler.type === 'httpGet') return 'prestop-request';
  const memory = parseQuantity(
    'memory',
    container.spec.resources?.limits?.memory ?? workload.template.spec.resources?.limits?.memory,
  );
  if (memory && memory < LEAST_MEMORY) return 'low-memory';

  const grace = longestGraceOf(workload, container);
  return name === 'postStart' ? defaultPostStartLimit(neededBy(hook, grace), policy) : preStopSeconds(hook, grace);
}

/** A failed postStart stops the app. Only where it is started again does that do no harm. */
function defaultAction({ name, container }: AnalysedHook, { template }: Workload): TimeoutAction {
  const restartPolicy = container.spec.restartPolicy ?? template.spec.restartPolicy ?? 'Always';
  return name === 'postStart' && restartPolicy === 'Always' ? 'kill' : 'detach';
}

/** A wrapped hook keeps its limit, unless an annotation asks for another or a shorter grace has left it no effect. */
function keptLimit(hook: AnalysedHook, { seconds }: Limit, workload: Workload): number {
  const grace = longestGraceOf(workload, hook.container);
  if (hook.name === 'postStart' || seconds < grace) return seconds;
  const shorter = preStopSeconds(hook, grace);
  return typeof shorter === 'number' ? shorter : seconds;
}

export function chooseLimit(
  hook: AnalysedHook,
  settings: HookSettings,
  workload: Workload,
  context: Context,
): Pick<PlannedHook, 'limit' | 'annotated'> | HookSkip {
  const { wrapping, container } = hook;
  // A wrapper that the image brings is not ours to change.
  if (wrapping?.injected === false) return { limit: wrapping.limit, annotated: true };
  const timeout = settingFor(settings.timeouts, container.name);
  const onTimeout =
    settingFor(settings.actions, container.name) ?? wrapping?.limit.onTimeout ?? defaultAction(hook, workload);
  const annotated = typeof timeout === 'number';
  if (wrapping)
    return {
      limit: { seconds: annotated ? timeout : keptLimit(hook, wrapping.limit, workload), onTimeout },
      annotated,
    };

  const skip = obstacle(hook, workload);
  if (skip) return skip;
  if (timeout === 'none') return 'timeout-none';
  const seconds = timeout ?? defaultSeconds(hook, workload, context);
  return typeof seconds === 'string'
    ? seconds
    : { limit: { seconds: Math.min(seconds, MAX_DURATION_SECONDS), onTimeout }, annotated };
}
