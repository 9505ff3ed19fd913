// A loop is followed for as long as its tests can be decided, and summed up from there on.
import type { ArithmeticFor, For, While } from 'unbash';
import { ANY_TIME, exactly, INSTANT } from '../span.js';
import { evaluate } from './arithmetic.js';
import { runArithmeticTest } from './conditions.js';
import { counterBetween, type Counter } from './counter.js';
import { braceRange, expandFields } from './expansion.js';
import { assign, deeper, Landing, leave, noteRisk, type Loop, type Scope } from './scope.js';
import {
  answer,
  changed,
  either,
  join,
  joinVariables,
  mapResult,
  merge,
  mishap,
  negate,
  NO_RUNS,
  spend,
  succeed,
  withProgressTest,
} from './state.js';
import type { Result, State, Variables } from './state.js';
import { runList } from './statements.js';
import { isKnown, PROGRESS, toInteger, UNKNOWN } from './value.js';

type LoopNode = While | For | ArithmeticFor;

/** Kept back for summing up, and for the rest of the script. */
const RESERVED_STEPS = 8000;

/** What decides whether a pass begins. `pass` counts from 0, and is undefined once the loop is being summed up. */
type Header = (state: State, pass: number | undefined, scope: Scope) => Result;

function forHeader({ name, wordlist }: For, cursor: { state: State }, scope: Scope): Header {
  scope.frame.usesArgs ||= !wordlist;
  const listed: string[] = [];
  let certain = true;
  for (const word of wordlist ?? []) {
    const range = braceRange(word, scope);
    if (!range) expandFields(word, listed, cursor, scope);
    for (const item of range ?? []) listed.push(item);
    // To any other shell `{1..30}` may be one word.
    certain &&= !range || scope.shell === 'bash';
  }
  const items = wordlist ? listed : (scope.frame.args ?? [UNKNOWN]);
  const known = items.every(isKnown);
  return (state, pass, { trace }) => {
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
}

function headerOf(node: LoopNode, cursor: { state: State }, outer: Scope): Header {
  switch (node.type) {
    case 'For':
      return forHeader(node, cursor, outer);
    case 'While':
      return (state, _, scope) => {
        const result = runList(node.clause, state, deeper(scope, { tested: true }));
        return node.kind === 'until' ? negate(result) : result;
      };
    case 'ArithmeticFor':
      evaluate(node.initialize, cursor, outer);
      return (state, pass, scope) => {
        const updated = { state };
        if (pass !== 0) evaluate(node.update, updated, scope);
        return node.test ? runArithmeticTest(node.test, updated.state, scope) : succeed(updated.state);
      };
  }
}

function sameVariables(a: Variables, b: Variables): boolean {
  if (a.size !== b.size) return false;
  for (const name of a.keys()) {
    if (a.get(name) !== b.get(name)) return false;
  }
  return true;
}

/** Forgets what changes from one pass to the next. A number that does so is a counter. */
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
  declaredByOnePass = Infinity;
  private passesLeft = NO_RUNS;
  private bodyMayFail = false;

  constructor(
    private readonly node: LoopNode,
    private readonly header: Header,
    outer: Scope,
  ) {
    this.loop = { broken: new Landing(), continued: new Landing(), outer: outer.loop, left: false, limited: false };
    this.scope = deeper(outer, { loop: this.loop, inLoop: true, worst: { risk: 'none' } });
  }

  get result(): Result {
    return merge(this.passesLeft, this.loop.broken.result);
  }

  /** Runs one pass, and gives the state in which the next one starts. */
  private pass(state: State, number: number | undefined): State | undefined {
    const { loop, scope } = this;
    const { ok, failed } = this.header(withProgressTest(state, false), number, scope);
    if (failed) {
      leave([loop], failed);
      // A loop ends with the status of its last pass.
      const ended = spend(withProgressTest(failed, false), INSTANT);
      const endedBadly = this.bodyMayFail ? mishap(ended) : undefined;
      this.passesLeft = merge(this.passesLeft, { ok: ended, failed: endedBadly });
    }
    loop.continued.result = NO_RUNS;
    const body = ok ? runList(this.node.body, ok, scope) : NO_RUNS;
    this.bodyMayFail ||= body.failed !== undefined;
    return join(either(body), either(loop.continued.result));
  }

  /** A way out that an earlier pass offered is of no use to the runs that are still in the loop. */
  private forgetWaysOut(): void {
    this.loop.left = false;
    this.loop.limited = false;
  }

  /** Stands for any number of further passes. Gives the state in which they go on, unless the loop has a limit. */
  private sumUp(last: State, next: State, tookTime: () => boolean): State | undefined {
    this.forgetWaysOut();
    let state = changed(next, { variables: widen(last.variables, next.variables) });
    for (;;) {
      const after = this.pass(state, undefined);
      const variables = joinVariables(state.variables, after?.variables ?? state.variables, after?.testedProgress);
      if (sameVariables(variables, state.variables)) break;
      state = changed(state, { variables });
    }
    if (this.loop.limited && !tookTime()) return undefined;
    state = spend(state, ANY_TIME);
    this.pass(state, undefined);
    return this.loop.limited ? undefined : state;
  }

  /** Runs every pass. Gives the state in which they may go on for ever, if they may. */
  follow(entry: State, tookTime: () => boolean): State | undefined {
    const { trace } = this.scope;
    let counter: Counter | undefined;
    for (let state = entry, pass = 0; ; pass++) {
      const { decisions } = trace;
      if (counter) trace.counters.push(counter);
      const next = this.pass(state, pass);
      if (counter) trace.counters.pop();
      if (!next) return undefined;
      if (pass === 0) this.declaredByOnePass = next.declared;
      const advanced = this.node.type !== 'While' || !sameVariables(state.variables, next.variables);
      const decided = trace.decisions > decisions;
      const ahead = counter ? counter.skip(state, next) : next;
      if (!ahead || !advanced || !decided || trace.steps < RESERVED_STEPS) return this.sumUp(state, next, tookTime);
      counter = this.node.type !== 'While' || ahead !== next ? undefined : counterBetween(state, next);
      state = ahead;
    }
  }
}

/** `while iptables -D …` repeats an action until there is nothing left to do it to. `until` and `while !` wait. */
function repeatsWhileItWorks(node: LoopNode): boolean {
  const first = node.type === 'While' && node.kind === 'while' ? node.clause.commands[0]?.command : undefined;
  return first?.type === 'Command' && !/^(?:true|:)$/.test(first.name?.text ?? '') && first.args[0]?.text !== '!';
}

export function runLoop(node: LoopNode, entry: State, outer: Scope): Result {
  const { trace } = outer;
  const { sleeps, timedCalls, callsAfterProgressTest } = trace;
  const tookTime = (): boolean => trace.timedCalls > timedCalls;
  const cursor = { state: entry };
  const run = new LoopRun(node, headerOf(node, cursor, outer), outer);
  trace.signalUnawaited = false;
  const endless = run.follow(cursor.state, tookTime);

  // Retries with a pause and a count declare a limit, as a timeout does.
  const pauses = trace.sleeps > sleeps;
  const { risk } = run.scope.worst;
  noteRisk(outer, risk === 'opaque' && pauses ? 'none' : risk);
  if (!endless) return run.result;

  const works = !pauses && run.loop.left && repeatsWhileItWorks(node);
  const mayGiveUp = trace.callsAfterProgressTest > callsAfterProgressTest;
  noteRisk(outer, works || mayGiveUp ? 'opaque' : 'wait');
  const result = run.loop.left ? run.result : merge(run.result, succeed(spend(endless, exactly(Infinity))));
  // However many passes were followed, a loop with no limit declares no more than one.
  return mapResult(result, (state) => changed(state, { declared: Math.min(state.declared, run.declaredByOnePass) }));
}
