import type { AnalysedHook } from '../../container/pod.js';
import { pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { runsOnce } from '../../workload/workload.js';

const FIX = "If that work is needed every time, also do it at the end of the container's command.";
const CHANGES_FILES = /\b(?:rm|rmdir|touch|mv|cp|tar|tee)\s|>\s*\/(?!dev\/|proc\/)/;

/** A hook that only sleeps, or stops its own app, has nothing left to do once the app has ended. */
function doesWork({ handler, behaviour, meshOwned }: AnalysedHook): boolean {
  if (handler.type !== 'exec' || meshOwned || behaviour.mistake) return false;
  if (behaviour.signalsApp && behaviour.localCalls.length === 0) return false;
  return behaviour.makesCalls || CHANGES_FILES.test(handler.command.join(' '));
}

export const preStopSkippedOnCompletion: StaticRule = {
  id: 'prestop-skipped-on-completion',
  since: '0.3',
  summary: 'A pod that runs once does work in preStop, which does not run when a container ends by itself.',
  reason:
    'The kubelet runs preStop only when it stops a container. A container that finishes its work or crashes skips ' +
    'the hook. It is noted where restartPolicy is Never or OnFailure, and the hook does more than sleep or signal the app.',
  fix: FIX,
  severities: ['note'],
  check({ pod: { hooks }, workload }) {
    if (!workload.job && !runsOnce(workload)) return [];
    return hooks
      .filter((hook) => hook.name === 'preStop' && hook.container.role === 'app' && doesWork(hook))
      .map((hook) => hookFault('note', hook, 'does not run when the container ends by itself.', manual(FIX)));
  },
  examples: {
    failing: pod({ spec: 'restartPolicy: Never', container: script('preStop', '/app/release-lock') }),
    passing: pod({
      spec: 'restartPolicy: Never',
      container: `command: [sh, -c, 'trap /app/release-lock EXIT; /app/export & wait']`,
    }),
  },
};
