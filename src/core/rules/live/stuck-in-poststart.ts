import { formatDuration, formatLongDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { hookPath, oncePerCause, type LiveRule, type PodFault } from '../../findings/live-rule.js';
import { postStartAdvice } from '../../findings/poststart-advice.js';
import { awaitedPostStarts, blockingPostStart, type RunningPostStart } from '../../findings/running-poststart.js';
import { isStopping } from '../../pod/state.js';

/** A hook that takes a known time also needs a moment to start and to be reported. */
const SLACK_SECONDS = 5;

export const stuckInPostStart: LiveRule = {
  id: 'stuck-in-poststart',
  summary:
    'A container has been waiting on its postStart hook past its timeout, or past the default one if it has none.',
  reason:
    'Until a postStart hook returns, the kubelet starts no later container, reports no status and acts on no delete. ' +
    'A hook that injection has handed over only keeps its pod from being ready. It is an error when the status, a ' +
    'Started event or the node proves that the hook runs, and otherwise a warning, since a slow image pull looks the same. ' +
    '`why` reports a running hook at once: as a warning, or as a note while it is within the time that it visibly takes.',
  fix: 'Provide what the hook waits for, or fix the hook and replace the pod. `gracekeeper why POD` gives the commands.',
  since: '0.1',
  severities: ['error', 'warning', 'note'],
  wants: ({ pod: { finished, startedAt, containers } }) =>
    !finished &&
    startedAt !== undefined &&
    containers.some(({ spec, status }) => spec.lifecycle?.postStart && status?.ready === false),
  needsEvidence: true,
  check(workload, now) {
    const { asked, pods } = workload;
    // To someone who asks, the rules on a stop tell of a hook that holds it up.
    return oncePerCause(asked ? pods.filter((pod) => !isStopping(pod, now)) : pods, (pod) =>
      [blockingPostStart(pod) ?? [], awaitedPostStarts(pod, now)]
        .flat()
        .filter(({ since, hook }) => asked === true || now - since > hook.allowedSeconds)
        .map((running) => ({
          ...describe(running, asked ? Math.max(Math.round(now - running.since), 0) : undefined),
          container: running.container,
          path: hookPath(workload, running.container, 'postStart'),
          remedy: postStartAdvice(running, pod, workload, now),
        })),
    );
  },
};

/** Without an `age`, the hook is only known to be past the time that it is allowed. */
function describe(
  { container, hook, proven }: RunningPostStart,
  age: number | undefined,
): Pick<PodFault, 'severity' | 'cause' | 'message'> {
  const time = age === undefined ? `more than ${formatDuration(hook.allowedSeconds)}` : formatLongDuration(age);
  if (!proven) {
    const message = `has waited ${time} for ${quote(container)}: its postStart hook, or a slow image pull.`;
    return { severity: 'warning', cause: 'hook-or-pull', message };
  }
  const message = `has been in the postStart hook of ${quote(container)} for ${time}.`;
  if (age === undefined || age > hook.allowedSeconds) return { severity: 'error', cause: 'hook', message };
  if (hook.neededSeconds === Infinity || age > hook.neededSeconds + SLACK_SECONDS)
    return { severity: 'warning', cause: 'hook', message };
  return {
    severity: 'note',
    cause: 'hook',
    message: `${message} The hook takes up to ${formatDuration(hook.neededSeconds)}.`,
  };
}
