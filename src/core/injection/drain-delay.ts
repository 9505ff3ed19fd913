// The mutation that puts off a pod's whole stop, so that requests have stopped arriving by the time it is signalled.
import { valueAt } from '../../base/path.js';
import type { AnalysedContainer } from '../container/pod.js';
import { remove, set, type Edit } from '../workload/edit.js';
import { entryFor, type WrappedHook } from '../workload/injection.js';
import { isBefore } from '../workload/kubernetes-version.js';
import type { Container, Workload } from '../workload/workload.js';
import { sleepCommand, toHandler } from '../workload/wrapped-hook.js';
import { roomToRaiseGrace } from '../timeline/grace-caps.js';
import { wantedDelay } from './eligibility.js';
import { hasLowMemory } from './choose-timeout.js';
import type { Mutation, MutationInput } from './mutation.js';
import type { Plan, Skip, SkipReason } from './plan.js';
import { obstacleToWrapping, withWrappedPreStop } from './wrap-prestop.js';

/**
 * A native sidecar is signalled only after the app has gone, so it has to wait only if it has a preStop. A mesh's own
 * preStop need not wait either: it starts a graceful drain, during which the proxy goes on passing requests.
 */
function mustWait({ role, preStop }: AnalysedContainer): boolean {
  return role === 'app' || (preStop !== undefined && !preStop.meshOwned);
}

/** Whether the container waits in a sleep that is its whole preStop. Any other waits in the wrapper of its hook. */
function waitsInSleep({ preStop }: AnalysedContainer, plan: Plan): boolean {
  return !preStop || (preStop.handler.type === 'sleep' && !entryFor(plan.hooks, preStop));
}

/** The `sleep` handler is on by default from 1.30. Before that, the wrapper stands in for it. */
function sleepsNatively({ spec }: Container, { context }: MutationInput): boolean {
  const present = spec.lifecycle?.preStop;
  return present?.sleep || present?.exec ? !present.exec : !isBefore(context.kubernetesVersion, 30);
}

/** The seconds of the sleep that the object has as the container's preStop, a drain delay included. */
function presentSleep({ spec }: Container): number | undefined {
  const handler = toHandler(spec.lifecycle?.preStop ?? {});
  return handler?.type === 'sleep' ? handler.seconds : undefined;
}

/** The sleep that the container is to have as its preStop, if it waits in one. */
function plannedSleep(container: AnalysedContainer, plan: Plan): number | undefined {
  const handler = container.preStop?.handler;
  if (handler?.type === 'sleep') return handler.seconds + plan.delaySeconds;
  return plan.delaySeconds > 0 ? plan.delaySeconds : undefined;
}

/** A wrapper's `--delay` that no record accounts for, as in a copy of a pod that has lost its annotations. */
function unrecordedDelay({ preStop }: AnalysedContainer, { graceRecord }: Workload): number {
  return Math.max((preStop?.wrapping?.delaySeconds ?? 0) - (graceRecord?.delay ?? 0), 0);
}

/** How long the container is sure to do nothing but wait, without the delay that is being planned. */
function ownWait(container: AnalysedContainer, workload: Workload): number {
  const handler = container.preStop?.handler;
  return unrecordedDelay(container, workload) + (handler?.type === 'sleep' ? handler.seconds : 0);
}

function obstacle(container: AnalysedContainer, plan: Plan, input: MutationInput): SkipReason | undefined {
  const { preStop } = container;
  if (preStop && !waitsInSleep(container, plan)) return obstacleToWrapping(preStop, plan, input, 'prestop-request');
  return !sleepsNatively(container, input) && hasLowMemory(container, input.workload) ? 'low-memory' : undefined;
}

/** To delay only some containers would change the order of the stop, so one obstacle calls the delay off. */
function firstObstacle(waiting: readonly AnalysedContainer[], plan: Plan, input: MutationInput): Skip | undefined {
  for (const container of waiting) {
    const reason = obstacle(container, plan, input);
    if (reason) return { reason, container: container.name, hook: 'preStop' };
  }
  return undefined;
}

/**
 * Whether the pod needs no delay, which also keeps a copy of a delayed pod from being delayed twice. A debug copy may
 * have a further container that does not wait, but it has no labels, and so no Service sends it requests.
 */
function waitsAlready(waiting: readonly AnalysedContainer[], seconds: number, workload: Workload): boolean {
  const waits = (container: AnalysedContainer): boolean => ownWait(container, workload) >= seconds;
  const hasLabels = Object.keys(workload.template.metadata.labels).length > 0;
  return waiting.every(waits) || (!hasLabels && waiting.some(waits));
}

function decide(plan: Plan, input: MutationInput): Plan {
  const { workload, context, pod } = input;
  const delaySeconds = wantedDelay(workload, context);
  const waiting = pod.containers.filter(mustWait);
  if (waitsAlready(waiting, delaySeconds, workload)) return plan;
  const addedGrace = plan.addedGrace + delaySeconds;
  if (addedGrace > roomToRaiseGrace(workload, context)) return { ...plan, delaySkip: { reason: 'grace-capped' } };
  const delaySkip = firstObstacle(waiting, plan, input);
  if (delaySkip) return { ...plan, delaySkip };
  const hooks = waiting.flatMap((container) => (waitsInSleep(container, plan) ? [] : (container.preStop ?? [])));
  return hooks.reduce((next, hook) => withWrappedPreStop(next, hook, 'delayed'), { ...plan, delaySeconds, addedGrace });
}

/** The containers whose preStop is, or is to be, the wrapper's stand-in for a `sleep` handler. */
export function sleepersInWrapper(plan: Plan, input: MutationInput): AnalysedContainer[] {
  return sleepers(plan, input).filter(
    (container) => plannedSleep(container, plan) !== undefined && !sleepsNatively(container, input),
  );
}

function sleepers(plan: Plan, { pod }: MutationInput): AnalysedContainer[] {
  return pod.containers.filter((container) => mustWait(container) && waitsInSleep(container, plan));
}

function editSleep(container: AnalysedContainer, plan: Plan, input: MutationInput): Edit[] {
  const seconds = plannedSleep(container, plan);
  const path = [...container.path, 'lifecycle', 'preStop'];
  if (seconds === presentSleep(container)) return [];
  if (seconds === undefined) return [remove(path)];
  return [
    set(path, sleepsNatively(container, input) ? { sleep: { seconds } } : { exec: { command: sleepCommand(seconds) } }),
  ];
}

/** Gives the entry of each wrapped preStop the seconds that its wrapper waits, where those are any. */
function withDelays<Entry extends WrappedHook>(
  hooks: readonly Entry[],
  { pod }: MutationInput,
  delayOf: (container: AnalysedContainer) => number,
): Entry[] {
  const delays = new Map(pod.containers.map((container) => [container.name, delayOf(container)]));
  return hooks.map((entry) => {
    const delaySeconds = entry.hook === 'preStop' && delays.get(entry.container);
    return delaySeconds ? { ...entry, delaySeconds } : entry;
  });
}

export const drainDelay: Mutation = {
  recognise: (found, input) => ({
    ...found,
    hooks: withDelays(found.hooks, input, ({ preStop }) => preStop?.wrapping?.delaySeconds ?? 0),
    delaySeconds: input.workload.graceRecord?.delay ?? 0,
  }),

  plan(first, input) {
    const plan = decide(first, input);
    const delayOf = (container: AnalysedContainer): number =>
      plan.delaySeconds + unrecordedDelay(container, input.workload);
    return { ...plan, hooks: withDelays(plan.hooks, input, delayOf) };
  },

  edits: (plan, input) => sleepers(plan, input).flatMap((container) => editSleep(container, plan, input)),

  restore: ({ containers, old: oldPod }) =>
    containers.flatMap(({ container, old }) => {
      const delayed = presentSleep(old);
      const original = old.hooks.find(({ name }) => name === 'preStop')?.handler;
      const applied = toHandler(container.spec.lifecycle?.preStop ?? {});
      const isOriginal = original?.type === 'sleep' ? presentSleep(container) === original.seconds : !applied;
      if (delayed === undefined || delayed === presentSleep(container) || !isOriginal) return [];
      const field = ['lifecycle', 'preStop'];
      return [set([...container.path, ...field], valueAt(oldPod.object, [...old.path, ...field]))];
    }),
};
