// A loop is followed while the outcome of its tests is known, and passes that are alike are added up. The rest is approximated.
import type { ArithmeticFor, For, While } from 'unbash';
import { ANY_TIME, exactly, INSTANT } from './span.js';
import { evaluate } from './arithmetic.js';
import { runArithmeticTest } from './conditions.js';
import { braceRange, expandFields } from './expansion.js';
import { afterPasses, passesAlike, type Pass } from './counted-loops.js';
import { argumentsOf, assign, inCondition, JumpTarget, noteWayOut, noteRisk, type Loop, type Scope } from './scope.js';
import { CannotFollow } from './trace.js';
import {
  answer,
  either,
  join,
  joinVariables,
  mapResult,
  merge,
  afterError,
  negate,
  NO_RUNS,
  sameVariables,
  spend,
  succeed,
  withProgressTest,
} from './state.js';
import type { Completion, ShellState, Variables } from './state.js';
import { runList } from './statements.js';
import { isKnown, PROGRESS, toInteger } from './value.js';

type LoopNode = While | For | ArithmeticFor;

/** The steps that a long loop must leave for its approximation and for the rest of the script. */
const RESERVED_STEPS = 8000;

/** What becomes of a shell's process may depend on a loop over its arguments, but not on how often it retries. */
const PASSES_FOR_PROCESS = 6;

/** The part of a loop that decides whether a pass begins. `pass` counts from 0, and is undefined in an approximation. */
interface Header {
  readonly run: (state: ShellState, pass: number | undefined, scope: Scope) => Completion;
  /** The variable of a loop over a known list, and the length of that list. */
  readonly list?: { readonly variable: string; readonly length: number };
}

function forHeader({ name, wordlist }: For, cursor: { state: ShellState }, scope: Scope): Header {
  const listed: string[] = [];
  let certain = true;
  for (const word of wordlist ?? []) {
    const range = braceRange(word, scope);
    if (!range) expandFields(word, listed, cursor, scope);
    for (const item of range ?? []) listed.push(item);
    // A shell other than bash may take `{1..30}` for one word.
    certain &&= !range || scope.shell === 'bash';
  }
  const items = wordlist ? listed : argumentsOf(cursor.state, scope);
  const known = items.every(isKnown);
  const run: Header['run'] = (state, pass, { trace }) => {
    if (pass === undefined || !known) {
      if (known) trace.noteBound([PROGRESS, String(items.length)]);
      return answer(withProgressTest(assign(state, name.value, PROGRESS, scope), true), undefined);
    }
    trace.decisions++;
    const item = items[pass];
    if (item === undefined) return { ok: undefined, failed: state };
    return {
      ok: assign(state, name.value, certain ? item : PROGRESS, scope),
      failed: certain || pass === 0 ? undefined : state,
    };
  };
  return { run, list: { variable: name.value, length: items.length } };
}

function headerOf(node: LoopNode, cursor: { state: ShellState }, outer: Scope): Header {
  switch (node.type) {
    case 'For':
      return forHeader(node, cursor, outer);
    case 'While':
      return {
        run(state, _, scope) {
          const result = runList(node.clause, state, inCondition(scope));
          return node.kind === 'until' ? negate(result) : result;
        },
      };
    case 'ArithmeticFor':
      evaluate(node.initialize, cursor, outer);
      return {
        run(state, pass, scope) {
          const updated = { state };
          if (pass !== 0) evaluate(node.update, updated, scope);
          // Nothing uses the value of the update.
          if (pass !== 0 && typeof scope.trace.uses?.at(-1) === 'string') scope.trace.uses.pop();
          return node.test ? runArithmeticTest(node.test, updated.state, scope) : succeed(updated.state);
        },
      };
  }
}

/** Makes unknown the variables that a pass has changed. A number that changed is taken for a counter. */
function widen(before: Variables, after: Variables): Variables {
  if (before === after) return before;
  const widened = new Map(joinVariables(before, after));
  for (const [name, value] of after) {
    const earlier = toInteger(before.get(name));
    if (earlier !== undefined && toInteger(value) !== undefined && Number(value) !== earlier)
      widened.set(name, PROGRESS);
  }
  return widened;
}

class LoopRun {
  readonly loop: Loop;
  readonly scope: Scope;
  /** The time declared up to the end of the first pass. */
  declaredByOnePass = Infinity;
  private endedByHeader = NO_RUNS;
  private bodyMayFail = false;
  /** Whether the outcome of the header was known in the last pass. */
  private headerDecided = false;

  constructor(
    private readonly node: LoopNode,
    private readonly header: Header,
    outer: Scope,
  ) {
    this.loop = {
      broken: new JumpTarget(),
      continued: new JumpTarget(),
      outer: outer.loop,
      hasWayOut: false,
      isBounded: false,
    };
    this.scope = { ...outer, loop: this.loop, inLoop: true, isLast: false, worst: { risk: 'none' } };
  }

  get result(): Completion {
    return merge(this.endedByHeader, this.loop.broken.result);
  }

  /** Runs one pass, and gives the state in which the next one starts. */
  private pass(state: ShellState, number: number | undefined): ShellState | undefined {
    const { loop, scope } = this;
    const { decisions } = scope.trace;
    const { ok, failed } = this.header.run(withProgressTest(state, false), number, scope);
    this.headerDecided = scope.trace.decisions > decisions;
    if (failed) {
      noteWayOut([loop], failed);
      // A loop ends with the status of its last pass.
      const ended = spend(withProgressTest(failed, false), INSTANT);
      const endedBadly = this.bodyMayFail ? afterError(ended) : undefined;
      this.endedByHeader = merge(this.endedByHeader, { ok: ended, failed: endedBadly });
    }
    loop.continued.result = NO_RUNS;
    const body = ok ? runList(this.node.body, ok, scope) : NO_RUNS;
    this.bodyMayFail ||= body.failed !== undefined;
    return join(either(body), either(loop.continued.result));
  }

  /** The runs that are still in the loop did not take its earlier ways out, so only later ones can end them. */
  private forgetWaysOut(): void {
    this.loop.hasWayOut = false;
    this.loop.isBounded = false;
  }

  /**
   * Stands in for any number of further passes, by running passes until no more variables become unknown. It returns
   * the state of the runs that may never leave the loop, or undefined if the loop has a bound.
   */
  private approximate(last: ShellState, next: ShellState, tookTime: () => boolean): ShellState | undefined {
    this.forgetWaysOut();
    let state = { ...next, variables: widen(last.variables, next.variables) };
    for (;;) {
      const after = this.pass(state, undefined);
      const variables = joinVariables(state.variables, after?.variables ?? state.variables, after?.testedProgress);
      if (sameVariables(variables, state.variables)) break;
      state = { ...state, variables };
    }
    if (this.loop.isBounded && !tookTime()) return undefined;
    state = spend(state, ANY_TIME);
    this.pass(state, undefined);
    return this.loop.isBounded ? undefined : state;
  }

  /** Runs the loop, and returns the state of the runs that may never leave it, if there are any. */
  follow(entry: ShellState, tookTime: () => boolean): ShellState | undefined {
    const { trace } = this.scope;
    const { list } = this.header;
    const uses = (trace.uses ??= []);
    let previous: Pass | undefined;
    for (let state = entry, number = 0; ; number++) {
      const [decisions, usesBefore] = [trace.decisions, uses.length];
      const next = this.pass(state, number);
      if (!next) return undefined;
      if (number === 0) this.declaredByOnePass = next.declared;
      const pass = { before: state, after: next, uses: uses.slice(usesBefore) };
      const alike = previous ? passesAlike(previous, pass, list && { ...list, left: list.length - number - 1 }) : 0;
      const isTooMuch = trace.steps < RESERVED_STEPS || (trace.process !== undefined && number >= PASSES_FOR_PROCESS);
      if (!this.advances(pass) || trace.decisions === decisions || alike === Infinity || isTooMuch)
        return this.approximate(state, next, tookTime);
      // The last of the passes that are alike is run too, since a way out of it gives the greatest time.
      const skipped = Math.max(alike - 1, 0);
      state = skipped > 0 ? afterPasses(pass, skipped, this.scope) : next;
      previous = skipped > 0 ? undefined : pass;
      number += skipped;
    }
  }

  /** Passes are worth following only while they go through a known list or change a variable. */
  private advances({ before, after }: Pass): boolean {
    const { type } = this.node;
    if (type === 'For') return this.headerDecided;
    return type === 'ArithmeticFor' || !sameVariables(before.variables, after.variables);
  }
}

/** Whether the loop repeats an action until it fails, as `while iptables -D …` does, rather than waiting for something. */
function repeatsWhileItWorks(node: LoopNode): boolean {
  const first = node.type === 'While' && node.kind === 'while' ? node.clause.commands[0]?.command : undefined;
  return first?.type === 'Command' && !/^(?:true|:)$/.test(first.name?.text ?? '') && first.args[0]?.text !== '!';
}

export function runLoop(node: LoopNode, entry: ShellState, outer: Scope): Completion {
  const { trace } = outer;
  const { sleeps, timedCalls, callsAfterProgressTest, uses } = trace;
  const tookTime = (): boolean => trace.timedCalls > timedCalls;
  const cursor = { state: entry };
  const run = new LoopRun(node, headerOf(node, cursor, outer), outer);
  trace.unawaited = undefined;
  const endless = run.follow(cursor.state, tookTime);
  trace.uses = uses;
  trace.moveTo(node, outer.script);

  // A counted retry loop with a pause shows that its author has bounded its time, so its opaque programs are no risk.
  const pauses = trace.sleeps > sleeps;
  const { risk } = run.scope.worst;
  noteRisk(outer, risk === 'opaque' && pauses ? 'none' : risk);
  if (!endless) {
    trace.noteDelay((either(run.result) ?? entry).declared - entry.declared, outer);
    return run.result;
  }

  // A script in a file is a whole program. A loop of it that never pauses goes through arguments or files, and one with no
  // way out may be left by a function from a file that we could not read.
  if (outer.script && !run.loop.hasWayOut && trace.sourcedUnreadFile) throw new CannotFollow();
  const works = !pauses && run.loop.hasWayOut && (outer.script !== undefined || repeatsWhileItWorks(node));
  const mayGiveUp = trace.callsAfterProgressTest > callsAfterProgressTest;
  noteRisk(outer, works || mayGiveUp ? 'opaque' : 'wait');
  if (!works) trace.noteDelay(Infinity, outer);
  const result = run.loop.hasWayOut ? run.result : merge(run.result, succeed(spend(endless, exactly(Infinity))));
  // A loop with no bound declares the time of one pass, however many passes were followed.
  return mapResult(result, (state) => ({ ...state, declared: Math.min(state.declared, run.declaredByOnePass) }));
}
