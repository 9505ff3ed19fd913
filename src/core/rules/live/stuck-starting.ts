import { quote, truncate } from '../../../base/text.js';
import { oncePerCause, podSpecPath, targetOf } from '../../findings/live-rule.js';
import type { LiveFault, LiveRule, LiveWorkload, ObservedPod, PodFault } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { awaitedPostStarts, blockingPostStart } from '../../findings/running-poststart.js';
import { heldByLostNode } from '../../findings/stop-obstacles.js';
import { failureIn, MAX_DETAIL_LENGTH, START_FAILURES } from '../../pod/evidence.js';
import { isStopping, lastRun, obstacleOf, type ContainerState } from '../../pod/state.js';

/** Probes commonly fail for a while after a start. */
const PROBE_PATIENCE_SECONDS = 60;

type Obstacle = Omit<PodFault, 'path'>;

export const stuckStarting: LiveRule = {
  id: 'stuck-starting',
  since: '0.3',
  summary: 'Something other than a hook keeps a pod from being created, from starting or from being ready.',
  reason:
    'A pod that waits for a node, a volume or an image looks like one that waits for a hook. Only `why` reports this, with ' +
    'the words of the scheduler or the kubelet. A pull that is under way and a probe that has only begun to fail are notes.',
  fix: 'Provide what the message names. The pod then goes on by itself.',
  severities: ['error', 'warning', 'note'],
  check(workload, now) {
    if (!workload.asked) return [];
    const starting = workload.pods.filter((pod) => !pod.finished && !isStopping(pod, now));
    const onPods = oncePerCause(starting, (pod) => {
      const lost = heldByLostNode(pod, workload);
      if (lost) return { ...lost, message: `may not be running, whatever its status says: ${lost.message}` };
      const own = pod.containers
        .filter((one) => one !== pod.injected)
        .flatMap((one) => ofContainer(one, pod, now) ?? []);
      return [ofPod(pod) ?? [], own].flat().map((obstacle) => ({ ...obstacle, path: podSpecPath(workload) }));
    });
    return [...refused(workload), ...onPods];
  },
};

function refused(workload: LiveWorkload): LiveFault[] {
  const { refusal, namespace } = workload;
  if (!refusal) return [];
  const advice = refusal.detail.includes('quota')
    ? `Raise the quota, or lower the pod's requests: kubectl describe resourcequota -n ${namespace}`
    : 'Change what the message names. The controller then tries again by itself.';
  const message = `Its controller cannot create a pod: ${refusal.detail}`;
  return [{ severity: 'error', path: podSpecPath(workload), message, remedy: manual(advice) }];
}

/** The scheduler's words name neither the claim nor the request that is at fault. */
function adviceOn(detail: string, pod: ObservedPod): string {
  if (/persistentvolumeclaim/i.test(detail))
    return `See why its claim is not bound, under Events: kubectl describe pvc -n ${pod.namespace}`;
  return detail.includes('Insufficient')
    ? `Add a node that has room, or lower the requests that this shows: kubectl describe pod ${targetOf(pod)}`
    : stuckStarting.fix;
}

/** A step before the containers has failed, and the pod has not come further since. */
function ofPod(pod: ObservedPod): Obstacle | undefined {
  const newestFirst = pod.events?.toSorted((a, b) => b.lastAt - a.lastAt) ?? [];
  const failure = newestFirst.find(
    ({ reason }) => START_FAILURES.has(reason) && (reason !== 'FailedScheduling' || !pod.nodeName),
  );
  const hasMovedOn =
    pod.phase !== 'Pending' ||
    newestFirst.some(({ container, lastAt }) => container && lastAt >= (failure?.lastAt ?? 0));
  if (failure && !hasMovedOn) {
    const message = `cannot start: ${failure.reason}: ${failure.detail}`;
    return { severity: 'error', cause: failure.reason, message, remedy: manual(adviceOn(failure.detail, pod)) };
  }
  const remedy = manual(
    `See whether it has a scheduling gate, or a scheduler that is down: kubectl get pod ${targetOf(pod)} -o yaml`,
  );
  return pod.nodeName ? undefined : { severity: 'warning', cause: 'unscheduled', message: 'has no node yet.', remedy };
}

function ofContainer(container: ContainerState, pod: ObservedPod, now: number): Obstacle | undefined {
  const { spec, status } = container;
  const name = spec.name;
  const running = [blockingPostStart(pod) ?? [], awaitedPostStarts(pod, now)].flat();
  if (!status || status.ready || running.some((hook) => hook.container === name)) return undefined;
  const failure = failureToStart(container, pod);
  return failure ? { ...failure, severity: 'error', container: name } : stillStarting(container, pod, now);
}

function failureToStart(container: ContainerState, pod: ObservedPod): Omit<Obstacle, 'severity'> | undefined {
  const { name } = container.spec;
  const { waiting, terminated } = container.status?.state ?? {};
  const detail = truncate(waiting?.message ?? '', MAX_DETAIL_LENGTH);
  const obstacle = obstacleOf(container);
  if (obstacle === 'image') {
    const advice = "Correct the image's name or the pod's imagePullSecrets, or make the image available to the node.";
    return { cause: 'image', message: `cannot get the image of ${quote(name)}: ${detail}`, remedy: manual(advice) };
  }
  if (obstacle && waiting?.reason.startsWith('Create'))
    return { cause: 'create', message: `cannot create ${quote(name)}: ${detail}`, remedy: manual(stuckStarting.fix) };
  const run = (obstacle ?? terminated) && lastRun(container);
  return run && keepsCrashing(container, run.exitCode, pod)
    ? { cause: 'crash', ...describeCrash(name, run, pod) }
    : undefined;
}

/** hook-failed tells of a container that its postStart brought down. */
function keepsCrashing({ role, spec }: ContainerState, exitCode: number, pod: ObservedPod): boolean {
  const isRestarted =
    exitCode === 0 ? pod.restartPolicy === 'Always' && role !== 'init' : pod.restartPolicy !== 'Never';
  return (
    isRestarted &&
    !pod.events?.some((event) => event.container === spec.name && failureIn(event, pod)?.hook === 'postStart')
  );
}

function describeCrash(
  name: string,
  run: NonNullable<ReturnType<typeof lastRun>>,
  pod: ObservedPod,
): Pick<Obstacle, 'message' | 'remedy'> {
  const restarts = `keeps restarting ${quote(name)}`;
  if (run.reason === 'OOMKilled')
    return { message: `${restarts}, which runs out of memory.`, remedy: manual('Raise its memory limit.') };
  if (run.reason === 'StartError' || run.reason === 'ContainerCannotRun')
    return {
      message: `${restarts}, which cannot be run: ${truncate(run.message, MAX_DETAIL_LENGTH)}`,
      remedy: manual('Correct its command, or its image.'),
    };
  const remedy = manual(`Read its last words: kubectl logs ${targetOf(pod)} -c ${name}`);
  return { message: `${restarts}, which exits with code ${run.exitCode}.`, remedy };
}

function stillStarting(
  { role, spec: { name }, status }: ContainerState,
  pod: ObservedPod,
  now: number,
): Obstacle | undefined {
  const last = pod.events
    ?.filter((event) => event.container === name)
    .toSorted((a, b) => a.lastAt - b.lastAt)
    .at(-1);
  const since = status?.state.running?.startedAt;
  const logs = manual(`Read its log: kubectl logs ${targetOf(pod)} -c ${name}`);
  const where = { container: name, severity: 'note' } as const;
  if (since === undefined) {
    const message = `is pulling the image of ${quote(name)}.`;
    return last?.reason === 'Pulling'
      ? { ...where, cause: 'pull', message, remedy: manual('Wait for the pull.') }
      : undefined;
  }
  if (role === 'init')
    return { ...where, cause: 'init', message: `waits for its init container ${quote(name)}.`, remedy: logs };
  if (last?.failedHook) return undefined;
  return {
    ...{ ...where, cause: 'probe', message: `is not ready: a probe of ${quote(name)} has not passed.` },
    severity: now - Math.max(since, pod.readinessChangedAt ?? 0) > PROBE_PATIENCE_SECONDS ? 'warning' : 'note',
    remedy: manual(`See what the probe says, under Events: kubectl describe pod ${targetOf(pod)}`),
  };
}
