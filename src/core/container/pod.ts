// A workload's containers, each with what its hooks and its main process do.
import { formatPath, type FieldPath } from '../../base/path.js';
import type { HookName } from '../workload/settings.js';
import { resolvePort } from '../workload/ports.js';
import type { Container, Handler, Hook, Workload } from '../workload/workload.js';
import { PodBudget, ReviewBudget } from './budget.js';
import { CANNOT_TELL, type Behaviour } from './command.js';
import { mainProcessOf, type MainProcess } from './main-process.js';
import { Origins, type Origin } from './origin.js';
import { ContainerView, type ContainerFacts } from './view.js';
import { withAbsentProgram } from './absent-program.js';
import { isMeshOwned, isRewrittenByIstio } from './mesh.js';
import { Volumes } from './mounts.js';
import type { FailingCalls } from '../shell/trace.js';
import { exactly, INSTANT } from '../shell/span.js';

/** A hook, with what it does when it runs. */
export interface AnalysedHook extends Hook {
  readonly container: Container;
  readonly behaviour: Behaviour;
  /** A service mesh added the hook, and sets its own timeout for it. */
  readonly meshOwned: boolean;
  /** A rule has found that it fails at once. Only `withFailedHooks` says so. */
  readonly hasFailed?: true;
  /** What its behaviour depends on, outside the object itself. */
  readonly origins: readonly Origin[];
  /** The same for the time that it takes, with the line that takes the most. */
  readonly originsOfTime: readonly Origin[];
  /** Whether the hook can succeed as it is, but fails or never ends if these calls always fail. */
  dependsOn(calls: FailingCalls): boolean;
}

/** A container, with its analysed hooks and its response to being stopped. */
export interface AnalysedContainer
  extends Container, MainProcess, Readonly<Record<HookName, AnalysedHook | undefined>> {
  /** Its command, variables and files. */
  readonly view: ContainerView;
  /** The signal that the kubelet stops it with. Where an unread image may set another, we assume SIGTERM. */
  readonly stopSignal: string;
}

/** The containers of a pod template in the order in which they start, and the hooks of them all. */
export interface AnalysedPod {
  readonly containers: readonly AnalysedContainer[];
  readonly hooks: readonly AnalysedHook[];
  /** The commands for which the answer is "cannot tell" only because the budget of work ran out. */
  readonly unread: readonly (readonly string[])[];
}

const ENDS_AT_ONCE: Behaviour = {
  ...CANNOT_TELL,
  duration: INSTANT,
  untilOutputCloses: INSTANT,
  risk: 'none',
  runsUnreadProgram: false,
};

function behaviourOf(
  handler: Handler,
  container: Container,
  analyse: (command: readonly string[]) => Behaviour,
): Behaviour {
  switch (handler.type) {
    case 'exec':
      return analyse(handler.command);
    case 'sleep': {
      const seconds = Math.max(handler.seconds, 0);
      const duration = exactly(seconds);
      return {
        ...ENDS_AT_ONCE,
        duration,
        untilOutputCloses: duration,
        leastBeforeSignal: seconds,
        declaredSeconds: seconds,
      };
    }
    case 'tcpSocket':
      return { ...ENDS_AT_ONCE, mistake: 'tcp-socket', failsAtOnce: true };
    case 'httpGet': {
      const port = resolvePort(handler.request, container);
      if (port === undefined) return { ...ENDS_AT_ONCE, mistake: 'unknown-port', failsAtOnce: true };
      const call = { port, assumed: false, waits: false, needed: true, immediate: true, mayFail: false };
      // A rewritten request does not show which of the app's ports it ends at.
      const showsLocalPort = !handler.request.host && !isRewrittenByIstio(handler.request);
      return { ...CANNOT_TELL, localCalls: showsLocalPort ? [call] : [] };
    }
  }
}

function analyseHook(hook: Hook, container: Container, view: ContainerView, budget: PodBudget): AnalysedHook {
  const { handler } = hook;
  const read = new Origins();
  const readers = view.readers(read.note);
  const written = behaviourOf(handler, container, (command) => budget.analyse(command, readers));
  const behaviour = withAbsentProgram(written, hook, container, view);
  return {
    container,
    behaviour,
    origins: read.at(behaviour.absentProgram?.place),
    originsOfTime: read.at(behaviour.slowest),
    meshOwned: isMeshOwned(handler, container),
    dependsOn: (calls) =>
      handler.type === 'exec' &&
      behaviour !== CANNOT_TELL &&
      !behaviour.mistake &&
      behaviour.makesCalls &&
      budget.canSucceed(handler.command, calls, readers) === false &&
      budget.canSucceed(handler.command, () => false, readers) === true,
    ...hook,
  };
}

/** The same pod, in which the hooks at these paths fail before they have done anything. */
export function withFailedHooks(pod: AnalysedPod, paths: readonly FieldPath[]): AnalysedPod {
  const failed = new Set(paths.map(formatPath));
  const asItRuns = (hook: AnalysedHook | undefined): AnalysedHook | undefined =>
    hook && failed.has(formatPath(hook.path)) ? { ...hook, behaviour: ENDS_AT_ONCE, hasFailed: true } : hook;
  const containers = pod.containers.map((container) => ({
    ...container,
    postStart: asItRuns(container.postStart),
    preStop: asItRuns(container.preStop),
  }));
  return { ...pod, containers };
}

export function analysePod(
  { containers, template }: Workload,
  facts: ContainerFacts = {},
  review = new ReviewBudget(),
): AnalysedPod {
  const budget = new PodBudget(review);
  const volumes = new Volumes(template.spec, facts);

  // All hooks are analysed first, so that a long main command cannot use up their steps.
  const withHooks = containers.map((container) => {
    const view = new ContainerView(container.spec, facts, volumes);
    return { container, view, hooks: container.hooks.map((hook) => analyseHook(hook, container, view, budget)) };
  });
  const analysed = withHooks.map(({ container, view, hooks }): AnalysedContainer => ({
    view,
    postStart: hooks.find(({ name }) => name === 'postStart'),
    preStop: hooks.find(({ name }) => name === 'preStop'),
    stopSignal: view.stopSignal ?? 'SIGTERM',
    ...mainProcessOf(container, template.spec, view, (command, readers) => budget.runShell(command, readers)),
    ...container,
    hooks,
  }));
  return { containers: analysed, hooks: withHooks.flatMap(({ hooks }) => hooks), unread: budget.unread };
}
