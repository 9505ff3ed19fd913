import type { AndOr, Case, CompoundList, If, Pipeline, PipelineNode, Statement } from 'unbash';
import { programName, READS_TO_THE_END } from '../programs.js';
import { hull, later } from '../span.js';
import { runCommand } from './commands.js';
import { decide, runArithmeticTest, runExtendedTest } from './conditions.js';
import { expandWord } from './expansion.js';
import { startJob } from './jobs.js';
import { runLoop } from './loops.js';
import { redirected } from './redirections.js';
import {
  BeyondLimits,
  charge,
  deeper,
  Landing,
  leave,
  loopsAround,
  VARIABLES_PER_STEP,
  type Frame,
  type Scope,
} from './scope.js';
import {
  changed,
  either,
  fail,
  join,
  mapResult,
  merge,
  negate,
  NO_RUNS,
  succeed,
  type Result,
  type State,
} from './state.js';
import { isKnown } from './value.js';

export type Runner = (state: State, scope: Scope) => Result;

export function runList({ commands }: { commands: readonly Statement[] }, entry: State, outer: Scope): Result {
  const scope = deeper(outer);
  let result = succeed(entry);
  for (const { command, background } of commands) {
    const state = either(result);
    if (!state) break;
    result = background ? startJob(command, state, scope) : run(command, state, scope);
  }
  return result;
}

/** Runs in a process of its own: time passes, but no variable, option or job comes back. */
export function subshell(state: State, scope: Scope, body: Runner): Result {
  const exited = new Landing();
  const { args, locals, returned, caller } = scope.frame;
  const frame = { args, usesArgs: false, locals, returned: returned && exited, caller };
  const inner = deeper(scope, {
    exited,
    frame,
    loop: undefined,
    outputs: new Set(scope.outputs),
    forks: scope.forks + 1,
  });
  exited.add(body(state.jobsEnd ? changed(state, { jobsEnd: undefined }) : state, inner));
  scope.frame.usesArgs ||= frame.usesArgs;
  const { variables, errexit, jobsEnd } = state;
  return mapResult(exited.result, (end) => changed(end, { variables, errexit, jobsEnd }));
}

/** Ends the shell or, given its frame, a function. */
export function exit(result: Result, scope: Scope, frame?: Frame): Result {
  const state = either(result);
  if (state) leave(loopsAround(scope, frame?.caller), state);
  (frame?.returned ?? scope.exited).add(result);
  return NO_RUNS;
}

function applyErrexit(result: Result, scope: Scope): Result {
  const { ok, failed } = result;
  if (!failed?.errexit || scope.tested) return result;
  exit({ ok: undefined, failed }, scope);
  return failed.errexit === 'maybe' ? result : { ok, failed: undefined };
}

/** The scope of a branch, given the runs that do not take it. */
function branch(scope: Scope, others: State | undefined): Scope {
  return others && !scope.optional ? deeper(scope, { optional: true }) : scope;
}

function runAndOr({ commands, operators }: AndOr, entry: State, scope: Scope): Result {
  const condition = deeper(scope, { tested: true });
  let result: Result = { ok: entry, failed: undefined };
  commands.forEach((command, index) => {
    const onFailure = operators[index - 1] === '||';
    const state = onFailure ? result.failed : result.ok;
    const skipped = { ok: onFailure ? result.ok : undefined, failed: onFailure ? undefined : result.failed };
    // What follows `mkdir x &&` is meant to run. What follows `[ -f x ] &&` need not.
    const others = skipped.failed?.intended === Infinity ? undefined : either(skipped);
    const inner = branch(index < operators.length ? condition : scope, others);
    result = state ? merge(skipped, run(command, state, inner)) : skipped;
  });
  return result;
}

function runIf(node: If, entry: State, outer: Scope): Result {
  let scope = outer;
  let result = NO_RUNS;
  let state: State | undefined = entry;
  for (const { clause, then } of [node, ...node.elif]) {
    if (!state) return result;
    const tested = runList(clause, state, deeper(scope, { tested: true }));
    scope = branch(scope, tested.ok && tested.failed);
    if (tested.ok) result = merge(result, runList(then, tested.ok, scope));
    state = tested.failed;
  }
  return state ? merge(result, runList(node.else ?? { commands: [] }, state, scope)) : result;
}

function isPlain(text: string): boolean {
  return isKnown(text) && !/[*?[]/.test(text);
}

function runCase({ word, items }: Case, entry: State, outer: Scope): Result {
  let scope = outer;
  const cursor = { state: entry };
  const subject = expandWord(word, cursor, scope);
  let result = NO_RUNS;
  const subjectIsPlain = isPlain(subject);
  let unmatched: State | undefined = cursor.state;
  for (const { pattern, body, terminator = ';;' } of items) {
    if (terminator !== ';;') throw new BeyondLimits();
    if (!unmatched) return result;
    const patterns = pattern.map((each) => expandWord(each, cursor, scope));
    const plain = subjectIsPlain && patterns.every(isPlain);
    const matchesAll = pattern.some(({ text }) => text === '*') || undefined;
    const { ok, failed } = decide(plain ? patterns.includes(subject) : matchesAll, [subject], unmatched, scope);
    scope = branch(scope, ok && failed);
    if (ok) result = merge(result, runList(body, ok, scope));
    unmatched = failed;
  }
  return unmatched ? merge(result, succeed(unmatched)) : result;
}

function readsToTheEnd(node: PipelineNode): boolean {
  return node.type === 'Command' && READS_TO_THE_END.has(programName(node.name?.text ?? ''));
}

/** The stages run side by side, and the shell waits for them all. */
function runStages(stages: readonly PipelineNode[], entry: State, scope: Scope): Result {
  const results = stages.map((stage) => subshell(entry, scope, (state, inner) => run(stage, state, inner)));
  // A stage whose reader may leave early can die of SIGPIPE at any time.
  const firstCertain = stages.findLastIndex((stage) => !readsToTheEnd(stage));
  let result = results.at(-1) ?? NO_RUNS;
  results.slice(0, -1).forEach((stage, index) => {
    const end = either(stage) ?? entry;
    const elapsed = index >= firstCertain ? end.elapsed : hull(entry.elapsed, end.elapsed);
    result = mapResult(result, (state) =>
      changed(join(state, end), {
        elapsed: later(state.elapsed, elapsed),
        intended: Math.max(state.intended, elapsed.least),
      }),
    );
    const mayFail = scope.trace.pipefail && (stage.failed !== undefined || index < firstCertain);
    if (mayFail && result.ok) result = merge(result, fail(result.ok));
  });
  return result;
}

function runPipeline({ commands, prefixes }: Pipeline, state: State, outer: Scope): Result {
  const negated = prefixes.filter(({ type }) => type === 'Negation').length % 2 === 1;
  const scope = negated ? deeper(outer, { tested: true }) : outer;
  const [only] = commands;
  const result = only && commands.length === 1 ? run(only, state, scope) : runStages(commands, state, scope);
  return negated ? negate(result) : applyErrexit(result, scope);
}

export function run(node: PipelineNode | AndOr | CompoundList, state: State, scope: Scope): Result {
  charge(scope, 1 + state.variables.size / VARIABLES_PER_STEP);
  for (const counter of scope.trace.counters) counter.noteCommand();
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
      scope.functions.set(node.name.value, node.body);
      return succeed(state);
    case 'Select':
    case 'Coproc':
      throw new BeyondLimits();
  }
}
