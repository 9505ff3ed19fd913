// A hook's handler as the wrapper's arguments, and back. Running pods carry this format.
import { parseDuration } from '../../base/duration.js';
import { parseJson } from '../../base/json.js';
import { WRAPPER_NAME, WRAPPER_PATH } from './keys.js';
import { HOOK_OUTPUTS, type HookOutput } from './policy.js';
import { memberOf, TIMEOUT_ACTIONS } from './settings.js';
import { resolvePort } from './ports.js';
import { handlerSchema, type HandlerSpec } from './schema.js';
import type { Container, Handler, Hook, Limit, Wrapping } from './workload.js';

export function toHandler({ exec, httpGet, sleep, tcpSocket }: HandlerSpec): Handler | undefined {
  if (exec) return { type: 'exec', command: exec.command ?? [] };
  if (httpGet) return { type: 'httpGet', request: httpGet };
  if (sleep) return { type: 'sleep', seconds: sleep.seconds ?? 0 };
  return tcpSocket ? { type: 'tcpSocket' } : undefined;
}

/** The command that does what the handler does, if there can be one. */
export function asCommand(handler: Handler, container: Container): readonly string[] | undefined {
  switch (handler.type) {
    case 'exec':
      return handler.command.length > 0 ? handler.command : undefined;
    case 'httpGet': {
      const port = resolvePort(handler.request, container);
      if (port === undefined) return undefined;
      return [WRAPPER_PATH, 'http-get', '--port', String(port), JSON.stringify(handler.request)];
    }
    case 'sleep':
      return handler.seconds >= 0 ? [WRAPPER_PATH, 'sleep', String(handler.seconds)] : undefined;
    case 'tcpSocket':
      return undefined;
  }
}

export function wrap(container: Container, hook: Hook, limit: Limit, output: HookOutput): string[] {
  return [
    ...[WRAPPER_PATH, 'run', '--hook', hook.name, '--timeout', `${limit.seconds}s`],
    ...['--on-timeout', limit.onTimeout, '--container', container.name],
    ...(output === 'tail' ? [] : ['--output', output]),
    '--',
    ...(asCommand(hook.handler, container) ?? []),
  ];
}

export function callsWrapper(handler: Handler): boolean {
  const program = handler.type === 'exec' ? handler.command[0] : undefined;
  return program === WRAPPER_NAME || program?.endsWith(`/${WRAPPER_NAME}`) === true;
}

function readFlags(words: readonly string[]): Map<string, string> {
  const flags = new Map<string, string>();
  for (let index = 0; index < words.length; index++) {
    const [name = '', joined] = (words[index] ?? '').split('=', 2);
    flags.set(name.replace(/^--?/, ''), joined ?? words[++index] ?? '');
  }
  return flags;
}

function fromCommand(command: readonly string[]): Handler {
  const exec: Handler = { type: 'exec', command };
  if (command[0] !== WRAPPER_PATH) return exec;
  const argument = parseJson(command.at(-1) ?? '');
  const spec = command[1] === 'http-get' ? { httpGet: argument } : { sleep: { seconds: argument ?? '' } };
  return toHandler(handlerSchema.safeParse(spec).data ?? {}) ?? exec;
}

/** The original handler and its limit, if this handler is a call of the wrapper. */
export function unwrap(handler: Handler): { handler: Handler; wrapping: Wrapping } | undefined {
  if (handler.type !== 'exec' || !callsWrapper(handler) || handler.command[1] !== 'run') return undefined;
  const { command } = handler;
  const separator = command.indexOf('--');
  if (separator < 0 || separator === command.length - 1) return undefined;
  const flags = readFlags(command.slice(2, separator));
  const seconds = parseDuration(flags.get('timeout') ?? '');
  const onTimeout = memberOf(TIMEOUT_ACTIONS, flags.get('on-timeout') ?? 'kill');
  const output = memberOf(HOOK_OUTPUTS, flags.get('output') ?? 'tail');
  if (!seconds || !onTimeout || !output) return undefined;
  return {
    handler: fromCommand(command.slice(separator + 1)),
    wrapping: { limit: { seconds, onTimeout }, output, injected: command[0] === WRAPPER_PATH },
  };
}
