// Which container of a pod listens on a port, also where none declares it.
import { programName } from '../catalog/programs.js';
import { DEFAULT_PORTS, imageName } from '../catalog/servers.js';
import { portOwners } from '../workload/ports.js';
import type { AnalysedContainer } from './pod.js';

/** The ports of the well-known server that a container runs, unless it shows signs of using others. */
export function defaultPortsOf({ spec, program }: AnalysedContainer): readonly number[] {
  const words = [...(spec.command ?? []), ...(spec.args ?? [])];
  if (spec.ports?.length || words.some((word) => /port|sentinel|^-p/.test(word))) return [];
  const name = spec.command?.length ? programName(program[0] ?? '') : imageName(spec.image);
  return DEFAULT_PORTS.find(([server]) => server.test(name))?.[1] ?? [];
}

/** For each port, the first container that declares it, or else the only one that listens on it by default. */
export function likelyPortOwners(containers: readonly AnalysedContainer[]): ReadonlyMap<number, AnalysedContainer> {
  const implied = containers
    .filter(({ role }) => role !== 'init')
    .flatMap((container) => defaultPortsOf(container).map((port) => [port, container] as const));
  const unique = implied.filter(([port, owner]) => implied.every((other) => other[0] !== port || other[1] === owner));
  return new Map([...unique, ...portOwners(containers)]);
}
