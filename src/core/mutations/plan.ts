import type { HookName } from '../model/settings.js';
import type { AnalysedHook, AnalysedPod } from '../hooks/pod.js';
import type { Context } from '../model/facts.js';
import type { Workload } from '../model/workload.js';
import { podSkip, type PodSkip } from './eligibility.js';
import { chooseLimit, hookSettings, type Choice, type HookSkip } from './limits.js';
import { lacksAny, sidecarResources, type Resources } from './resources.js';
import { presentSidecar } from './sidecar.js';

export type SkipReason = PodSkip | HookSkip | 'no-room';

/** Each completes "It is not wrapped because". */
export const SKIP_REASONS: Readonly<Record<SkipReason, string>> = {
  disabled: 'the pod is labelled gracekeeper.dev/inject: disabled',
  windows: 'the pod runs on Windows',
  architecture: 'the wrapper is built only for amd64 and arm64',
  'mirror-pod': 'the kubelet runs a static pod from its own file',
  'node-critical': 'a node-critical pod must not depend on another image',
  'name-taken': 'the pod has its own use for the name gracekeeper or the path /.gracekeeper',
  'no-room': 'a LimitRange or the pod-level resources leave no room for the sidecar',
  'mesh-hook': 'a service mesh owns the hook',
  'starts-first': 'its container starts before the sidecar',
  'cannot-wrap': 'the wrapper cannot run this handler',
  'node-request': 'with host or hostNetwork the request has to come from the kubelet',
  'timeout-none': 'its timeout annotation is none',
  bounded: 'it visibly ends by itself',
  'prestop-request': 'an httpGet preStop is wrapped only on annotation',
  'low-memory': 'the memory limit is under 64Mi',
  'short-grace': 'grace is under 20s',
  'own-limit': 'it declares as much time as the default limit would give',
};

export interface PlannedHook extends Choice {
  readonly container: string;
  readonly hook: HookName;
}

export interface Skip {
  readonly reason: SkipReason;
  /** Absent where the whole pod is skipped. */
  readonly container?: string;
  readonly hook?: HookName;
}

/** What injection does to a pod, whether or not anything asks for it. */
export interface Plan {
  /** The hooks that are wrapped afterwards, including those that already are. */
  readonly hooks: readonly PlannedHook[];
  readonly skips: readonly Skip[];
  /** Of the sidecar, if one has to be added, or the one that is there lacks some. */
  readonly resources?: Resources;
}

export function entryFor<Entry extends Skip | PlannedHook>(
  entries: readonly Entry[],
  hook: AnalysedHook,
): Entry | undefined {
  return entries.find((entry) => !entry.hook || (entry.hook === hook.name && entry.container === hook.container.name));
}

export function planInjection(workload: Workload, pod: AnalysedPod, context: Context): Plan {
  if (pod.hooks.length === 0) return { hooks: [], skips: [] };
  const skipped = podSkip(workload);
  if (skipped) return { hooks: [], skips: [{ reason: skipped }] };

  const { annotations } = workload.template.metadata;
  const settings = { postStart: hookSettings(annotations, 'postStart'), preStop: hookSettings(annotations, 'preStop') };
  const hooks: PlannedHook[] = [];
  const skips: Skip[] = [];
  let needsSidecar = false;
  for (const hook of pod.hooks) {
    const choice = chooseLimit(hook, settings[hook.name], workload, context);
    const container = hook.container.name;
    if (typeof choice === 'string') {
      skips.push({ container, hook: hook.name, reason: choice });
    } else {
      hooks.push({ container, hook: hook.name, limit: choice.limit, annotated: choice.annotated });
      needsSidecar ||= hook.wrapping?.injected ?? true;
    }
  }
  return needsSidecar ? withSidecar({ hooks, skips }, workload, context) : { hooks, skips };
}

function withSidecar(plan: Plan, workload: Workload, { limitRanges }: Context): Plan {
  const resources = sidecarResources(workload, limitRanges ?? []);
  const present = presentSidecar(workload);
  if (!present) return resources ? { ...plan, resources } : { hooks: [], skips: [{ reason: 'no-room' }] };
  // A later webhook may have given the other containers resources since.
  return resources && lacksAny(present.resources, resources) ? { ...plan, resources } : plan;
}
