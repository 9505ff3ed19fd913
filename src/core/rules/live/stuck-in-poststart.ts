import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { manual } from '../../findings/remedy.js';
import { hookPath, oncePerCause, type LiveRule } from '../../findings/live-rule.js';
import { awaitedPostStarts, blockingPostStart, howToEnd } from '../../findings/running-poststart.js';

export const stuckInPostStart: LiveRule = {
  id: 'stuck-in-poststart',
  summary: 'A container has been waiting on its postStart hook past its limit, or past the default one if it has none.',
  reason:
    'Until a postStart hook returns, the kubelet starts no later container, reports no status and acts on no delete. ' +
    'A hook that injection has handed over only keeps its pod from being ready. It is an error when the status, a ' +
    'Started event or the node proves that the hook runs, and otherwise a warning, since a slow image pull looks the same.',
  fix: 'Run `gracekeeper release POD` if the pod is injected. Otherwise kill the hook with `kubectl exec`.',
  since: '0.1',
  severities: ['error', 'warning'],
  wants: ({ pod: { finished, startedAt, containers } }) =>
    !finished &&
    startedAt !== undefined &&
    containers.some(({ spec, status }) => spec.lifecycle?.postStart && status?.ready === false),
  needsEvidence: true,
  check(workload, now) {
    return oncePerCause(workload.pods, (pod) => {
      const running = [blockingPostStart(pod) ?? [], awaitedPostStarts(pod, now)]
        .flat()
        .find(({ since, hook }) => now - since > hook.allowedSeconds);
      if (!running) return undefined;
      const { container } = running;
      const allowed = formatDuration(running.hook.allowedSeconds);
      const where = { container, path: hookPath(workload, container, 'postStart') };
      const ending = howToEnd(running, pod, workload.namespace);
      if (running.proven) {
        const message = `has been in the postStart hook of ${quote(container)} for more than ${allowed}.`;
        return { ...where, severity: 'error', cause: 'hook', message, remedy: manual(ending) };
      }
      return {
        ...where,
        severity: 'warning',
        cause: 'hook-or-pull',
        message: `has waited more than ${allowed} for ${quote(container)}: its postStart hook, or a slow image pull.`,
        remedy: manual(`If kubectl exec reaches that container, it is the hook. ${ending}`),
      };
    });
  },
};
