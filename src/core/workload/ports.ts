import type { HttpGet } from './schema.js';
import type { Container, Workload } from './workload.js';

/** The port of an httpGet hook. Like the kubelet, this looks a name up in the hook's own container only. */
export function resolvePort({ port }: HttpGet, container: Container): number | undefined {
  const declared = container.spec.ports?.find(({ name }) => typeof port === 'string' && name === port);
  const number = Number(declared?.containerPort ?? port);
  return Number.isInteger(number) && number > 0 && number < 65536 ? number : undefined;
}

export function declaresPort({ containers }: Workload): boolean {
  return containers.some(({ role, spec }) => role !== 'init' && Boolean(spec.ports?.length));
}

/** For each declared TCP port, the first container to start that declares it. */
export function portOwners<Owner extends Container>(containers: readonly Owner[]): ReadonlyMap<number, Owner> {
  const owners = new Map<number, Owner>();
  for (const container of containers) {
    if (container.role === 'init') continue;
    for (const { containerPort, protocol } of container.spec.ports ?? []) {
      if (containerPort && (protocol ?? 'TCP') === 'TCP' && !owners.has(containerPort))
        owners.set(containerPort, container);
    }
  }
  return owners;
}
