// What can keep a pod running once it has been told to stop, whether by a delete or by a deadline. Each message
// is a clause, such as "its node is not ready."
import { quote } from '../../base/text.js';
import { isReported } from '../pod/evidence.js';
import { stopBeginsAt } from '../pod/state.js';
import { INJECTED_NAME } from '../workload/keys.js';
import { hookPath, podSpecPath, targetOf, type LiveWorkload, type ObservedPod, type PodFault } from './live-rule.js';
import { postStartAdvice } from './poststart-advice.js';
import { manual } from './remedy.js';
import { blockingPostStart } from './running-poststart.js';

/** Even a pod that stops at once takes a few seconds to be signalled and reported. */
export const REPORTING_SECONDS = 10;

export function heldByPostStart(pod: ObservedPod, workload: LiveWorkload, now: number): PodFault | undefined {
  const running = blockingPostStart(pod);
  if (!running) return undefined;
  const { container, proven, hook } = running;
  const where = { cause: 'postStart', container, path: hookPath(workload, container, 'postStart') };
  const holds = `the postStart hook of ${quote(container)} ${proven ? '' : 'or an image pull '}holds it.`;
  if (hook.endsAtDelete && now - stopBeginsAt(pod) <= REPORTING_SECONDS) {
    const message = `${holds} Its sidecar should end the hook within seconds.`;
    return { ...where, severity: 'note', message, remedy: manual('Wait, and ask again if the pod stays.') };
  }
  const unanswered = ` Its sidecar has had no answer from Gracekeeper's watcher, as when a NetworkPolicy denies egress; kubectl logs ${targetOf(pod)} -c ${INJECTED_NAME} says why.`;
  const message = hook.endsAtDelete ? holds + unanswered : holds;
  return { ...where, severity: 'error', message, remedy: postStartAdvice(running, pod, workload, now) };
}

export function heldByLostNode(pod: ObservedPod, workload: LiveWorkload): PodFault | undefined {
  if (isReported(pod.node)) return undefined;
  const isGone = pod.node?.state === 'gone';
  // With a finalizer the pod stays, and kubectl would wait for it for ever.
  const force = `kubectl delete pod ${targetOf(pod)} --force --wait=false`;
  return {
    ...{ severity: 'error', cause: 'node', path: podSpecPath(workload) },
    message: `its node ${pod.nodeName} ${isGone ? 'no longer exists' : 'is not ready'}.`,
    remedy: manual(
      `${isGone ? '' : 'Bring the node back. '}Its containers may still run, so only once that machine is surely off: ${force}`,
    ),
  };
}

/** The last explanation that is left. A user who may not read nodes cannot rule out that the node is down. */
export function heldByKubelet(pod: ObservedPod, workload: LiveWorkload, task: string): PodFault {
  return {
    ...{ severity: 'error', cause: 'node', path: podSpecPath(workload) },
    message: `its node ${pod.nodeName} ${pod.node ? '' : 'is down, or '}has not finished ${task}.`,
    remedy: manual(`Read the kubelet's log on that node: journalctl -u kubelet | grep ${pod.uidInEvents}`),
  };
}
