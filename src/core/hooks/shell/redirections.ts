import type { Redirect, Redirection } from 'unbash';
import { noteCall } from './external.js';
import { expandParts, expandWord, type Cursor } from './expansion.js';
import { BeyondLimits, charge, deeper, type Scope } from './scope.js';
import { fail, merge, type Result, type State } from './state.js';
import type { Runner } from './statements.js';

/** Every subshell and redirection copies the set of them. */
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

/** Changes `outputs` to the descriptors that still lead to the hook's output after these redirections. */
export function redirectOutputs(redirects: readonly Redirection[], outputs: Set<number>): Set<number> {
  for (const redirect of redirects) {
    if (redirect.type !== 'Redirect' || redirect.operator.startsWith('<')) continue;
    const target = redirect.target?.value ?? '';
    const source = descriptorNamed(redirect.operator, target);
    const leadsOut = source !== undefined && outputs.has(source);
    for (const number of descriptorsChanged(redirect, target)) {
      if (leadsOut) outputs.add(number);
      else outputs.delete(number);
    }
  }
  if (outputs.size > MAX_OUTPUTS) throw new BeyondLimits();
  return outputs;
}

/** Expands the targets, and says whether opening one of them can fail. */
function open(redirects: readonly Redirection[], cursor: Cursor, scope: Scope): boolean {
  charge(scope, redirects.length);
  let mayFail = false;
  for (const redirect of redirects) {
    if (redirect.type === 'HereDoc') expandParts(redirect.body.parts ?? [], cursor, scope);
    const target = redirect.type !== 'HereDoc' && redirect.target ? expandWord(redirect.target, cursor, scope) : '';
    if (redirect.type !== 'Redirect' || /^(?:\d+|-|\/dev\/(?:null|stdout|stderr))$/.test(target)) continue;
    mayFail = true;
    const [, host, port] = /^\/dev\/tcp\/([^/]+)\/(\d+)$/.exec(target) ?? [];
    if (host && port) noteCall('/dev/tcp', [`${host}:${port}`], cursor.state, scope);
  }
  return mayFail;
}

export function redirected(redirects: readonly Redirection[], state: State, scope: Scope, body: Runner): Result {
  if (redirects.length === 0) return body(state, scope);
  const cursor = { state };
  const mayFail = open(redirects, cursor, scope);
  const result = body(cursor.state, deeper(scope, { outputs: redirectOutputs(redirects, new Set(scope.outputs)) }));
  // Only a script that tests for it expects a redirection to fail.
  return mayFail && scope.tested ? merge(result, fail(cursor.state)) : result;
}
