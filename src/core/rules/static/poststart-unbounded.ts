import { formatDuration } from '../../../base/duration.js';
import type { AnalysedHook } from '../../container/pod.js';
import { set, type Edit } from '../../workload/edit.js';
import { entryFor, type WrappedHook } from '../../workload/injection.js';
import { INJECT_LABEL, TIMEOUT_ANNOTATIONS } from '../../workload/keys.js';
import { metadataPath } from '../../workload/workload.js';
import { wantsInjection } from '../../injection/eligibility.js';
import { defaultPostStartTimeout } from '../../injection/choose-timeout.js';
import { BLOCK_REASONS, SKIP_REASONS } from '../../injection/plan.js';
import { longestWaitOfDelete } from '../../timeline/delete-wait.js';
import type { Fault } from '../../findings/finding.js';
import { choice, manual, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { annotateTimeout, hookFault } from '../../findings/faults.js';

const ANNOTATION = TIMEOUT_ANNOTATIONS.postStart;

/** Writes the timeout that injection would give the hook into the annotation, unless that has one. */
function timeoutEdits(hook: AnalysedHook, { workload, plan, context }: RuleInput): Edit[] {
  const planned = entryFor(plan().hooks, hook);
  // The plan reads no mounted script, so it may not know all that the hook needs.
  const needed = hook.origins.length > 0 ? defaultPostStartTimeout(hook.behaviour.declaredSeconds, context.policy) : 0;
  return planned && !planned.annotated
    ? [annotateTimeout(hook, Math.max(planned.limit.seconds, needed), workload)]
    : [];
}

function askForTimeout(hook: AnalysedHook, problem: string, advice: string, input: RuleInput): Fault {
  const edits = timeoutEdits(hook, input);
  return hookFault('warning', hook, problem, edits.length > 0 ? choice(advice, ...edits) : manual(advice));
}

function holdsDelete({ handedOver, endsAtDelete }: WrappedHook): boolean {
  return !handedOver && !endsAtDelete;
}

/** How long a delete waits for a wrapped hook that is not handed over, why, and how to avoid it. */
function heldDelete(hook: AnalysedHook, { plan, timeline }: RuleInput): { wait: string; advice: string } {
  const [cause, advice] = BLOCK_REASONS[entryFor(plan().hooks, hook)?.blocks ?? 'injected-earlier'];
  const seconds = longestWaitOfDelete(timeline, hook.container.name);
  return { wait: `a delete may wait ${formatDuration(seconds)}: ${cause}.`, advice: `${advice}.` };
}

function underDefaultTimeout(hook: AnalysedHook, wrapped: WrappedHook, input: RuleInput): Fault {
  const seconds = formatDuration(wrapped.limit.seconds);
  if (holdsDelete(wrapped)) {
    const { wait, advice } = heldDelete(hook, input);
    return hookFault('warning', hook, `has the default timeout of ${seconds}, and ${wait}`, manual(advice));
  }
  const problem = `has no timeout of its own, so the default of ${seconds} applies${wrapped.doubles ? ', doubled after each kill' : ''}.`;
  const advice = `Choose one with the pod annotation ${ANNOTATION}.`;
  return askForTimeout(hook, problem, advice, input);
}

/** Injection reads no ConfigMap, so a default timeout does not grow with the time that a mounted script needs. */
function cutShortByDefault(hook: AnalysedHook, input: RuleInput): Fault | undefined {
  const timeout = entryFor(input.injection.hooks, hook)?.limit.seconds ?? Infinity;
  const needed = hook.behaviour.declaredSeconds;
  if (hook.origins.length === 0 || needed < timeout || entryFor(input.plan().hooks, hook)?.annotated) return undefined;
  const problem = `may need ${formatDuration(needed)}, but gets the default timeout of ${formatDuration(timeout)}.`;
  const advice = `Choose a longer one with the pod annotation ${ANNOTATION}.`;
  return askForTimeout(hook, problem, advice, input);
}

function onlyObserved(hook: AnalysedHook, wrapped: WrappedHook, input: RuleInput): Fault {
  const effect = holdsDelete(wrapped) ? heldDelete(hook, input).wait : 'the pod is not ready until it ends.';
  const severity = hook.behaviour.risk === 'wait' && holdsDelete(wrapped) ? 'error' : 'warning';
  const remedy = manual(`Once you know its time, choose a timeout with the pod annotation ${ANNOTATION}.`);
  return hookFault(severity, hook, `is only observed, so it has no timeout, and ${effect}`, remedy);
}

/** An init container runs before the app, so it cannot wait for that. */
function limitTheWait({ behaviour: { localCalls, clientCalls } }: AnalysedHook): string {
  return localCalls.length + clientCalls.length > 0
    ? 'Limit the wait'
    : 'Limit the wait, or wait for another service in an init container';
}

function remedy(hook: AnalysedHook, input: RuleInput): Remedy {
  const { workload, context, plan } = input;
  const { risk, hasOpenEndedWork } = hook.behaviour;
  if (risk === 'wait' && hasOpenEndedWork)
    return manual(`${limitTheWait(hook)}. A limit on the whole hook could cut its work short.`);
  const planned = entryFor(plan().hooks, hook);
  if (!planned || wantsInjection(workload, context)) {
    const skip = entryFor(plan().skips, hook);
    return manual(`Run it under timeout: ${skip ? SKIP_REASONS[skip.reason] : 'this pod has not been injected'}.`);
  }
  const label = `${INJECT_LABEL}: enabled`;
  const orTimeout = hook.handler.type === 'exec' ? ', or run the hook under timeout' : '';
  return choice(
    risk === 'wait'
      ? `${limitTheWait(hook)}. Or label the pod template ${label}.`
      : `Label the pod template ${label}${orTimeout}.`,
    set(metadataPath(workload, 'labels', INJECT_LABEL), 'enabled'),
    ...timeoutEdits(hook, input),
  );
}

function check(hook: AnalysedHook, input: RuleInput): Fault[] {
  const { risk } = hook.behaviour;
  if (hook.name !== 'postStart' || hook.meshOwned) return [];
  const cutShort = cutShortByDefault(hook, input);
  if (cutShort) return [cutShort];
  if (risk === 'none') return [];
  const wrapped = entryFor(input.injection.hooks, hook);
  if (wrapped && wrapped.limit.seconds < Infinity)
    return entryFor(input.plan().hooks, hook)?.annotated ? [] : [underDefaultTimeout(hook, wrapped, input)];
  if (wrapped) return [onlyObserved(hook, wrapped, input)];
  const problem = risk === 'wait' ? 'waits with no limit; until it ends' : 'has no timeout; if it hangs';
  const severity = risk === 'wait' ? 'error' : 'warning';
  return [hookFault(severity, hook, `${problem}, the pod can neither start nor be deleted.`, remedy(hook, input))];
}

export const postStartUnbounded: StaticRule = {
  id: 'poststart-unbounded',
  since: '0.1',
  summary: 'A postStart hook has no timeout, so it can keep the pod Terminating for ever.',
  reason:
    'The kubelet waits for postStart with no timeout, and until it returns acts on no delete, eviction or deadline. It ' +
    'is an error if the script visibly waits with no end, and a warning if the hook runs a program or a request of ' +
    "unknown length. It is silent on a mesh's hook, on builtins and local file tools, and where timeout, a timeout flag " +
    'or a counted retry loop bounds the hook. An injected hook gets a warning that names the default timeout, until an ' +
    'annotation chooses one. If that hook can still hold up a delete, the warning says for how long.',
  fix:
    'Give the wait a timeout, or wait for another service in an init container. For a timeout on the whole hook, ' +
    `label the pod template ${INJECT_LABEL}: enabled and annotate it with ${ANNOTATION}, or run the hook under timeout.`,
  severities: ['error', 'warning'],
  check: (input) => input.pod.hooks.flatMap((hook) => check(hook, input)),
  examples: {
    failing: pod({ container: script('postStart', 'until [ -e /tmp/warm ]; do sleep 1; done') }),
    passing: pod({ container: script('postStart', 'timeout 60 sh -c "until [ -e /tmp/warm ]; do sleep 1; done"') }),
  },
};
