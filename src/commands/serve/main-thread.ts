// How much of a review the main thread does itself. These limits decide where a review is answered, and never how.
import { type Container, type Facts, KEY_PREFIX, type Labels, type Workload } from '../../core/index.js';

/** Limits on the work of one review. Each is a count, and stands for 10 to 20 ms of work on the costliest input. */
export interface WorkLimits {
  /** The JSON values in the body. */
  values: number;
  /** The containers of a workload, which some rules compare in pairs. */
  containers: number;
  /** The characters in a workload's commands, arguments and hooks, and in its labels and annotations of ours. */
  textLength: number;
  /** The characters in the values of its variables. */
  envLength: number;
  /** The characters in its ConfigMaps, counted again for each mount and `envFrom` through which they may be read. */
  configLength: number;
  /** The steps of the shell interpreter. */
  steps: number;
}

export const MAIN_THREAD: WorkLimits = {
  values: 5000,
  containers: 24,
  textLength: 8 * 1024,
  envLength: 16 * 1024,
  configLength: 16 * 1024,
  steps: 2500,
};

function sumOf<Item>(items: Iterable<Item> | null | undefined, amountOf: (item: Item) => number): number {
  let total = 0;
  for (const item of items ?? []) total += amountOf(item);
  return total;
}

function argvLength(argv: readonly string[] | null | undefined): number {
  return sumOf(argv, ({ length }) => length + 1);
}

function commandsLength({ spec, hooks }: Container): number {
  const ofHooks = sumOf(hooks, ({ handler }) => (handler.type === 'exec' ? argvLength(handler.command) : 0));
  return argvLength(spec.command) + argvLength(spec.args) + ofHooks;
}

function settingsLength(labels: Labels): number {
  return sumOf(Object.entries(labels), ([key, value]) => (key.startsWith(KEY_PREFIX) ? key.length + value.length : 0));
}

export function isSmallWorkload({ containers, metadata, template }: Workload, limits: WorkLimits): boolean {
  const settings = [metadata.labels, metadata.annotations, template.metadata.labels, template.metadata.annotations];
  return (
    containers.length <= limits.containers &&
    sumOf(containers, commandsLength) + sumOf(settings, settingsLength) <= limits.textLength &&
    sumOf(containers, ({ spec }) => sumOf(spec.env, ({ value }) => value?.length ?? 0)) <= limits.envLength
  );
}

export function hasSmallConfig({ containers }: Workload, { configMaps }: Facts, limits: WorkLimits): boolean {
  const length = sumOf(configMaps?.values(), (data) =>
    data === 'missing' ? 0 : sumOf(data, ([key, text]) => key.length + (text?.length ?? 0)),
  );
  const uses = sumOf(containers, ({ spec }) => (spec.envFrom?.length ?? 0) + (spec.volumeMounts?.length ?? 0));
  return length * (1 + uses) <= limits.configLength;
}
