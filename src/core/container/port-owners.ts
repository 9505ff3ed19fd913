// Which container of a pod listens on a port, also where none declares it.
import { groupBy } from '../../base/group-by.js';
import { programName } from '../catalog/programs.js';
import { DEFAULT_PORTS, imageName } from '../catalog/servers.js';
import { portOwners } from '../workload/ports.js';
import type { AnalysedContainer } from './pod.js';

/** The ports of the well-known server that a container runs, unless it shows signs of using others. */
function defaultPortsOf({ spec, view, program }: AnalysedContainer): readonly number[] {
  const words = view.command;
  if (spec.ports?.length || words.some((word) => /port|sentinel|^-p/.test(word))) return [];
  const name =
    spec.command?.length || (view.image && program.length > 0) ? programName(program[0] ?? '') : imageName(spec.image);
  return DEFAULT_PORTS.find(([server]) => server.test(name))?.[1] ?? [];
}

type Owners = ReadonlyMap<number, AnalysedContainer>;

/** For each port, the first container that declares it, or else the only one for which it is implied. */
function ownersOf(
  containers: readonly AnalysedContainer[],
  impliedBy: (container: AnalysedContainer) => readonly number[],
): Owners {
  const implied = containers
    .filter(({ role }) => role !== 'init')
    .flatMap((container) => impliedBy(container).map((port) => ({ port, container })));
  const unique = [...groupBy(implied, ({ port }) => port).values()].filter((owners) => owners.length === 1).flat();
  return new Map([...unique.map(({ port, container }) => [port, container] as const), ...portOwners(containers)]);
}

/** An image's EXPOSE says nothing of another program that a pod's `command` starts in it. */
function exposedPortsOf({ spec, view }: AnalysedContainer): readonly number[] {
  return spec.command?.length ? [] : (view.image?.config.ports ?? []);
}

/** The container that has each port, as the pod or its images declare. */
export function knownPortOwners(containers: readonly AnalysedContainer[]): Owners {
  return ownersOf(containers, exposedPortsOf);
}

/** Like `knownPortOwners`, but also with the ports that well-known servers listen on by default. */
export function likelyPortOwners(containers: readonly AnalysedContainer[]): Owners {
  return ownersOf(containers, (container) => [
    ...new Set([...exposedPortsOf(container), ...defaultPortsOf(container)]),
  ]);
}
