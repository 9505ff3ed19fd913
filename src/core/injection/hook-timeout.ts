// The mutation that runs a hook under the wrapper, which enforces its timeout.
import { valueAt } from '../../base/path.js';
import type { AnalysedHook } from '../container/pod.js';
import { set, type Edit } from '../workload/edit.js';
import { identityOf } from '../workload/handler-identity.js';
import { entryFor } from '../workload/injection.js';
import { HOOK_OUTPUT_ANNOTATION } from '../workload/keys.js';
import { HOOK_OUTPUTS } from '../workload/policy.js';
import { memberOf } from '../workload/settings.js';
import type { Container, Hook, Workload, Wrapping } from '../workload/workload.js';
import { toHandler, wrap } from '../workload/wrapped-hook.js';
import { roomToRaiseGrace } from '../timeline/grace-caps.js';
import { graceOf, reserveFor } from '../timeline/grace.js';
import { wantedDelay } from './eligibility.js';
import { chooseTimeout, hookSettings } from './choose-timeout.js';
import type { Mutation, MutationInput } from './mutation.js';
import type { PlannedHook, Skip } from './plan.js';
import { listedFor } from './sidecar-settings.js';

function isSame(one: Wrapping, other: Wrapping): boolean {
  const fieldsOf = ({ limit, output, delaySeconds, handedOver }: Wrapping): string =>
    [limit.seconds, limit.onTimeout, output, delaySeconds, handedOver].join();
  return fieldsOf(one) === fieldsOf(other);
}

/** The wrapper's arguments also carry what the later mutations have planned for the hook. */
function wrapHook(hook: AnalysedHook, planned: PlannedHook, { workload, context }: MutationInput): Edit[] {
  const { container, path, name } = hook;
  const annotated = memberOf(HOOK_OUTPUTS, workload.template.metadata.annotations[HOOK_OUTPUT_ANNOTATION]);
  const output = annotated ?? hook.wrapping?.output ?? context.policy.injection.hookOutput;
  const { limit, delaySeconds = 0, handedOver = false } = planned;
  const wrapping = { limit, output, delaySeconds, handedOver, injected: true };
  if (hook.wrapping && isSame(hook.wrapping, wrapping)) return [];
  const command = wrap(container, hook, wrapping);
  const isExec = Boolean(container.spec.lifecycle?.[name]?.exec);
  return [isExec ? set([...path, 'exec', 'command'], command) : set(path, { exec: { command } })];
}

/** The reserve that a default preStop timeout needs, or 0 if grace cannot be raised so far. A drain delay comes first. */
function possibleReserve({ workload, context }: MutationInput): number {
  const reserve = reserveFor(graceOf(workload));
  const [room, delay] = [roomToRaiseGrace(workload, context), wantedDelay(workload, context)];
  return reserve + (delay <= room ? delay : 0) <= room ? reserve : 0;
}

function rewrap(hook: Hook, container: Container, old: Workload): Edit[] {
  const spec = container.spec.lifecycle?.[hook.name];
  if (!hook.wrapping?.injected || !spec) return [];
  // A merge leaves the wrapped `exec` standing beside an original handler of another type.
  const applied = toHandler(hook.handler.type === 'exec' ? spec : { ...spec, exec: null });
  if (!applied || JSON.stringify(identityOf(applied)) !== JSON.stringify(identityOf(hook.handler))) return [];
  return [set([...container.path, 'lifecycle', hook.name], valueAt(old.object, hook.path))];
}

export const hookTimeout: Mutation = {
  recognise(found, { pod, workload }) {
    const hooks = pod.hooks.flatMap(({ name, container, wrapping }) =>
      wrapping
        ? [
            {
              container: container.name,
              hook: name,
              limit: wrapping.limit,
              ...listedFor(name, container.name, workload),
            },
          ]
        : [],
    );
    return { ...found, hooks };
  },

  plan(plan, input) {
    const { annotations } = input.workload.template.metadata;
    const settings = {
      postStart: hookSettings(annotations, 'postStart'),
      preStop: hookSettings(annotations, 'preStop'),
    };
    const hooks: PlannedHook[] = [];
    const skips: Skip[] = [];
    let reserve: number | undefined;
    for (const hook of input.pod.hooks) {
      let choice = chooseTimeout(hook, settings[hook.name], input);
      if (typeof choice !== 'string' && choice.reason === 'whole-grace') {
        reserve ??= possibleReserve(input);
        if (reserve === 0 && !hook.wrapping) choice = 'grace-capped';
      }
      if (typeof choice === 'string') skips.push({ container: hook.container.name, hook: hook.name, reason: choice });
      else hooks.push(choice);
    }
    return { ...plan, hooks, skips, addedGrace: reserve ?? 0 };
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
