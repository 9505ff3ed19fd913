// What injection has done, or will do, to a pod. The timeline and the rules see injection only in this form.
import type { HookName } from './settings.js';
import type { Container, Limit } from './workload.js';

/** A hook that runs under the wrapper. */
export interface WrappedHook {
  readonly container: string;
  readonly hook: HookName;
  readonly limit: Limit;
  /** Whether the wrapper of this postStart returns at once, and a startup probe waits for the hook's result. */
  readonly handedOver?: boolean;
  /** How long the wrapper of this preStop waits before it runs the hook. */
  readonly delaySeconds?: number;
  /** Whether the timeout of this postStart is a default one, which doubles each time that it has killed the hook. */
  readonly doubles?: boolean;
  /** Whether the sidecar ends this blocking postStart once the watcher says that the pod is deleted or past its deadline. */
  readonly endsAtDelete?: boolean;
}

/** The wrapper doubles a timeout at most three times. */
const LONGEST_TIMEOUT_FACTOR = 8;

/** The timeout that a hook can have after any number of restarts. */
export function longestTimeout({ limit, doubles }: WrappedHook): number {
  return limit.seconds * (doubles ? LONGEST_TIMEOUT_FACTOR : 1);
}

/** The changes that injection makes to how a pod starts and stops. */
export interface Injection {
  readonly hooks: readonly WrappedHook[];
  /** The drain delay: how long the whole stop is put off. */
  readonly delaySeconds: number;
  /** The seconds added to the author's grace period: the drain delay, and a reserve for the time after SIGTERM. */
  readonly addedGrace: number;
}

export const NO_INJECTION: Injection = { hooks: [], delaySeconds: 0, addedGrace: 0 };

/** The entry of a list that is about this hook. An entry that names no hook is about the whole pod. */
export function entryFor<Entry extends { readonly container?: string; readonly hook?: HookName }>(
  entries: readonly Entry[],
  { name, container }: { readonly name: HookName; readonly container: Container },
): Entry | undefined {
  return entries.find((entry) => !entry.hook || (entry.hook === name && entry.container === container.name));
}

/** The seconds that the app has gained between SIGTERM and SIGKILL. */
export function reserveOf({ addedGrace, delaySeconds }: Injection): number {
  return Math.max(addedGrace - delaySeconds, 0);
}

/** The same injection, but within the grace period that the author wrote, and with no drain delay. */
export function withoutAddedTime({ hooks, delaySeconds: delay }: Injection): Injection {
  const undelayed = hooks.map((hook) => ({ ...hook, delaySeconds: Math.max((hook.delaySeconds ?? 0) - delay, 0) }));
  return { ...NO_INJECTION, hooks: undelayed };
}
