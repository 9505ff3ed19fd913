import { quote } from '../../../base/text.js';
import type { Analysis } from '../../engine.js';
import { oncePerCause, podSpecPath } from '../../findings/live-rule.js';
import type { LiveRule, LiveWorkload, ObservedPod, PodFault } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { isReported } from '../../pod/evidence.js';
import { isStopping, type PodState } from '../../pod/state.js';
import { RUNS_UNTIL_SIGNALLED } from '../../catalog/sidecars.js';

/** A helper that has been told to end may need a moment. */
const PATIENCE_SECONDS = 60;
const HELPER_NAME =
  /(?:^|[-_/])(?:proxy|sidecar|helper|agent|envoy|tunnel|logs?|logger|shipper|forwarder|metrics)(?:$|[-_:@])/;
const ENDLESS_COMMAND = /\b(?:sleep (?:inf|infinity)|tail -[a-z]*f|while (?:true|:))(?:$|[\s;])/i;

type Exit = { name: string; exitCode: number; finishedAt?: number | undefined };

export const jobHeldByHelper: LiveRule = {
  id: 'job-held-by-helper',
  since: '0.3',
  summary: "A Job's work has ended, and another container keeps its pod running.",
  reason:
    "A Job's pod completes only when all its regular containers have exited. It is a warning when each container that " +
    'still runs was added by a webhook, is a well-known proxy or agent or is named like one, serves a port or runs an ' +
    `endless command. Otherwise it may be a second worker, and is a note. The audit waits ${PATIENCE_SECONDS}s.`,
  fix: 'Make the helper a native sidecar, which the kubelet stops when the work is done.',
  severities: ['warning', 'note'],
  wants: ({ pod, now }) => remainder(pod, now) !== undefined,
  needsEvidence: true,
  check: (workload, now) =>
    oncePerCause(workload.pods, (pod) => (isReported(pod.node) ? faultOf(pod, workload, now) : undefined)),
};

function faultOf(pod: ObservedPod, workload: LiveWorkload, now: number): PodFault | undefined {
  const { ended, running } = remainder(pod, now) ?? { ended: [], running: [] };
  const written = workload.templates.flatMap(({ containers }) => containers.map(({ name }) => name));
  const isAdded = (name: string): boolean => written.length > 0 && !written.includes(name);
  const isHelper = (name: string): boolean => isAdded(name) || pod.helpers.includes(name);
  const isCertain = running.every(isHelper);
  const work = ended.find(({ name }) => !isHelper(name)) ?? ended.find(() => isCertain);
  const [helper] = running;
  const isRecent = ended.some(({ finishedAt = now }) => now - finishedAt <= PATIENCE_SECONDS);
  if (!work || !helper || (isRecent && !workload.asked)) return undefined;
  const move = isCertain ? `Move ${quote(helper)}` : `If ${quote(helper)} only helps, move it`;
  const fix = isAdded(helper)
    ? `Have the webhook that adds ${quote(helper)} make it a native sidecar.`
    : `${move} to initContainers with restartPolicy: Always.`;
  // A helper that is killed, or a pod that is deleted, counts as a failure, and the Job would do its work again.
  const end = `Deleting the pod would run the work again, so once all of it is done: kubectl delete job ${pod.jobName ?? ''} -n ${pod.namespace}`;
  const message = `keeps its Job from ending: ${quote(work.name)} has exited with code ${work.exitCode}, and ${quote(helper)} still runs.`;
  const severity = isCertain ? 'warning' : 'note';
  return {
    severity,
    cause: 'helper',
    container: helper,
    path: podSpecPath(workload),
    message,
    remedy: manual(`${fix} ${end}`),
  };
}

/** The regular containers of a Job's pod, if some have ended for good and others still run. */
function remainder(pod: PodState, now: number): { ended: Exit[]; running: string[] } | undefined {
  if (!/^[a-z0-9][a-z0-9.-]*$/.test(pod.jobName ?? '') || pod.finished || isStopping(pod, now)) return undefined;
  const apps = pod.containers.filter(({ role }) => role === 'app');
  const ended = apps
    .flatMap(({ spec: { name }, status }) => (status?.state.terminated ? { name, ...status.state.terminated } : []))
    .filter(({ exitCode }) => exitCode === 0 || pod.restartPolicy === 'Never');
  const running = apps.flatMap(({ spec, status }) => (status?.state.running ? spec.name : []));
  return ended.length > 0 && ended.length + running.length === apps.length ? { ended, running } : undefined;
}

/** The containers that look as if they only serve others. The first is usually the work, which may serve its metrics. */
export function helpersOf({ workload }: Pick<Analysis, 'workload'>): string[] {
  const apps = workload.containers.filter(({ role }) => role === 'app');
  return apps.flatMap(({ name, spec: { image, ports, command, args } }, index) => {
    const isKnown = RUNS_UNTIL_SIGNALLED.some((known) => known.test(image ?? ''));
    const isNamed = [name, image?.split('/').at(-1) ?? ''].some((words) => HELPER_NAME.test(words));
    const serves = index > 0 && Boolean(ports?.length);
    return isKnown || isNamed || serves || ENDLESS_COMMAND.test([command, args].flat().join(' ')) ? name : [];
  });
}
