import { quote } from '../../../base/text.js';
import { manual } from '../../findings/remedy.js';
import { hookPath, oncePerCause, podSpecPath } from '../../findings/live-rule.js';
import type { LiveRule, LiveWorkload, ObservedPod, PodFault } from '../../findings/live-rule.js';
import { blockingPostStart, howToEnd, lastRun } from '../../findings/running-poststart.js';

const OVERDUE_SECONDS = 60;
const FINALIZERS_SHOWN = 3;

/** What keeps a deleted pod from going. */
type Obstacle = Omit<PodFault, 'severity'>;

export const stuckTerminating: LiveRule = {
  id: 'stuck-terminating',
  summary: `A pod is still there more than ${OVERDUE_SECONDS}s after its grace period ended.`,
  reason:
    'A deleted pod goes only when its kubelet has stopped it and its finalizers are gone. The finding says what ' +
    'holds it: a hook, a finalizer or the node. A postStart that injection has handed over holds no pod.',
  fix: 'End the hook, repair the controller that owns the finalizer, or bring back or delete the node.',
  since: '0.1',
  severities: ['error'],
  wants: ({ pod, now }) => now - (pod.deletion?.dueAt ?? now) > OVERDUE_SECONDS,
  needsEvidence: true,
  check(workload, now) {
    return oncePerCause(workload.pods, (pod) => {
      if (!pod.deletion) return undefined;
      // When the kubelet is done, older API servers move the deletion time back to when the delete was asked for.
      const dueAt = Math.max(pod.deletion.dueAt, ...pod.containers.flatMap((one) => lastRun(one)?.finishedAt ?? []));
      if (now - dueAt <= OVERDUE_SECONDS) return undefined;
      const obstacle = heldByFinalizer(pod, workload) ?? heldByHook(pod, workload) ?? heldByNode(pod, workload);
      const message = `is more than ${OVERDUE_SECONDS}s past its deletion time: ${obstacle.message}`;
      return { ...obstacle, severity: 'error', message };
    });
  },
};

/** A finalizer often waits for the containers to stop, as a Job's does, so it is blamed only once they have. */
function heldByFinalizer(pod: ObservedPod, { namespace }: LiveWorkload): Obstacle | undefined {
  if (pod.finalizers.length === 0 || !(pod.finished || pod.deletion?.graceSeconds === 0)) return undefined;
  const names = pod.finalizers.slice(0, FINALIZERS_SHOWN).map(quote).join(', ');
  return {
    cause: 'finalizer',
    path: ['metadata', 'finalizers'],
    message: pod.finalizers.length > 1 ? `the finalizers ${names} hold it.` : `the finalizer ${names} holds it.`,
    remedy: manual(
      'See why the controller that set it has not removed it. If that is gone for good: ' +
        `kubectl patch pod ${pod.name} -n ${namespace} -p '{"metadata":{"finalizers":null}}'`,
    ),
  };
}

function heldByHook(pod: ObservedPod, workload: LiveWorkload): Obstacle | undefined {
  const running = blockingPostStart(pod);
  if (running) {
    const { container, proven } = running;
    return {
      cause: 'postStart',
      container,
      path: hookPath(workload, container, 'postStart'),
      message: `the postStart hook of ${quote(container)} ${proven ? 'holds it' : 'or an image pull holds it'}.`,
      remedy: manual(howToEnd(running, pod, workload.namespace)),
    };
  }
  const stopping = pod.containers.find(({ spec, status }) => spec.lifecycle?.preStop && status?.state.running)?.spec;
  if (!stopping || pod.node?.state !== 'ready') return undefined;
  return {
    cause: 'preStop',
    container: stopping.name,
    path: hookPath(workload, stopping.name, 'preStop'),
    message: `${quote(stopping.name)} still runs, most likely in its preStop hook, which a kubelet restart runs again.`,
    remedy: manual(`Wait one more grace period. If it stays, read the kubelet's log on node ${pod.nodeName}.`),
  };
}

function heldByNode({ name, node, nodeName }: ObservedPod, workload: LiveWorkload): Obstacle {
  const where = { cause: 'node', path: podSpecPath(workload) };
  if (node?.state === 'gone') {
    const fix = `Once that machine is surely off: kubectl delete pod ${name} -n ${workload.namespace} --force`;
    return { ...where, message: `its node ${nodeName} no longer exists.`, remedy: manual(fix) };
  }
  if (node?.state === 'down') {
    const fix = `Bring the node back. If it is surely off for good: kubectl delete node ${nodeName}`;
    return { ...where, message: `its node ${nodeName} is not ready.`, remedy: manual(fix) };
  }
  const message = `its node ${nodeName} has not finished stopping its containers and unmounting its volumes.`;
  const describe = `kubectl describe pod ${name} -n ${workload.namespace}`;
  return { ...where, message, remedy: manual(`Look for FailedKillPod in ${describe}, then read the kubelet's log.`) };
}
