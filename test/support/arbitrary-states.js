// What a cluster may say of a pod: its status, its events and its recorded stops.
import fc from 'fast-check';
import { HOOK_OUTCOMES, STOP_OUTCOMES } from '#lib/core/workload/stop-report.js';

export const NOW = 1_800_000_000;

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const time = fc.constantFrom(0, 20, 100, 4000).map((seconds) => new Date((NOW - seconds) * 1000).toISOString());
const hook = fc.constantFrom('postStart', 'preStop');
const seconds = fc.constantFrom(0, 3, 28, 600);

/** Endings for `stopsOf`. */
export const endings = fc.array(
  fc.record({
    seconds,
    exitCode: fc.constantFrom(0, 137),
    outcome: fc.constantFrom(...STOP_OUTCOMES),
    sigterm: optional(fc.constantFrom('handled', 'unhandled')),
    hooks: fc.array(fc.record({ hook, seconds, outcome: fc.constantFrom(...HOOK_OUTCOMES) }), { maxLength: 1 }),
  }),
  { maxLength: 4 },
);

const state = fc.oneof(
  fc.record({
    waiting: fc.record({ reason: fc.constantFrom('ContainerCreating', 'ImagePullBackOff', 'CrashLoopBackOff') }),
  }),
  fc.record({ running: fc.record({ startedAt: time }) }),
  fc.record({ terminated: fc.record({ exitCode: fc.nat(1), finishedAt: time }) }),
);

/** The state of a pod. Its containers take their statuses from `statuses` in turn. */
export const podState = fc.record({
  phase: fc.constantFrom('Pending', 'Running', 'Running', 'Failed'),
  startTime: time,
  deletionTimestamp: optional(time),
  finalizers: fc.array(fc.string({ unit: 'binary', maxLength: 300 }), { maxLength: 2 }),
  statuses: fc.array(fc.record({ state, ready: fc.boolean(), started: fc.boolean() }), { minLength: 1, maxLength: 3 }),
  node: fc.constantFrom('ready', 'ready', 'down', 'gone'),
});

/** A Pod in that state, and without its nulls, as the API server would give it. */
export function inState(written, { phase, startTime, deletionTimestamp, finalizers, statuses }) {
  const pod = JSON.parse(JSON.stringify(written, (_key, value) => value ?? undefined));
  const statusesOf = (containers = []) =>
    containers.map(({ name }, index) => ({ name, ...statuses[index % statuses.length] }));
  const { containers, initContainers } = pod.spec;
  return {
    ...pod,
    metadata: { ...pod.metadata, deletionTimestamp, finalizers },
    status: {
      phase,
      startTime,
      containerStatuses: statusesOf(containers),
      initContainerStatuses: statusesOf(initContainers),
    },
  };
}
