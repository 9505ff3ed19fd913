import { HOOK_OUTPUT_ANNOTATION, INJECTED_NAME } from '../model/keys.js';
import { HOOK_OUTPUTS } from '../model/policy.js';
import { memberOf } from '../model/settings.js';
import type { AnalysedHook, AnalysedPod } from '../hooks/pod.js';
import type { Context } from '../model/facts.js';
import { specPath, type Container, type Limit, type Workload } from '../model/workload.js';
import { wrap } from '../model/wrapped-hook.js';
import { insert, merge, replace, type Operation } from './operations.js';
import { entryFor, type Plan } from './plan.js';
import { presentSidecar, readOnlyMount, sidecar, sidecarIndex, volume } from './sidecar.js';

function wrapHook(hook: AnalysedHook, limit: Limit, workload: Workload, { policy }: Context): Operation[] {
  const { wrapping, container, path, name } = hook;
  const annotated = memberOf(HOOK_OUTPUTS, workload.template.metadata.annotations[HOOK_OUTPUT_ANNOTATION]);
  const output = annotated ?? wrapping?.output ?? policy.injection.hookOutput;
  const same = wrapping?.limit.seconds === limit.seconds && wrapping.limit.onTimeout === limit.onTimeout;
  if (same && wrapping.output === output) return [];
  const command = wrap(container, hook, limit, output);
  const isExec = Boolean(container.spec.lifecycle?.[name]?.exec);
  return [isExec ? replace([...path, 'exec', 'command'], command) : replace(path, { exec: { command } })];
}

function mount({ spec, path }: Container): Operation[] {
  const mounted = spec.volumeMounts?.some(({ name }) => name === INJECTED_NAME);
  return mounted ? [] : insert([...path, 'volumeMounts'], spec.volumeMounts, [readOnlyMount()]);
}

function addSidecar(workload: Workload, plan: Plan, context: Context): Operation[] {
  if (!plan.resources) return [];
  const present = presentSidecar(workload);
  if (present) {
    const path = [...specPath(workload, 'initContainers'), sidecarIndex(workload), 'resources'];
    return merge(path, present.resources, plan.resources);
  }
  const { imagePullSecrets, initContainers } = workload.template.spec;
  const secrets = [...new Set(context.policy.injection.imagePullSecrets)]
    .filter((secret) => !imagePullSecrets?.some(({ name }) => name === secret))
    .map((name) => ({ name }));
  const container = sidecar(workload, context, plan.resources);
  return [
    ...insert(specPath(workload, 'imagePullSecrets'), imagePullSecrets, secrets),
    ...insert(specPath(workload, 'initContainers'), initContainers, [container], sidecarIndex(workload)),
  ];
}

/** Carries out a plan. Hook, mount, volume and sidecar are each added only if missing, so this also repairs a pod. */
export function patchFor(workload: Workload, pod: AnalysedPod, plan: Plan, context: Context): Operation[] {
  const operations: Operation[] = [];
  const hooked = new Set<Container>();
  for (const hook of pod.hooks) {
    const planned = entryFor(plan.hooks, hook);
    if (!planned || hook.wrapping?.injected === false) continue;
    operations.push(...wrapHook(hook, planned.limit, workload, context));
    hooked.add(hook.container);
  }
  if (hooked.size === 0) return [];

  const { volumes } = workload.template.spec;
  const hasVolume = volumes?.some(({ name }) => name === INJECTED_NAME);
  return [
    ...operations,
    ...[...hooked].flatMap(mount),
    ...insert(specPath(workload, 'volumes'), volumes, hasVolume ? [] : [volume()]),
    // Last, because it moves the init containers that the operations above refer to.
    ...addSidecar(workload, plan, context),
  ];
}
