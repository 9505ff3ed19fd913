// A workload's containers, each with what its hooks and its main process do.
import { formatPath, type FieldPath } from '../../base/path.js';
import type { HookName } from '../workload/settings.js';
import { resolvePort } from '../workload/ports.js';
import type { Container, Handler, Hook, Workload } from '../workload/workload.js';
import { PodBudget, ReviewBudget } from './budget.js';
import { CANNOT_TELL, type Behaviour } from './command.js';
import type { ConfigFacts, ConfigSource } from './config-source.js';
import { mainProcessOf, type MainProcess } from './main-process.js';
import type { Readers } from '../shell/memo.js';
import { isMeshOwned, isRewrittenByIstio } from './mesh.js';
import { Mounts, Volumes } from './mounts.js';
import type { FailingCalls } from '../shell/trace.js';
import { isKnown } from '../shell/value.js';
import { exactly, INSTANT } from '../shell/span.js';
import { Variables } from './variables.js';

/** The ConfigMaps and Secrets that have been read so far, by their fact and name. */
type Sources = ReadonlyMap<string, ConfigSource>;

/** A hook, with what it does when it runs. */
export interface AnalysedHook extends Hook {
  readonly container: Container;
  readonly behaviour: Behaviour;
  /** A service mesh added the hook, and sets its own limit on it. */
  readonly meshOwned: boolean;
  /** A rule has found that it fails at once. Only `withFailedHooks` says so. */
  readonly hasFailed?: true;
  readonly sources: Sources;
  /** Whether the hook can succeed as it is, but fails or never ends if these calls always fail. */
  dependsOn(calls: FailingCalls): boolean;
}

/**
 * What a container is given by its pod, and by ConfigMaps and Secrets. A rule may read it freely: the engine works out
 * which findings rest on those objects.
 */
export interface ContainerContents {
  /** The text of the file at this path, if a ConfigMap or a Secret provides it. */
  readonly textAt: (path: string) => string | undefined;
  /** The paths of the files that ConfigMaps and Secrets are known to provide. */
  readonly mountedPaths: () => string[];
  /** The value of an environment variable, if the pod sets it and we can tell to what. */
  readonly variable: (name: string) => string | undefined;
  /** The names of the variables that the pod is known to set, those of `envFrom` included. */
  readonly variableNames: () => string[];
}

/** A container, with its analysed hooks and its response to being stopped. */
export interface AnalysedContainer
  extends Container, ContainerContents, MainProcess, Readonly<Record<HookName, AnalysedHook | undefined>> {
  /** The signal that the kubelet stops it with: `lifecycle.stopSignal`, or else `SIGTERM`. */
  readonly stopSignal: string;
  /** What has been read for its hooks, for its main process, and by the rules. */
  readonly sources: Sources;
}

/** The containers of a pod template in the order in which they start, and the hooks of them all. */
export interface AnalysedPod {
  readonly containers: readonly AnalysedContainer[];
  readonly hooks: readonly AnalysedHook[];
  /** The commands for which the answer is "cannot tell" only because the budget of work ran out. */
  readonly unread: readonly (readonly string[])[];
}

const ENDS_AT_ONCE: Behaviour = { ...CANNOT_TELL, duration: INSTANT, untilOutputCloses: INSTANT, risk: 'none' };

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

/** The readers tell each of `logs` where their answers came from. */
function readersOf(variables: Variables, mounts: Mounts, ...logs: Map<string, ConfigSource>[]): Readers {
  const note = (source: ConfigSource): void => {
    for (const log of logs) log.set(`${source.fact}/${source.name}`, source);
  };
  return { readEnv: (name) => variables.read(name, note), readFile: (path) => mounts.read(path, note) };
}

function contentsOf({ readEnv, readFile }: Readers, variables: Variables, mounts: Mounts): ContainerContents {
  return {
    mountedPaths: () => mounts.paths(),
    textAt(path) {
      const file = readFile(path);
      return typeof file === 'object' ? file.text : undefined;
    },
    variable(name) {
      const value = readEnv(name);
      return value !== undefined && isKnown(value) ? value : undefined;
    },
    variableNames: () => variables.names(),
  };
}

function analyseHook(
  hook: Hook,
  container: Container,
  readers: Readers,
  budget: PodBudget,
): Omit<AnalysedHook, 'sources'> {
  const { handler } = hook;
  const behaviour = behaviourOf(handler, container, (command) => budget.analyse(command, readers));
  return {
    container,
    behaviour,
    meshOwned: isMeshOwned(handler, container),
    dependsOn: (calls) =>
      handler.type === 'exec' &&
      behaviour.programs === 'named' &&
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
  facts: ConfigFacts = {},
  review = new ReviewBudget(),
): AnalysedPod {
  const budget = new PodBudget(review);
  const volumes = new Volumes(template.spec, facts);

  // All hooks are analysed first, so that a long main command cannot use up their steps.
  const withHooks = containers.map((container) => {
    const variables = new Variables(container.spec, facts);
    const mounts = new Mounts(container.spec, volumes);
    const sources = new Map<string, ConfigSource>();
    const hooks = container.hooks.map((hook): AnalysedHook => {
      const own = new Map<string, ConfigSource>();
      return { sources: own, ...analyseHook(hook, container, readersOf(variables, mounts, sources, own), budget) };
    });
    return { container, hooks, sources, variables, mounts, readers: readersOf(variables, mounts, sources) };
  });
  const analysed = withHooks.map(({ container, hooks, sources, variables, mounts, readers }): AnalysedContainer => {
    const contents = contentsOf(readers, variables, mounts);
    return {
      postStart: hooks.find(({ name }) => name === 'postStart'),
      preStop: hooks.find(({ name }) => name === 'preStop'),
      stopSignal: container.spec.lifecycle?.stopSignal ?? 'SIGTERM',
      ...mainProcessOf(container, template.spec, {
        textAt: contents.textAt,
        analyse: (command) => budget.analyse(command, readers),
      }),
      sources,
      ...contents,
      ...container,
      hooks,
    };
  });
  return { containers: analysed, hooks: withHooks.flatMap(({ hooks }) => hooks), unread: budget.unread };
}
