// A workload's containers, each with what its hooks and its main process do.
import type { HookName } from '../model/settings.js';
import { resolvePort } from '../model/ports.js';
import type { Container, Handler, Hook, Workload } from '../model/workload.js';
import { analyseCommand, CANNOT_TELL, STEPS_PER_COMMAND, type Behaviour } from './command.js';
import { sigtermResponse, type CommandAnalyser, type SigtermResponse } from './main-process.js';
import type { ReadEnv } from './memo.js';
import { isMeshOwned, isRewrittenByIstio } from './mesh.js';
import { UNKNOWN } from './shell/value.js';
import { exactly, INSTANT } from './span.js';

/** A hook, with what it does when it runs. */
export interface AnalysedHook extends Hook {
  readonly container: Container;
  readonly behaviour: Behaviour;
  /** A service mesh added the hook, and sets its own limit on it. */
  readonly meshOwned: boolean;
}

/** A container, with its analysed hooks and its response to being stopped. */
export interface AnalysedContainer extends Container, Readonly<Record<HookName, AnalysedHook | undefined>> {
  /** The signal that the kubelet stops it with: `lifecycle.stopSignal`, or else `SIGTERM`. */
  readonly stopSignal: string;
  /** What its main process does on that signal. */
  readonly onSigterm: SigtermResponse;
}

/** The containers of a pod template in the order in which they start, and the hooks of them all. */
export interface AnalysedPod {
  readonly containers: readonly AnalysedContainer[];
  readonly hooks: readonly AnalysedHook[];
}

/** Once a pod has used this many steps of the interpreter, the answer for its other commands is "cannot tell". */
const STEPS_PER_POD = 2 * STEPS_PER_COMMAND;

const ENDS_AT_ONCE: Behaviour = { ...CANNOT_TELL, duration: INSTANT, untilOutputCloses: INSTANT, risk: 'none' };

/** Most commands read no variable, so a container's are gathered only at the first read. */
function envReaderOf({ spec }: Container): ReadEnv {
  let env: ReadonlyMap<string, string> | undefined;
  // A value that comes from `valueFrom`, or that Kubernetes builds from other variables, is set but unknown.
  const gather = (): Map<string, string> =>
    new Map(spec.env?.map(({ name, value }) => [name ?? '', !value || value.includes('$(') ? UNKNOWN : value]));
  return (name) => (env ??= gather()).get(name);
}

function behaviourOf(handler: Handler, container: Container, analyse: CommandAnalyser): Behaviour {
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
      return { ...ENDS_AT_ONCE, mistake: 'tcp-socket' };
    case 'httpGet': {
      const port = resolvePort(handler.request, container);
      if (port === undefined) return { ...ENDS_AT_ONCE, mistake: 'unknown-port' };
      const call = { port, assumed: false, waits: false, needed: true, immediate: true, tested: false };
      // A rewritten request does not show which of the app's ports it ends at.
      const showsLocalPort = !handler.request.host && !isRewrittenByIstio(handler.request);
      return { ...CANNOT_TELL, localCalls: showsLocalPort ? [call] : [] };
    }
  }
}

export function analysePod({ containers, template }: Workload): AnalysedPod {
  let steps = STEPS_PER_POD;
  const analyserFor = (container: Container): CommandAnalyser => {
    const readEnv = envReaderOf(container);
    return (command) => {
      if (steps <= 0) return CANNOT_TELL;
      const analysed = analyseCommand(command, readEnv);
      steps -= analysed.steps;
      return analysed.behaviour;
    };
  };

  // All hooks are analysed first, so that a long main command cannot use up their steps.
  const hooksByContainer = containers.map((container) =>
    container.hooks.map((hook): AnalysedHook => ({
      container,
      behaviour: behaviourOf(hook.handler, container, analyserFor(container)),
      meshOwned: isMeshOwned(hook.handler, container),
      ...hook,
    })),
  );
  const analysed = containers.map((container, index): AnalysedContainer => {
    const hooks = hooksByContainer[index] ?? [];
    return {
      postStart: hooks.find(({ name }) => name === 'postStart'),
      preStop: hooks.find(({ name }) => name === 'preStop'),
      stopSignal: container.spec.lifecycle?.stopSignal ?? 'SIGTERM',
      onSigterm: sigtermResponse(container, template.spec, analyserFor(container)),
      ...container,
      hooks,
    };
  });
  return { containers: analysed, hooks: hooksByContainer.flat() };
}
