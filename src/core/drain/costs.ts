// What a drain that finishes costs the workloads on its nodes.
import { formatDuration } from '../../base/duration.js';
import { listSome, quote } from '../../base/text.js';
import { applyOverrides } from '../policy/overrides.js';
import { INJECTED_NAME } from '../workload/keys.js';
import type { Drain, DrainedPod, Effect } from './drain.js';
import { describeRefusals } from './placement.js';

/** The ids of the costs that only a drain has, and that no rule stands behind. */
export const DRAIN_COSTS = [
  'loses-only-replica',
  'no-other-node',
  'job-starts-again',
  'job-fails',
  'pod-not-replaced',
  'emptydir-deleted',
] as const;

/** A cost of the eviction itself, whatever the pod does on its stop signal. */
interface Loss extends Omit<Effect, 'severity'> {
  readonly rule: (typeof DRAIN_COSTS)[number];
}

/** What the cost of evicting one pod depends on. */
interface Eviction {
  /** All the pods that the command evicts. */
  readonly evicted: readonly DrainedPod[];
  /** If only the drained nodes could take the pod's replacement, the reasons of those that refuse it. */
  readonly refusals: ReadonlyMap<string, string> | undefined;
}

/** The rules whose findings come true when the pod is stopped. */
const RULES_ON_STOPS = new Set([
  'killed-at-end-of-grace',
  'fails-at-every-stop',
  'prestop-over-grace',
  'drain-over-grace',
  'shell-swallows-sigterm',
  'sigterm-lost',
  'sigterm-unhandled',
  'stop-signal-mismatch',
  'zero-grace-stateful',
  'no-drain-delay',
]);

/** The names of the pod's `emptyDir` volumes. kubectl evicts no running pod that has one without being told to. */
export function emptyDirsOf({ finished, analysis }: DrainedPod): string[] {
  const volumes = finished ? [] : (analysis.workload.template.spec.volumes ?? []);
  return volumes.flatMap(({ name, emptyDir }) => (emptyDir && name ? name : []));
}

/** Whether the drain evicts all the ready pods of this pod's workload. */
function takesAllReplicas(pod: DrainedPod, evicted: readonly DrainedPod[]): boolean {
  const ready = evicted.filter((one) => one.owner.uid === pod.owner.uid && one.ready && !one.deletion);
  return pod.ready && ready.length >= (pod.readyReplicas ?? Infinity);
}

function lossOfJob({ job }: DrainedPod, evicted: readonly DrainedPod[]): Loss {
  const fix = 'Cordon the node, and drain it once the Job has finished.';
  const failures = evicted.filter((one) => one.job?.uid === job?.uid && !one.finished && !one.deletion).length;
  if (job && failures > job.retriesLeft) {
    const message = 'The eviction takes the Job past its backoffLimit, so it fails and its work is not started again.';
    return { rule: 'job-fails', message, fix };
  }
  const message = "The Job's work starts again in a new pod, and by default that counts against its backoffLimit.";
  return { rule: 'job-starts-again', message, fix };
}

function withNoOtherNode(refusals: ReadonlyMap<string, string>, { nodes, mayAddNodes }: Drain): Loss {
  const fate =
    refusals.size < nodes.length
      ? 'tolerates the cordon, and comes back to a drained node'
      : `stays Pending${mayAddNodes ? ' unless an autoscaler adds a node' : ''}`;
  const reasons = refusals.size > 0 ? `: ${describeRefusals(refusals)}` : '';
  return {
    rule: 'no-other-node',
    message: `Its replacement ${fate}, since no other node can take it${reasons}.`,
    fix: 'Add a node that it can run on, or expect it to be down for as long as this one is.',
  };
}

function lossOf(pod: DrainedPod, { evicted, refusals }: Eviction, drain: Drain): Loss | undefined {
  if (!pod.controller) {
    const message = 'No controller will make this pod again, so --force ends it for good.';
    return {
      rule: 'pod-not-replaced',
      message,
      fix: `Keep its manifest first: kubectl get pod ${pod.name} -n ${pod.namespace} -o yaml`,
    };
  }
  if (pod.controller === 'Job') return lossOfJob(pod, evicted);
  if (refusals) return withNoOtherNode(refusals, drain);
  if (!takesAllReplicas(pod, evicted)) return undefined;
  const which =
    pod.readyReplicas === 1 ? 'its only ready replica' : `all ${pod.readyReplicas ?? 0} of its ready replicas`;
  const message = `The drain evicts ${which}, so it can be down until a replacement is ready.`;
  const fix =
    pod.controller === 'ReplicaSet' && pod.claims.length === 0
      ? 'If that matters, cordon first and start a replica on another node.'
      : 'If that matters, choose a quiet time.';
  return { rule: 'loses-only-replica', message, fix };
}

/** A PID 1 that only idles has no finding, since its kill loses nothing. It does cost the drain its whole grace period. */
function idleKills({ analysis: { timeline } }: DrainedPod): Effect[] {
  const killed = timeline.stops.filter(({ exits, sigkill }) => timeline.grace > 1 && exits.least >= sigkill.least);
  return killed.map(({ container }) => ({
    rule: 'killed-at-end-of-grace',
    severity: 'note',
    container,
    message: `${quote(container)} does not act on its stop signal, and will be killed after ${formatDuration(timeline.grace)}.`,
    fix: 'Make its PID 1 exit on that signal.',
  }));
}

export function costsOf(pod: DrainedPod, eviction: Eviction, drain: Drain): Effect[] {
  if (pod.finished || pod.deletion) return [];
  const { analysis, namespace } = pod;
  const loss = lossOf(pod, eviction, drain);
  // A delay is of no use where no other pod could take the requests.
  const bearing = analysis.findings.filter(
    ({ rule }) => RULES_ON_STOPS.has(rule) && !(loss && rule === 'no-drain-delay'),
  );
  const { findings } = applyOverrides(
    bearing,
    { namespace, now: drain.now, ignores: pod.ignoredByOwners },
    analysis.context.policy,
  );
  // The sidecar's volume holds nothing but a copy of the wrapper.
  const data = emptyDirsOf(pod).filter((name) => !(pod.injected && name === INJECTED_NAME));
  const lostData: Loss = {
    rule: 'emptydir-deleted',
    message: `--delete-emptydir-data deletes what is in ${listSome(data.map(quote))}.`,
    fix: 'Copy out whatever the app cannot make again.',
  };
  return [
    ...(loss ? [{ ...loss, severity: 'warning' as const }] : []),
    // An error here would read as an obstacle, which none of these is.
    ...findings.map(({ rule, message, fix, container, severity }): Effect => ({
      rule,
      message,
      fix,
      container,
      severity: severity === 'note' ? 'note' : 'warning',
    })),
    ...idleKills(pod).filter(
      ({ container }) => !bearing.some((one) => one.container === container && one.rule !== 'no-drain-delay'),
    ),
    ...(data.length > 0 ? [{ ...lostData, severity: 'note' as const }] : []),
  ];
}
