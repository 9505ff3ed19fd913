import { quote } from '../../../base/text.js';
import { hookPath, oncePerCause, targetOf } from '../../findings/live-rule.js';
import type { LiveRule, LiveWorkload, ObservedPod, PodFault } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { heldByKubelet, heldByLostNode, heldByPostStart, REPORTING_SECONDS } from '../../findings/stop-obstacles.js';
import { lastRun } from '../../pod/state.js';

const OVERDUE_SECONDS = 60;
const FINALIZERS_SHOWN = 3;
/** Kubernetes removes these itself, as soon as the containers have stopped. */
const OWN_FINALIZERS = new Set(['batch.kubernetes.io/job-tracking', 'foregroundDeletion']);

export const stuckTerminating: LiveRule = {
  id: 'stuck-terminating',
  summary: `A pod is still there more than ${OVERDUE_SECONDS}s after its grace period ended.`,
  reason:
    'A deleted pod goes only when its kubelet has stopped its containers and unmounted its volumes, and its finalizers ' +
    'are gone. There is one finding for each thing that holds it: a hook, the node, a volume or a finalizer. `why` does ' +
    'not wait for the grace period, and gives a note on what has yet to hold the pod.',
  fix: 'End the hook, bring the node back, or fix the controller that owns the finalizer. `gracekeeper why POD` gives the commands.',
  since: '0.1',
  severities: ['error', 'note'],
  wants: ({ pod, now }) => now - (pod.deletion?.dueAt ?? now) > OVERDUE_SECONDS,
  needsEvidence: true,
  check(workload, now) {
    const state = workload.asked ? 'cannot go' : `is more than ${OVERDUE_SECONDS}s past its deletion time`;
    return oncePerCause(workload.pods, (pod) => {
      if (!pod.deletion) return undefined;
      const ends = pod.containers.flatMap((one) => lastRun(one)?.finishedAt ?? []);
      // When the kubelet is done, older API servers move the deletion time back to when the delete was asked for.
      const lateSeconds = now - Math.max(haveEnded(pod) ? pod.deletion.at : pod.deletion.dueAt, ...ends);
      if (!workload.asked && Math.min(lateSeconds, now - pod.deletion.dueAt) <= OVERDUE_SECONDS) return undefined;
      const isLate = lateSeconds > REPORTING_SECONDS;
      // With no grace period left, the API server no longer waits for the kubelet.
      const onNode = pod.deletion.graceSeconds > 0 ? heldOnNode(pod, workload, now, isLate) : undefined;
      return [onNode ?? [], heldByFinalizers(pod, isLate, onNode) ?? []].flat().map((obstacle) => ({
        ...obstacle,
        message: `${obstacle.severity === 'note' ? 'is stopping' : state}: ${obstacle.message}`,
      }));
    });
  },
};

function haveEnded({ finished, containers }: ObservedPod): boolean {
  return finished || containers.every(({ status }) => status?.state.terminated);
}

function heldOnNode(pod: ObservedPod, workload: LiveWorkload, now: number, isLate: boolean): PodFault | undefined {
  const certain = heldByLostNode(pod, workload) ?? heldByPostStart(pod, workload, now);
  if (certain ?? !isLate) return certain;
  if (haveEnded(pod))
    return {
      ...heldByKubelet(pod, workload, 'unmounting its volumes, though its containers have stopped'),
      cause: 'volume',
    };
  const stopping = pod.containers.find(({ spec, status }) => spec.lifecycle?.preStop && status?.state.running)?.spec;
  const kubelet = heldByKubelet(pod, workload, 'stopping its containers');
  if (!stopping || !pod.node) return kubelet;
  return {
    ...{ severity: 'error', cause: 'preStop', container: stopping.name },
    path: hookPath(workload, stopping.name, 'preStop'),
    message: `${quote(stopping.name)} still runs, most likely in its preStop hook, which a kubelet restart runs again.`,
    remedy: manual(`Wait one more grace period. If the pod stays, ${kubelet.remedy.advice.replace('Read', 'read')}`),
  };
}

/** A finalizer often waits for the containers to stop, so until they have it is only named as the next obstacle. */
function heldByFinalizers(pod: ObservedPod, isLate: boolean, first: PodFault | undefined): PodFault | undefined {
  const isWaitedFor = pod.deletion?.graceSeconds === 0 || haveEnded(pod);
  const finalizers = pod.finalizers.filter((name) => (isWaitedFor && isLate) || !OWN_FINALIZERS.has(name));
  if (finalizers.length === 0) return undefined;
  const names = `the finalizer${finalizers.length > 1 ? 's' : ''} ${finalizers.slice(0, FINALIZERS_SHOWN).map(quote).join(', ')}`;
  const holds = finalizers.length > 1 ? 'hold it' : 'holds it';
  const holdsNow = isWaitedFor || (isLate && first !== undefined);
  return {
    ...{ severity: holdsNow ? 'error' : 'note', cause: 'finalizer', path: ['metadata', 'finalizers'] },
    message: holdsNow ? `${names} ${holds}${first ? ' too' : ''}.` : `it will also wait for ${names}.`,
    remedy: manual(
      'The controller that set a finalizer removes it when it has cleaned up, and --force does not. Only if that controller ' +
        `is gone for good: kubectl patch pod ${targetOf(pod)} -p '{"metadata":{"finalizers":null}}'`,
    ),
  };
}
