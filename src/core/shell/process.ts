// What becomes of a shell's own process: the programs that it starts or turns into, and the signals that it traps.
import type { ParsedScript, SyntaxNode } from 'unbash';
import { followsForEver, isLocalTool, programName, SHELL_BUILTINS, wordSet } from '../catalog/programs.js';
import { VARIABLES_PER_STEP, type Scope } from './scope.js';
import { ANY_SIGNAL, trappedSignal } from './signals.js';
import { either, type Completion, type ShellState, type Variables } from './state.js';
import type { Place, Trace } from './trace.js';
import { isKnown, UNKNOWN } from './value.js';

/** A program that a script runs. */
export interface Started {
  readonly argv: readonly string[];
  readonly place: Place | undefined;
  /** The variables that the script has set, and its current folder. One that may not be exported is unknown. */
  readonly variables: Variables;
  /** The program's name is in a variable that the script has not set, which may as well hold `exec app`. */
  readonly isHidden: boolean;
  /** Its command starts with assignments, as `PORT=80 app` does. */
  readonly hasAssignments: boolean;
  readonly runsAs: 'command' | 'job' | 'subshell';
  /** Nothing but `exit` follows it. */
  readonly isLast: boolean;
  readonly inLoop: boolean;
  /** The signals for which the shell has an action by then. */
  readonly traps: readonly string[];
}

/** What a shell does with its own process as it runs a script. */
export interface ShellRun {
  /** The shell, by the name under which it is started. */
  readonly shell: string;
  readonly text: string;
  /** The script's path, unless it is given with `-c`. */
  readonly file: string | undefined;
  /** The last command, as far as it decides whether a shell replaces itself with it. */
  readonly endsWith: 'program' | 'redirected-program' | 'branch' | 'other';
  readonly execs: readonly Started[];
  /** The programs that can run for long, in the order in which the script comes to them. */
  readonly children: readonly Started[];
  /** The signals that the shell may handle or ignore. It holds `ANY_SIGNAL` where they cannot be told. */
  readonly signals: readonly string[];
  readonly waits: boolean;
  /** Some run does its work and ends well without `exec`. */
  readonly mayStay: boolean;
  readonly greatestSeconds: number;
  readonly sourcesUnreadFile: boolean;
  readonly hasUnknownEnvironment: boolean;
}

/** A shell runs these by itself, so it cannot replace itself with one. */
const BUILT_IN = wordSet('wait echo printf true false : exit test [ kill');
const BRANCHES = wordSet('If Case Subshell BraceGroup');

function endingOf({ commands }: ParsedScript): ShellRun['endsWith'] {
  const final = commands.at(-1);
  const command = final?.background ? undefined : final?.command;
  const last = command?.type === 'AndOr' ? command.commands.at(-1) : command;
  if (last?.type !== 'Command') return BRANCHES.has(last?.type ?? '') ? 'branch' : 'other';
  if (BUILT_IN.has(last.name?.text ?? '')) return 'other';
  return last.redirects.length === 0 ? 'program' : 'redirected-program';
}

function hasAssignments(node: SyntaxNode | undefined): boolean {
  return node?.type === 'Command' && node.prefix.some(({ type }) => type === 'Assignment');
}

/** The notes that the interpreter takes when it is asked what becomes of the shell, and not how long it takes. */
export class ShellProcess {
  waits = false;
  #script: Pick<ShellRun, 'shell' | 'text' | 'file' | 'endsWith'> | undefined;
  #traps: readonly string[] = [];
  readonly #execs = new Map<string, Started>();
  readonly #children = new Map<string, Started>();
  readonly #signals = new Set<string>();

  /** The summary, given how the script ended. It is undefined if the command started no script. */
  summarise(result: Completion, trace: Trace): ShellRun | undefined {
    return (
      this.#script && {
        ...this.#script,
        execs: [...this.#execs.values()],
        children: [...this.#children.values()],
        signals: [...this.#signals],
        waits: this.waits,
        mayStay: (result.ok?.elapsed.greatest ?? 0) > 0,
        greatestSeconds: either(result)?.elapsed.greatest ?? 0,
        sourcesUnreadFile: trace.sourcedUnreadFile,
        hasUnknownEnvironment: trace.hasUnknownEnvironment,
      }
    );
  }

  noteScript(tree: ParsedScript, text: string, { shell, script }: Scope): void {
    this.#script ??= { shell, text, file: script?.file, endsWith: endingOf(tree) };
  }

  noteTrap(action: string, names: readonly string[]): void {
    const signals = names.map(trappedSignal);
    for (const signal of signals) this.#signals.add(signal);
    const others = this.#traps.filter((signal) => !signals.includes(signal));
    this.#traps = action === '' || action === '-' ? others : [...others, ...new Set(signals)];
  }

  /** Code that we cannot read may set any trap. As the script's last command, it is more likely the app. */
  noteUnknownCode(state: ShellState, scope: Scope): void {
    if (scope.isLast) this.noteChild([UNKNOWN], state, scope);
    else if (scope.forks === 1) this.#signals.add(ANY_SIGNAL);
  }

  noteExec(argv: readonly string[], state: ShellState, scope: Scope): void {
    this.#note(this.#execs, argv, state, scope);
  }

  noteChild(argv: readonly string[], state: ShellState, scope: Scope): void {
    const [program, args] = [programName(argv[0] ?? ''), argv.slice(1)];
    const isBrief = SHELL_BUILTINS.has(program) || (isLocalTool(program, args) && !followsForEver(program, args));
    // In `if $verbose` the variable holds true or false.
    const isFlag = scope.tested && argv.length === 1 && !isKnown(program);
    if (!isBrief && !isFlag) this.#note(this.#children, argv, state, scope);
  }

  #note(list: Map<string, Started>, argv: readonly string[], { variables }: ShellState, scope: Scope): void {
    const { trace, forks, inBackground, inLoop, isLast } = scope;
    const key = `${scope.script?.file} ${trace.node?.pos} ${argv.join(' ')}`;
    if (list.has(key)) return;
    trace.charge(1 + variables.size / VARIABLES_PER_STEP);
    const words = trace.node?.type === 'Command' ? [trace.node.name, trace.node.args[0]] : [];
    const variable = /^"?\$\{?(\w+)/.exec(words[Number(words[0]?.text === 'eval')]?.text ?? '')?.[1] ?? '';
    list.set(key, {
      argv,
      place: trace.place,
      variables: new Map([...variables].map(([name, value]) => [name, trace.isExported(name) ? value : UNKNOWN])),
      isHidden: !isKnown(programName(argv[0] ?? '')) && !variables.has(variable),
      hasAssignments: hasAssignments(trace.node),
      runsAs: inBackground ? 'job' : forks > 1 ? 'subshell' : 'command',
      isLast,
      inLoop,
      traps: this.#traps,
    });
  }
}
