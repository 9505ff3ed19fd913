// A hook's handler as the wrapper's arguments, and back. Running pods carry this format, and
// wrapper/testdata/arguments.json checks the wrapper's own parser against it.
import { parseDuration } from '../../base/duration.js';
import { parseJson } from '../../base/json.js';
import { WRAPPER_NAME, WRAPPER_PATH } from './keys.js';
import { HOOK_OUTPUTS } from './policy.js';
import { resolvePort } from './ports.js';
import { handlerSchema, type HandlerSpec } from './schema.js';
import { memberOf, TIMEOUT_ACTIONS } from './settings.js';
import type { Container, Handler, Hook, Wrapping } from './workload.js';

const HAND_OVER = 'hand-over';

/** A command by which the wrapper stands in for a `sleep` or `httpGet` handler is read as that handler. */
export function toHandler({ exec, httpGet, sleep, tcpSocket }: HandlerSpec): Handler | undefined {
  if (exec) return fromCommand(exec.command ?? []);
  if (httpGet) return { type: 'httpGet', request: httpGet };
  if (sleep) return { type: 'sleep', seconds: sleep.seconds ?? 0 };
  return tcpSocket ? { type: 'tcpSocket' } : undefined;
}

export function sleepCommand(seconds: number): string[] {
  return [WRAPPER_PATH, 'sleep', String(seconds)];
}

/** The command of the startup probe that waits for a container's handed-over postStart. */
export function awaitCommand(container: string): string[] {
  return [WRAPPER_PATH, 'await', '--container', container];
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
      return handler.seconds >= 0 ? sleepCommand(handler.seconds) : undefined;
    case 'tcpSocket':
      return undefined;
  }
}

export function wrap(
  container: Container,
  hook: Hook,
  { limit, output, delaySeconds, handedOver }: Wrapping,
): string[] {
  return [
    ...[WRAPPER_PATH, 'run', '--hook', hook.name, '--timeout', limit.seconds < Infinity ? `${limit.seconds}s` : 'none'],
    ...['--on-timeout', limit.onTimeout, '--container', container.name],
    ...(output === 'tail' ? [] : ['--output', output]),
    ...(delaySeconds > 0 ? ['--delay', `${delaySeconds}s`] : []),
    ...(handedOver ? [`--${HAND_OVER}`] : []),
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
    const [flag = '', joined] = (words[index] ?? '').split('=', 2);
    const name = flag.replace(/^--?/, '');
    flags.set(name, joined ?? (name === HAND_OVER ? 'true' : words[++index]) ?? '');
  }
  return flags;
}

function fromCommand(command: readonly string[]): Handler {
  const exec: Handler = { type: 'exec', command };
  if (command[0] !== WRAPPER_PATH || (command[1] !== 'http-get' && command[1] !== 'sleep')) return exec;
  const argument = parseJson(command.at(-1) ?? '');
  const spec = command[1] === 'http-get' ? { httpGet: argument } : { sleep: { seconds: argument ?? '' } };
  return toHandler(handlerSchema.safeParse(spec).data ?? {}) ?? exec;
}

function readWrapping(flags: ReadonlyMap<string, string>, injected: boolean): Wrapping | undefined {
  const timeout = flags.get('timeout') ?? '';
  const seconds = timeout === 'none' ? Infinity : parseDuration(timeout);
  const onTimeout = memberOf(TIMEOUT_ACTIONS, flags.get('on-timeout') ?? 'kill');
  const output = memberOf(HOOK_OUTPUTS, flags.get('output') ?? 'tail');
  const delaySeconds = parseDuration(flags.get('delay') ?? '0');
  if (!seconds || !onTimeout || !output || delaySeconds === undefined) return undefined;
  return { limit: { seconds, onTimeout }, output, injected, delaySeconds, handedOver: flags.get(HAND_OVER) === 'true' };
}

/** The original handler and how it is wrapped, if this handler is a call of the wrapper. */
export function unwrap(handler: Handler): { handler: Handler; wrapping: Wrapping } | undefined {
  if (handler.type !== 'exec' || !callsWrapper(handler) || handler.command[1] !== 'run') return undefined;
  const { command } = handler;
  const separator = command.indexOf('--');
  if (separator < 0 || separator === command.length - 1) return undefined;
  const wrapping = readWrapping(readFlags(command.slice(2, separator)), command[0] === WRAPPER_PATH);
  return wrapping && { handler: fromCommand(command.slice(separator + 1)), wrapping };
}
