import { formatDuration } from '../../../base/duration.js';
import { INJECT_LABEL, TIMEOUT_ANNOTATIONS } from '../../model/keys.js';
import type { AnalysedHook } from '../../hooks/pod.js';
import { wantsInjection } from '../../mutations/eligibility.js';
import { entryFor, SKIP_REASONS } from '../../mutations/plan.js';
import { pod, script } from './examples.js';
import { hookFault, pasteMetadata, pasteScript, type Remedy } from '../phrases.js';
import type { Fault, Rule, Subject } from '../rule.js';

const ANNOTATION = TIMEOUT_ANNOTATIONS.postStart;

function underDefaultLimit(hook: AnalysedHook, seconds: number, { workload }: Subject): Fault {
  const problem = `has no timeout of its own, so the default of ${formatDuration(seconds)} applies.`;
  return hookFault('warning', hook, problem, {
    fix: `Choose one with the pod annotation ${ANNOTATION}.`,
    paste: pasteMetadata(workload, `annotations:\n  ${ANNOTATION}: ${formatDuration(seconds)}`),
  });
}

function remedy(hook: AnalysedHook, { workload, context, plan }: Subject): Remedy {
  const skip = entryFor(plan.skips, hook);
  if (skip || wantsInjection(workload, context)) {
    const why = skip ? SKIP_REASONS[skip.reason] : 'this pod has not been injected';
    return { fix: `Run it under timeout: ${why}.`, paste: pasteScript(hook, 'timeout 300 sh -c "SCRIPT"') };
  }
  return {
    fix: `Label the pod ${INJECT_LABEL}: enabled${hook.handler.type === 'exec' ? ', or run the hook under timeout' : ''}.`,
    paste: pasteMetadata(workload, `labels:\n  ${INJECT_LABEL}: enabled\nannotations:\n  ${ANNOTATION}: 300s`),
  };
}

function check(hook: AnalysedHook, subject: Subject): Fault[] {
  const { risk } = hook.behaviour;
  if (hook.name !== 'postStart' || hook.meshOwned || risk === 'none') return [];
  const limit = subject.limitOf(hook);
  if (limit)
    return entryFor(subject.plan.hooks, hook)?.annotated ? [] : [underDefaultLimit(hook, limit.seconds, subject)];
  const problem = risk === 'wait' ? 'waits with no limit; until it ends' : 'has no timeout; if it hangs';
  const severity = risk === 'wait' ? 'error' : 'warning';
  return [hookFault(severity, hook, `${problem}, the pod can neither start nor be deleted.`, remedy(hook, subject))];
}

export const postStartUnbounded: Rule = {
  id: 'poststart-unbounded',
  summary: 'A postStart hook has no timeout, so it can keep the pod Terminating for ever.',
  reason:
    'The kubelet waits for postStart without limit, and until it returns acts on no delete, eviction or deadline. ' +
    'A visible wait with no limit is an error; a program or httpGet that cannot be seen into is a warning. ' +
    "It is silent on a mesh's hook, under timeout, a timeout flag or a counted retry loop, and on builtins and local " +
    'file tools. A hook that injection limits gets a warning that names the default limit, until an annotation chooses one.',
  fix: `Label the pod ${INJECT_LABEL}: enabled and annotate it with ${ANNOTATION}, or run the hook under timeout.`,
  severities: ['error', 'warning'],
  check: (subject) => subject.pod.hooks.flatMap((hook) => check(hook, subject)),
  examples: {
    failing: pod({ container: script('postStart', 'until [ -e /tmp/warm ]; do sleep 1; done') }),
    passing: pod({ container: script('postStart', 'timeout 60 sh -c "until [ -e /tmp/warm ]; do sleep 1; done"') }),
  },
};
