// The mutation that runs a hook under the wrapper, which enforces its limit.
import { valueAt } from '../../base/path.js';
import type { AnalysedHook } from '../hooks/pod.js';
import { set, type Edit } from '../model/edit.js';
import { entryFor, type PlannedHook } from '../model/injection.js';
import { HOOK_OUTPUT_ANNOTATION } from '../model/keys.js';
import { HOOK_OUTPUTS } from '../model/policy.js';
import { memberOf } from '../model/settings.js';
import type { Container, Handler, Hook, Workload } from '../model/workload.js';
import { toHandler, wrap } from '../model/wrapped-hook.js';
import { chooseLimit, hookSettings } from './hook-limit.js';
import type { Mutation, MutationInput } from './mutation.js';
import type { Skip } from './plan.js';

function wrapHook(hook: AnalysedHook, { limit }: PlannedHook, { workload, context }: MutationInput): Edit[] {
  const { wrapping, container, path, name } = hook;
  const annotated = memberOf(HOOK_OUTPUTS, workload.template.metadata.annotations[HOOK_OUTPUT_ANNOTATION]);
  const output = annotated ?? wrapping?.output ?? context.policy.injection.hookOutput;
  const hasLimit = wrapping?.limit.seconds === limit.seconds && wrapping.limit.onTimeout === limit.onTimeout;
  if (hasLimit && wrapping.output === output) return [];
  const command = wrap(container, hook, limit, output);
  const isExec = Boolean(container.spec.lifecycle?.[name]?.exec);
  return [isExec ? set([...path, 'exec', 'command'], command) : set(path, { exec: { command } })];
}

function rewrap(hook: Hook, container: Container, old: Workload): Edit[] {
  const spec = container.spec.lifecycle?.[hook.name];
  if (!hook.wrapping?.injected || !spec) return [];
  // A merge leaves the wrapped `exec` standing beside an original handler of another type.
  const applied = toHandler(hook.handler.type === 'exec' ? spec : { ...spec, exec: null });
  if (withDefaults(applied) !== withDefaults(hook.handler)) return [];
  return [set([...container.path, 'lifecycle', hook.name], valueAt(old.object, hook.path))];
}

/** A handler as text to compare. The API server fills in a request's defaults, which an offline injection lacks. */
function withDefaults(handler: Handler | undefined): string {
  if (handler?.type !== 'httpGet') return JSON.stringify(handler ?? null);
  const { path, scheme, host, port, httpHeaders } = handler.request;
  const headers = Array.isArray(httpHeaders)
    ? httpHeaders.map((header) => [valueAt(header, ['name']), valueAt(header, ['value'])])
    : [];
  return JSON.stringify([path || '/', scheme ?? 'HTTP', host ?? '', port, headers]);
}

export const hookTimeout: Mutation = {
  recognise(found, { pod }) {
    const hooks = pod.hooks.flatMap(({ name, container, wrapping }) =>
      wrapping ? [{ container: container.name, hook: name, limit: wrapping.limit, annotated: !wrapping.injected }] : [],
    );
    return { ...found, hooks };
  },

  plan(plan, { workload, pod, context }) {
    const { annotations } = workload.template.metadata;
    const settings = {
      postStart: hookSettings(annotations, 'postStart'),
      preStop: hookSettings(annotations, 'preStop'),
    };
    const hooks: PlannedHook[] = [];
    const skips: Skip[] = [];
    for (const hook of pod.hooks) {
      const choice = chooseLimit(hook, settings[hook.name], workload, context);
      const container = hook.container.name;
      if (typeof choice === 'string') skips.push({ container, hook: hook.name, reason: choice });
      else hooks.push({ container, hook: hook.name, limit: choice.limit, annotated: choice.annotated });
    }
    return { ...plan, hooks, skips };
  },

  edits(plan, input) {
    return input.pod.hooks.flatMap((hook) => {
      const planned = entryFor(plan.hooks, hook);
      return planned && hook.wrapping?.injected !== false ? wrapHook(hook, planned, input) : [];
    });
  },

  restore: ({ containers, old: oldPod }) =>
    containers.flatMap(({ container, old }) => old.hooks.flatMap((hook) => rewrap(hook, container, oldPod))),
};
