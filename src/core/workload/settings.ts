import { parseDuration } from '../../base/duration.js';

export const HOOK_NAMES = ['postStart', 'preStop'] as const;
export const TIMEOUT_ACTIONS = ['kill', 'detach'] as const;
const HAND_OVERS = ['auto', 'always', 'never'] as const;

/** Whether a postStart is handed over. `always` does so even if later containers then start before it has ended. */
export type HandOver = (typeof HAND_OVERS)[number];
/** The name of one of a container's two lifecycle hooks. */
export type HookName = (typeof HOOK_NAMES)[number];
/** What the wrapper does at a hook's timeout: end its processes, or leave them running. */
export type TimeoutAction = (typeof TIMEOUT_ACTIONS)[number];
/** The value of a timeout annotation: seconds, or `none` to leave the hook unwrapped. */
export type Timeout = number | 'none';

/** An annotation such as `90s,web=5m`: a value for the whole pod, and values for single containers. */
export interface PerContainer<Value> {
  readonly pod: Value | undefined;
  readonly containers: ReadonlyMap<string, Value>;
  /** The items that were not understood. The others still hold. */
  readonly rejected: readonly string[];
}

const UNSET: PerContainer<never> = { pod: undefined, containers: new Map<string, never>(), rejected: [] };

export function splitList(text: string | undefined): string[] {
  return (text?.split(',') ?? []).map((item) => item.trim()).filter((item) => item !== '');
}

export function memberOf<Value extends string>(values: readonly Value[], text: string | undefined): Value | undefined {
  return values.find((value) => value === text);
}

function parsePerContainer<Value>(
  text: string | undefined,
  parse: (value: string) => Value | undefined,
): PerContainer<Value> {
  if (text === undefined) return UNSET;
  let pod: Value | undefined;
  const containers = new Map<string, Value>();
  const rejected: string[] = text.trim() === '' ? [''] : [];
  for (const item of splitList(text)) {
    const equals = item.indexOf('=');
    const value = parse(item.slice(equals + 1).trim());
    if (value === undefined) rejected.push(item);
    else if (equals < 0) pod = value;
    else containers.set(item.slice(0, equals).trim(), value);
  }
  return { pod, containers, rejected };
}

function parseTimeout(text: string): Timeout | undefined {
  if (text === 'none') return text;
  const seconds = parseDuration(text);
  return seconds ? Math.ceil(seconds) : undefined;
}

export function parseTimeouts(text: string | undefined): PerContainer<Timeout> {
  return parsePerContainer(text, parseTimeout);
}

export function parseTimeoutActions(text: string | undefined): PerContainer<TimeoutAction> {
  return parsePerContainer(text, (value) => memberOf(TIMEOUT_ACTIONS, value));
}

export function parseHandOver(text: string | undefined): PerContainer<HandOver> {
  return parsePerContainer(text, (value) => memberOf(HAND_OVERS, value));
}

/** A `drain-delay` label in whole seconds, where `none` is 0. */
export function parseDelay(text: string | undefined): number | undefined {
  const seconds = text === 'none' ? 0 : parseDuration(text ?? '');
  return seconds && Math.ceil(seconds);
}

export function settingFor<Value>(setting: PerContainer<Value>, container: string): Value | undefined {
  return setting.containers.get(container) ?? setting.pod;
}
