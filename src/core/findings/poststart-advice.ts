// The next step for a pod whose postStart is running. It depends on whether the pod is to live on.
import { quote } from '../../base/text.js';
import { isStopping } from '../pod/state.js';
import { commandOn } from './commands.js';
import { targetOf, type LiveWorkload, type ObservedPod } from './live-rule.js';
import { manual, type Remedy } from './remedy.js';
import type { RunningPostStart } from './running-poststart.js';

const LET_IT_END = 'Provide what the hook waits for, and the pod goes on by itself.';

export function postStartAdvice(
  running: RunningPostStart,
  pod: ObservedPod,
  { asked }: LiveWorkload,
  now: number,
): Remedy {
  const { releasable } = running.hook;
  const release = `gracekeeper release ${targetOf(pod)}`;
  const why = commandOn('why', { ...pod, kind: 'Pod' });
  if (isStopping(pod, now)) {
    if (releasable) return manual(`End all of its hooks at once: ${release}`);
    return manual(asked ? howToKill(running, pod) : `This prints the command that ends the hook: ${why}`);
  }
  if (releasable) return manual(`${LET_IT_END} To start the pod without the rest of the hook's work: ${release}`);
  const remove = `kubectl delete pod ${targetOf(pod)} --wait=false && ${why}`;
  return manual(
    `${LET_IT_END} Killing the hook would only restart the container into it. If the hook is wrong, fix it in the pod template, and then remove this pod: ${remove}`,
  );
}

/** The kubelet starts no debug container while a hook blocks it, so without a shell the way in is through the node. */
function howToKill({ container, hook }: RunningPostStart, pod: ObservedPod): string {
  if (hook.handler === 'sleep')
    return `Wait: a sleep handler cannot be ended early, and this one takes ${hook.neededSeconds}s.`;
  const next = pod.postStarts.size > 1 ? ", and ask again if another container's hook then holds the pod" : '';
  const { groups = [] } = pod.hookRuns?.find((run) => run.container === container && run.groups) ?? {};
  const kill = `kill -9 ${groups.map((group) => `-${group}`).join(' ')}`;
  if (groups.length > 0)
    return `Kill the hook's processes${next}: kubectl exec ${targetOf(pod)} -c ${container} -- sh -c '${kill}'`;
  const labels = `--label io.kubernetes.pod.uid=${pod.uidInEvents} --label io.kubernetes.container.name=${container}`;
  const elsewhere =
    hook.handler === 'httpGet' ? 'If the hook calls another host, end the request there. Otherwise stop' : 'Stop';
  return `${elsewhere} ${quote(container)} from a shell on node ${pod.nodeName}${next}: crictl stop --timeout ${pod.graceSeconds} $(crictl ps --quiet ${labels})`;
}
