// A workload's containers, each with what its hooks and its main process do.
import type { HookName } from '../model/settings.js';
import { resolvePort } from '../model/ports.js';
import type { Container, Handler, Hook, Workload } from '../model/workload.js';
import { analyseCommand, CANNOT_TELL, STEPS_PER_COMMAND, type Behaviour } from './command.js';
import { sigtermResponse, type Runner, type SigtermResponse } from './main-process.js';
import { isMeshOwned, isRewrittenByIstio } from './mesh.js';
import { UNKNOWN } from './shell/value.js';
import { exactly, INSTANT } from './span.js';

export interface AnalysedHook extends Hook {
  readonly container: Container;
  readonly behaviour: Behaviour;
  /** A service mesh put it there, and has its own limit and reasons. */
  readonly meshOwned: boolean;
}

export interface AnalysedContainer extends Container, Readonly<Record<HookName, AnalysedHook | undefined>> {
  /** The signal that the kubelet stops it with: `lifecycle.stopSignal`, or else `SIGTERM`. */
  readonly stopSignal: string;
  /** What its main process does on that signal. */
  readonly onSigterm: SigtermResponse;
}

export interface AnalysedPod {
  readonly containers: readonly AnalysedContainer[];
  readonly hooks: readonly AnalysedHook[];
}

/** Once a pod has used this much, the answer for its other commands is "cannot tell". */
const STEPS_PER_POD = 2 * STEPS_PER_COMMAND;

const ENDS_AT_ONCE: Behaviour = { ...CANNOT_TELL, duration: INSTANT, untilOutputCloses: INSTANT, risk: 'none' };

/** A value that comes from elsewhere, or that Kubernetes builds from other variables, is set but unknown. */
function environmentOf({ spec }: Container): ReadonlyMap<string, string> {
  return new Map(spec.env?.map(({ name, value }) => [name ?? '', !value || value.includes('$(') ? UNKNOWN : value]));
}

function behaviourOf(handler: Handler, container: Container, run: Runner): Behaviour {
  switch (handler.type) {
    case 'exec':
      return run(handler.command);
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
      return { ...ENDS_AT_ONCE, fault: 'tcp-socket' };
    case 'httpGet': {
      const port = resolvePort(handler.request, container);
      if (port === undefined) return { ...ENDS_AT_ONCE, fault: 'unknown-port' };
      const call = { port, assumed: false, waits: false, needed: true, immediate: true, tested: false };
      // A rewritten request does not show which of the app's ports it ends at.
      const showsLocalPort = !handler.request.host && !isRewrittenByIstio(handler.request);
      return { ...CANNOT_TELL, localCalls: showsLocalPort ? [call] : [] };
    }
  }
}

// Objects are written out field by field here: a spread costs more than all the rules together.
export function analysePod(workload: Workload): AnalysedPod {
  let steps = STEPS_PER_POD;
  const runnerFor = (container: Container): Runner => {
    let env: ReadonlyMap<string, string> | undefined;
    return (command) => {
      if (steps <= 0) return CANNOT_TELL;
      const analysis = analyseCommand(command, () => (env ??= environmentOf(container)));
      steps -= analysis.steps;
      return analysis.behaviour;
    };
  };

  // Every hook comes before any main process, which may use up the steps.
  const hooks: AnalysedHook[] = [];
  const hooksOf = workload.containers.map((container) =>
    container.hooks.map(({ name, path, handler, wrapping }): AnalysedHook => {
      const behaviour = behaviourOf(handler, container, runnerFor(container));
      return { name, path, handler, wrapping, container, behaviour, meshOwned: isMeshOwned(handler, container) };
    }),
  );
  const containers = workload.containers.map((container, index): AnalysedContainer => {
    const { name, role, path, spec } = container;
    const own = hooksOf[index] ?? [];
    hooks.push(...own);
    const postStart = own.find((hook) => hook.name === 'postStart');
    const preStop = own.find((hook) => hook.name === 'preStop');
    const onSigterm = sigtermResponse(container, workload.template.spec, runnerFor(container));
    const stopSignal = spec.lifecycle?.stopSignal ?? 'SIGTERM';
    return { name, role, path, spec, hooks: own, postStart, preStop, stopSignal, onSigterm };
  });
  return { containers, hooks };
}
