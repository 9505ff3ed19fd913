// How much of a review the main thread does itself. These limits decide where a review is answered, and never how.
import { type Container, type Facts, KEY_PREFIX, type Labels, type Workload } from '../core/index.js';

/** Limits on the work of one review. Each is a count, and stands for about 10 ms of work on the costliest input. */
export interface WorkLimits {
  /** The JSON values in the body. */
  values: number;
  /** The containers of a workload, which some rules compare in pairs. */
  containers: number;
  /** The characters in a workload's commands, arguments and hooks, and in its labels and annotations of ours. */
  textLength: number;
  /** The keys of its ConfigMaps, and those of one as often as containers can take them as variables. */
  configKeys: number;
  /** The steps of the shell interpreter. */
  steps: number;
}

export const MAIN_THREAD: WorkLimits = {
  values: 5000,
  containers: 24,
  textLength: 8 * 1024,
  configKeys: 5000,
  steps: 2500,
};

function sum(numbers: readonly number[]): number {
  return numbers.reduce((total, each) => total + each, 0);
}

function commandLengthOf({ spec, hooks }: Container): number {
  const commands = hooks.map(({ handler }) => (handler.type === 'exec' ? handler.command : []));
  return sum([spec.command ?? [], spec.args ?? [], ...commands].flat().map(({ length }) => length + 1));
}

function settingsLengthOf(labels: Labels): number {
  return sum(
    Object.entries(labels).map(([key, value]) => (key.startsWith(KEY_PREFIX) ? key.length + value.length : 0)),
  );
}

export function isSmallWorkload({ containers, metadata, template }: Workload, limits: WorkLimits): boolean {
  const settings = [metadata, template.metadata].flatMap(({ labels, annotations }) => [labels, annotations]);
  const length = sum(containers.map(commandLengthOf)) + sum(settings.map(settingsLengthOf));
  return containers.length <= limits.containers && length <= limits.textLength;
}

export function hasFewConfigKeys({ containers }: Workload, { configMaps }: Facts, limits: WorkLimits): boolean {
  if (!configMaps) return true;
  const keys = sum([...configMaps.values()].map((data) => (data === 'missing' ? 0 : data.size)));
  return keys * (1 + sum(containers.map(({ spec }) => spec.envFrom?.length ?? 0))) <= limits.configKeys;
}
