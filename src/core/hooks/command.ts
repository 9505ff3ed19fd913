// Runs the interpreter over one command, and remembers the outcome: a rollout sends the same hooks again and again.
import { argvFault, hasUnexpandedVariable, type ArgvFault } from './argv-faults.js';
import { bareNumbers } from './declared-time.js';
import { localCalls, type LocalCall } from './local-calls.js';
import { runProgram } from './shell/external.js';
import {
  BeyondLimits,
  Landing,
  newFrame,
  Trace,
  type Call,
  type Environment,
  type Risk,
  type Scope,
} from './shell/scope.js';
import { either, START, type Result } from './shell/state.js';
import { isKnown } from './shell/value.js';
import { ANY_SIGNAL } from './signals.js';
import { ANY_TIME, later, type Span } from './span.js';

export type Fault = ArgvFault | 'split-script' | 'quoted-script' | 'syntax' | 'tcp-socket' | 'unknown-port';

/** What a command, or any other handler, does when it runs. */
export interface Behaviour {
  /** Until its main process exits. */
  readonly duration: Span;
  /** Until its output is closed as well, which is what containerd waits for. */
  readonly untilOutputCloses: Span;
  /** The least time before it ends, unless by a mishap, or signals the app. */
  readonly leastBeforeSignal: number;
  /** The most that its sleeps and timeouts add up to. */
  readonly declaredSeconds: number;
  /** Arguments that may be a timeout. */
  readonly bareNumbers: readonly number[];
  readonly risk: Risk;
  readonly fault?: Fault | undefined;
  readonly unexpandedVariable?: 'no-shell' | 'in-script' | undefined;
  /** The programs that it runs and that cannot be seen into: `named` ones, only ones named by a variable, or `none`. */
  readonly programs: 'named' | 'unnamed' | 'none';
  readonly holdsOutput: boolean;
  readonly signalsApp: boolean;
  readonly returnsRightAfterSignal: boolean;
  readonly localCalls: readonly LocalCall[];
  /** The signals that its shell traps, such as `SIGTERM`. It holds `ANY_SIGNAL` where they cannot be told. */
  readonly handledSignals: readonly string[];
}

export const CANNOT_TELL: Behaviour = {
  duration: ANY_TIME,
  untilOutputCloses: ANY_TIME,
  leastBeforeSignal: 0,
  declaredSeconds: 0,
  bareNumbers: [],
  risk: 'opaque',
  programs: 'unnamed',
  holdsOutput: false,
  signalsApp: false,
  returnsRightAfterSignal: false,
  localCalls: [],
  handledSignals: [ANY_SIGNAL],
};

/** A step is about one command of a script. */
export const STEPS_PER_COMMAND = 60_000;
const NOTICEABLE_SECONDS = 5;
const MAX_REMEMBERED = 256;
const MAX_REMEMBERED_CALLS = 64;
const MAX_REMEMBERED_LENGTH = 8 * 1024;

export interface Analysis {
  readonly behaviour: Behaviour;
  /** What it cost, or would have cost had it not been remembered. */
  readonly steps: number;
  readonly envRead: ReadonlyMap<string, string | undefined>;
}

function programsOf(calls: readonly Call[]): Behaviour['programs'] {
  if (calls.length === 0) return 'none';
  return calls.some(({ program }) => isKnown(program)) ? 'named' : 'unnamed';
}

function summarise(result: Result, trace: Trace, risk: Risk): Behaviour {
  const end = either(result);
  if (!end) return CANNOT_TELL;
  const calls = [...trace.calls.values()];
  const duration = { least: Math.min(end.elapsed.least, trace.killsOwnAt), greatest: end.elapsed.greatest };
  const held = end.outputCloses;
  const intended = !result.ok && end.intended === Infinity ? end.elapsed.least : end.intended;
  return {
    duration,
    untilOutputCloses: held ? later(duration, held) : duration,
    leastBeforeSignal: Math.min(intended, trace.signalsAt, trace.killsOwnAt),
    declaredSeconds: Math.max(end.declared, trace.largestBound),
    bareNumbers: bareNumbers(calls),
    // A script that kills its own processes may be its own watchdog.
    risk: risk === 'wait' && trace.killsOwnAt < Infinity ? 'opaque' : risk,
    fault: (['split-script', 'quoted-script', 'syntax'] as const).find((fault) => trace.faults.has(fault)),
    unexpandedVariable: trace.faults.has('kubernetes-variable') ? 'in-script' : undefined,
    programs: programsOf(calls),
    holdsOutput:
      held !== undefined && (held.greatest === Infinity || held.least > duration.greatest + NOTICEABLE_SECONDS),
    signalsApp: trace.signalsAt < Infinity,
    returnsRightAfterSignal: trace.signalUnawaited,
    localCalls: localCalls(calls),
    handledSignals: [...trace.handledSignals],
  };
}

function interpret(command: readonly string[], trace: Trace): Behaviour {
  const scope: Scope = {
    trace,
    shell: '',
    functions: new Map(),
    frame: newFrame([]),
    exited: new Landing(),
    loop: undefined,
    outputs: new Set([1, 2]),
    worst: { risk: 'none' },
    tested: false,
    optional: false,
    inLoop: false,
    inBackground: false,
    forks: 0,
    depth: 0,
  };
  try {
    const result = runProgram(command, START, scope);
    return summarise(result, trace, scope.worst.risk);
  } catch (error) {
    if (error instanceof BeyondLimits) return CANNOT_TELL;
    throw error;
  }
}

function analyse(command: readonly string[], env: Environment, length: number): Analysis {
  const trace = new Trace(env, STEPS_PER_COMMAND - command.length - length / 16);
  if (trace.steps < 0) return { behaviour: CANNOT_TELL, steps: 0, envRead: trace.envRead };
  const ran = interpret(command, trace);
  const fault = argvFault(command) ?? ran.fault;
  const bare = hasUnexpandedVariable(command, (name) => trace.readEnv(name) !== undefined);
  // What a malformed hook would go on to do is beside the point: one finding says it all.
  let behaviour = ran;
  if (fault) behaviour = { ...CANNOT_TELL, risk: 'none', fault };
  else if (bare) behaviour = { ...ran, unexpandedVariable: 'no-shell' };
  return { behaviour, steps: STEPS_PER_COMMAND - trace.steps, envRead: trace.envRead };
}

function holdsFor({ envRead }: Analysis, env: Environment): boolean {
  for (const [name, value] of envRead) {
    if (env().get(name) !== value) return false;
  }
  return true;
}

let remembered = new Map<string, Analysis>();

export function analyseCommand(command: readonly string[], env: Environment): Analysis {
  const key = JSON.stringify(command);
  const known = remembered.get(key);
  if (known && holdsFor(known, env)) return known;

  const analysis = analyse(command, env, key.length);
  const size = [...analysis.envRead.values()].reduce((total, value) => total + (value?.length ?? 0), key.length);
  if (
    size <= MAX_REMEMBERED_LENGTH &&
    analysis.behaviour.bareNumbers.length + analysis.behaviour.localCalls.length <= MAX_REMEMBERED_CALLS
  ) {
    // Starting afresh lets the collector take the old entries young; evicting one by one would not.
    if (remembered.size >= MAX_REMEMBERED) remembered = new Map();
    remembered.set(key, analysis);
  }
  return analysis;
}
