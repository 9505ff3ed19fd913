// What injection has done, or will do, to a pod. The timeline and the rules see injection only in this form.
import type { HookName } from './settings.js';
import type { Container, Limit } from './workload.js';

/** A hook that runs under the wrapper. */
export interface PlannedHook {
  readonly container: string;
  readonly hook: HookName;
  readonly limit: Limit;
  /** Whether the limit is the user's own choice, and not a default. */
  readonly annotated: boolean;
}

/** The changes that injection makes to how a pod starts and stops. */
export interface Injection {
  readonly hooks: readonly PlannedHook[];
}

export const NO_INJECTION: Injection = { hooks: [] };

/** The entry of a list that is about this hook. An entry that names no hook is about the whole pod. */
export function entryFor<Entry extends { readonly container?: string; readonly hook?: HookName }>(
  entries: readonly Entry[],
  { name, container }: { readonly name: HookName; readonly container: Container },
): Entry | undefined {
  return entries.find((entry) => !entry.hook || (entry.hook === name && entry.container === container.name));
}
