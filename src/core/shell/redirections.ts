// Redirections matter because containerd waits until every process has closed a hook's output.
import type { Redirect, Redirection } from 'unbash';
import { noteCall } from './external.js';
import { expandParts, expandWord, type Cursor } from './expansion.js';
import { innerScope, type Scope } from './scope.js';
import { CannotFollow } from './trace.js';
import { fail, merge, type Completion, type ShellState } from './state.js';
import type { Body } from './statements.js';

/** The most descriptors that may lead to the hook's output. Every redirection copies the list of them. */
const MAX_OUTPUTS = 16;
const OWN_DESCRIPTOR = /^\/(?:dev\/fd|proc\/self\/fd)\/(\d+)$/;

function descriptorNamed(operator: string, target: string): number | undefined {
  if (operator.endsWith('&') && /^\d+$/.test(target)) return Number(target);
  if (target === '/dev/stdout') return 1;
  if (target === '/dev/stderr') return 2;
  const [, number] = OWN_DESCRIPTOR.exec(target) ?? [];
  return number === undefined ? undefined : Number(number);
}

function descriptorsChanged({ operator, descriptor }: Redirect, target: string): number[] {
  if (descriptor?.type === 'FileDescriptor') return [descriptor.value];
  return operator.startsWith('&') || (operator === '>&' && !/^(?:\d+|-)$/.test(target)) ? [1, 2] : [1];
}

/** The descriptors that lead to the hook's output after these redirections, given those that did before. */
export function redirectOutputs(redirects: readonly Redirection[], before: readonly number[]): readonly number[] {
  let outputs = before;
  for (const redirect of redirects) {
    if (redirect.type !== 'Redirect' || redirect.operator.startsWith('<')) continue;
    const target = redirect.target?.value ?? '';
    const source = descriptorNamed(redirect.operator, target);
    const changed = descriptorsChanged(redirect, target);
    const others = outputs.filter((descriptor) => !changed.includes(descriptor));
    outputs = source !== undefined && outputs.includes(source) ? [...others, ...changed] : others;
    if (outputs.length > MAX_OUTPUTS) throw new CannotFollow();
  }
  return outputs;
}

/** Expands the targets, and says whether opening one of them can fail. */
function open(redirects: readonly Redirection[], cursor: Cursor, scope: Scope): boolean {
  scope.trace.charge(redirects.length);
  let mayFail = false;
  for (const redirect of redirects) {
    if (redirect.type === 'HereDoc') expandParts(redirect.body.parts ?? [], cursor, scope);
    const target = redirect.type !== 'HereDoc' && redirect.target ? expandWord(redirect.target, cursor, scope) : '';
    if (redirect.type !== 'Redirect' || /^(?:\d+|-|\/dev\/(?:null|stdout|stderr))$/.test(target)) continue;
    mayFail = true;
    if (redirect.operator.startsWith('>')) scope.trace.testedWords.add(target);
    const [, host, port] = /^\/dev\/tcp\/([^/]+)\/(\d+)$/.exec(target) ?? [];
    if (host && port) noteCall('/dev/tcp', [`${host}:${port}`], cursor.state, scope);
  }
  return mayFail;
}

export function redirected(redirects: readonly Redirection[], state: ShellState, scope: Scope, body: Body): Completion {
  if (redirects.length === 0) return body(state, scope);
  const cursor = { state };
  const mayFail = open(redirects, cursor, scope);
  const descriptors = redirectOutputs(redirects, scope.output.descriptors);
  const inner = innerScope(scope);
  inner.output = { descriptors };
  const result = body(cursor.state, inner);
  // A failed redirection is followed only in a condition, as in `until echo > /dev/tcp/db/5432`.
  return mayFail && scope.tested ? merge(result, fail(cursor.state)) : result;
}
