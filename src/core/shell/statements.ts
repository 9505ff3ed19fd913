// The shell's grammar: lists, branches, pipelines and subshells. `run` is the centre of the interpreter.
import type { AndOr, Case, CompoundList, If, Pipeline, PipelineNode, Statement } from 'unbash';
import { programName, READS_TO_THE_END } from '../catalog/programs.js';
import { hull, later } from './span.js';
import { runCommand } from './commands.js';
import { completeTest, runArithmeticTest, runExtendedTest } from './conditions.js';
import { expandWord } from './expansion.js';
import { startJob } from './jobs.js';
import { searchesNothing } from './known-output.js';
import { runLoop } from './loops.js';
import { matchesPattern } from './patterns.js';
import { redirected } from './redirections.js';
import {
  inCondition,
  innerScope,
  JumpTarget,
  noteWayOut,
  loopsAround,
  VARIABLES_PER_STEP,
  type Frame,
  type Scope,
} from './scope.js';
import { CannotFollow } from './trace.js';
import {
  copyOf,
  either,
  fail,
  join,
  mapResult,
  merge,
  negate,
  NO_RUNS,
  succeed,
  type Completion,
  type ShellState,
} from './state.js';

/** The commands inside a construct such as a subshell, ready to be run. */
export type Body = (state: ShellState, scope: Scope) => Completion;

function isExit(command: Statement['command']): boolean {
  return command.type === 'Command' && command.name?.text === 'exit';
}

export function runList({ commands }: { commands: readonly Statement[] }, entry: ShellState, scope: Scope): Completion {
  let result = succeed(entry);
  const last = scope.isLast ? commands.findLast(({ command }) => !isExit(command)) : undefined;
  const earlier = scope.isLast ? { ...scope, isLast: false } : scope;
  return scope.trace.nested(() => {
    for (const statement of commands) {
      const state = either(result);
      if (!state) break;
      const inner = statement === last ? scope : earlier;
      result = statement.background ? startJob(statement.command, state, inner) : run(statement.command, state, inner);
    }
    return result;
  });
}

/** Runs `body` in a process of its own: its time counts, but its variables, options and jobs are lost when it ends. */
export function subshell(state: ShellState, scope: Scope, body: Body): Completion {
  const exited = new JumpTarget();
  const frame = scope.frame.returned ? { ...scope.frame, returned: exited } : scope.frame;
  const inner = innerScope(scope);
  inner.exited = exited;
  inner.frame = frame;
  inner.loop = undefined;
  inner.output = { descriptors: scope.output.descriptors };
  inner.forks++;
  exited.add(body(state.jobsEnd ? { ...state, jobsEnd: undefined } : state, inner));
  return mapResult(exited.result, (end) => {
    const next = copyOf(end);
    next.variables = state.variables;
    next.errexit = state.errexit;
    next.jobsEnd = state.jobsEnd;
    return next;
  });
}

/** Sends runs to the end of the shell or, if a function's frame is given, to the end of that function. */
export function exit(result: Completion, scope: Scope, frame?: Frame): Completion {
  const state = either(result);
  if (state) noteWayOut(loopsAround(scope, frame?.caller), state);
  (frame?.returned ?? scope.exited).add(result);
  return NO_RUNS;
}

function applyErrexit(result: Completion, scope: Scope): Completion {
  const { ok, failed } = result;
  if (!failed?.errexit || scope.tested) return result;
  exit({ ok: undefined, failed }, scope);
  return failed.errexit === 'maybe' ? result : { ok, failed: undefined };
}

/** The scope inside a branch. Its commands are optional if there are `others`, runs that do not take it. */
function branch(scope: Scope, others: ShellState | undefined): Scope {
  if (!others || scope.optional) return scope;
  const inner = innerScope(scope);
  inner.optional = true;
  return inner;
}

function runAndOr({ commands, operators }: AndOr, entry: ShellState, scope: Scope): Completion {
  const condition = inCondition(scope);
  const required = innerScope(condition);
  required.mayFail = scope.mayFail;
  const lastOr = operators.lastIndexOf('||');
  let result: Completion = { ok: entry, failed: undefined };
  commands.forEach((command, index) => {
    const onFailure = index > 0 && operators[index - 1] === '||';
    const state = onFailure ? result.failed : result.ok;
    if (!state) return;
    const skipped = { ok: onFailure ? result.ok : undefined, failed: onFailure ? undefined : result.failed };
    // A command after `[ -f x ] &&` is optional. One after `mkdir x &&` is not, since only an error skips it.
    const others = skipped.failed?.leastWithoutError === Infinity ? undefined : either(skipped);
    const inner = branch(index <= lastOr ? condition : index < operators.length ? required : scope, others);
    // What runs after a failure is a fallback, and not the script's purpose.
    result = merge(skipped, run(command, state, onFailure && inner.isLast ? { ...inner, isLast: false } : inner));
  });
  return result;
}

function runIf(node: If, entry: ShellState, outer: Scope): Completion {
  let scope = outer;
  let result = NO_RUNS;
  let state: ShellState | undefined = entry;
  for (const { clause, then } of [node, ...node.elif]) {
    if (!state) return result;
    const tested = runList(clause, state, inCondition(scope));
    scope = branch(scope, tested.ok && tested.failed);
    if (tested.ok) result = merge(result, runList(then, tested.ok, scope));
    state = tested.failed;
  }
  return state ? merge(result, runList(node.else ?? { commands: [] }, state, scope)) : result;
}

function runCase({ word, items }: Case, entry: ShellState, outer: Scope): Completion {
  let scope = outer;
  const cursor = { state: entry };
  const value = expandWord(word, cursor, scope);
  let result = NO_RUNS;
  let unmatched: ShellState | undefined = cursor.state;
  for (const { pattern, body, terminator = ';;' } of items) {
    if (terminator !== ';;') throw new CannotFollow();
    if (!unmatched) return result;
    const matches = pattern.map((each) => matchesPattern(value, each, cursor, scope));
    const truth = matches.includes(true) || (matches.includes(undefined) ? undefined : false);
    const { ok, failed } = completeTest(truth, [value], unmatched, scope);
    scope = branch(scope, ok && failed);
    if (ok) result = merge(result, runList(body, ok, scope));
    unmatched = failed;
  }
  return unmatched ? merge(result, succeed(unmatched)) : result;
}

function readsToTheEnd(node: PipelineNode): boolean {
  return node.type === 'Command' && READS_TO_THE_END.has(programName(node.name?.text ?? ''));
}

/** The stages of a pipeline run side by side, and the shell waits for them all. */
function runStages(stages: readonly PipelineNode[], entry: ShellState, scope: Scope): Completion {
  const results = stages.map((stage) => subshell(entry, scope, (state, inner) => run(stage, state, inner)));
  // A stage whose reader may leave early can die of SIGPIPE at any time.
  const firstCertain = stages.findLastIndex((stage) => !readsToTheEnd(stage));
  let result = results.at(-1) ?? NO_RUNS;
  if (searchesNothing(stages, entry, scope)) result = { ok: undefined, failed: either(result) };
  results.slice(0, -1).forEach((stage, index) => {
    const end = either(stage) ?? entry;
    const elapsed = index >= firstCertain ? end.elapsed : hull(entry.elapsed, end.elapsed);
    result = mapResult(result, (state) => ({
      ...join(state, end),
      elapsed: later(state.elapsed, elapsed),
      leastWithoutError: Math.max(state.leastWithoutError, elapsed.least),
    }));
    const mayFail = scope.trace.pipefail && (stage.failed !== undefined || index < firstCertain);
    if (mayFail && result.ok) result = merge(result, fail(result.ok));
  });
  return result;
}

function runPipeline({ commands, prefixes }: Pipeline, state: ShellState, outer: Scope): Completion {
  const negated = prefixes.filter(({ type }) => type === 'Negation').length % 2 === 1;
  const scope = negated ? inCondition(outer) : outer;
  const [only] = commands;
  const result = only && commands.length === 1 ? run(only, state, scope) : runStages(commands, state, scope);
  return negated ? negate(result) : applyErrexit(result, scope);
}

export function run(node: PipelineNode | AndOr | CompoundList, state: ShellState, scope: Scope): Completion {
  scope.trace.charge(1 + state.variables.size / VARIABLES_PER_STEP);
  switch (node.type) {
    case 'Command':
      return applyErrexit(runCommand(node, state, scope), scope);
    case 'TestCommand':
      return applyErrexit(runExtendedTest(node.expression, state, scope), scope);
    case 'ArithmeticCommand':
      return applyErrexit(runArithmeticTest(node.expression, state, scope), scope);
    case 'Subshell':
      return applyErrexit(
        subshell(state, scope, (entry, inner) => runList(node.body, entry, inner)),
        scope,
      );
    case 'Pipeline':
      return runPipeline(node, state, scope);
    case 'AndOr':
      return runAndOr(node, state, scope);
    case 'CompoundList':
      return runList(node, state, scope);
    case 'BraceGroup':
      return runList(node.body, state, scope);
    case 'If':
      return runIf(node, state, scope);
    case 'Case':
      return runCase(node, state, scope);
    case 'While':
    case 'For':
    case 'ArithmeticFor':
      return runLoop(node, state, scope);
    case 'Redirected':
      return redirected(node.redirects, state, scope, (entry, inner) => run(node.command, entry, inner));
    case 'Function':
      scope.functions.set(node.name.value, { body: node.body, script: scope.script });
      return succeed(state);
    case 'Select':
    case 'Coproc':
      throw new CannotFollow();
  }
}
