import { quote } from '../../../base/text.js';
import type { Analysis } from '../../engine.js';
import { oncePerCause, podSpecPath, type LiveRule } from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { isReported } from '../../pod/evidence.js';
import { isStopping, type ContainerState, type PodState } from '../../pod/state.js';
import { RUNS_UNTIL_SIGNALLED } from '../../catalog/sidecars.js';

/** A helper that has been told to end may need a moment. */
const PATIENCE_SECONDS = 60;
const HELPER_NAME =
  /(?:^|[-_/])(?:proxy|sidecar|helper|agent|envoy|tunnel|logs?|logger|shipper|forwarder|metrics)(?:$|[-_:@])/;
const ENDLESS_COMMAND = /\b(?:sleep (?:inf|infinity)|tail -[a-z]*f|while (?:true|:))(?:$|[\s;])/i;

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
  check(workload, now) {
    const written = new Set(workload.templates.flatMap(({ containers }) => containers.map(({ name }) => name)));
    return oncePerCause(workload.pods, (pod) => {
      const { ended, running } = remainder(pod, now) ?? {};
      const isAdded = ({ spec }: ContainerState): boolean => written.size > 0 && !written.has(spec.name);
      const isHelper = (one: ContainerState): boolean => isAdded(one) || pod.helpers.includes(one.spec.name);
      const work =
        ended?.find((one) => !isHelper(one)) ??
        ended?.find((one) => one === pod.containers.find(({ role }) => role === 'app'));
      const [helper] = running ?? [];
      const endedAt = Math.max(...(ended ?? []).map(({ status }) => status?.state.terminated?.finishedAt ?? now));
      if (!work || !helper || !isReported(pod.node) || (!workload.asked && now - endedAt <= PATIENCE_SECONDS))
        return undefined;
      const isCertain = running?.every(isHelper);
      const name = quote(helper.spec.name);
      const fix = isAdded(helper)
        ? `Have the webhook that adds ${name} make it a native sidecar.`
        : `${isCertain ? 'Move' : `If ${name} only helps, move`} ${isCertain ? name : 'it'} to initContainers with restartPolicy: Always.`;
      return {
        ...{
          severity: isCertain ? 'warning' : 'note',
          cause: 'helper',
          container: helper.spec.name,
          path: podSpecPath(workload),
        },
        message: `keeps its Job from ending: ${quote(work.spec.name)} has exited with code ${work.status?.state.terminated?.exitCode ?? 0}, and ${name} still runs.`,
        // A helper that is killed, or a pod that is deleted, counts as a failure, and the Job would do its work again.
        remedy: manual(
          `${fix} Deleting the pod would run the work again, so once all of it is done: kubectl delete job ${pod.jobName ?? ''} -n ${pod.namespace}`,
        ),
      };
    });
  },
};

/** The regular containers of a Job's pod, if some have ended for good and others still run. */
function remainder(pod: PodState, now: number): { ended: ContainerState[]; running: ContainerState[] } | undefined {
  if (!/^[a-z0-9][a-z0-9.-]*$/.test(pod.jobName ?? '') || pod.finished || isStopping(pod, now)) return undefined;
  const apps = pod.containers.filter(({ role }) => role === 'app');
  const ended = apps.filter(
    ({ status }) =>
      status?.state.terminated && (status.state.terminated.exitCode === 0 || pod.restartPolicy === 'Never'),
  );
  const running = apps.filter(({ status }) => status?.state.running);
  return ended.length > 0 && running.length > 0 && ended.length + running.length === apps.length
    ? { ended, running }
    : undefined;
}

/** The containers that look as if they only serve others. */
export function helpersOf({ workload }: Analysis): string[] {
  return workload.containers
    .filter(
      ({ name, spec: { image, ports, command, args } }) =>
        RUNS_UNTIL_SIGNALLED.some((known) => known.test(image ?? '')) ||
        [name, image?.split('/').at(-1) ?? ''].some((words) => HELPER_NAME.test(words)) ||
        Boolean(ports?.length) ||
        ENDLESS_COMMAND.test([command, args].flat().join(' ')),
    )
    .map(({ name }) => name);
}
