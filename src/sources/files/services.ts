// The fact `services`, from the Services, Ingresses and Gateway routes of the input.
import { isDeepStrictEqual } from 'node:util';
import { selects, toSelectingService } from '../../core/index.js';
import type { Labels, Router, SelectingService, Service } from '../../core/index.js';
import { Nearest, type Seeker } from './nearest.js';

/** The most Services that are kept for one workload. */
const MAX_SERVICES = 32;

/** A workload whose pods a Service may select. */
export interface Selectable extends Seeker {
  readonly labels: Labels;
  /** Whether a controller made it, so that its pods are those of another workload. */
  readonly controlled: boolean;
}

/** A Service is found by its selector, and all else by its name. So each is `match`ed before any object is offered. */
export class ServiceSearch {
  readonly #byLabel = new Map<string, Selectable[]>();
  /** For each workload, the names of the Services that may select it, each with the other workloads that it may. */
  readonly #names = new Map<Selectable, Map<string, readonly Selectable[]>>();
  readonly #matched = new Set<string>();
  readonly #services = new Nearest<Service>();
  readonly #routers = new Nearest<Router>();

  constructor(workloads: Iterable<Selectable>) {
    for (const workload of workloads) {
      for (const label of Object.entries(workload.labels)) {
        const bearers = this.#byLabel.get(label.join('=')) ?? [];
        this.#byLabel.set(label.join('='), bearers);
        bearers.push(workload);
      }
    }
  }

  get isWanted(): boolean {
    return this.#services.isWanted;
  }

  match(service: Service): void {
    const key = JSON.stringify([service.namespace, service.name, service.selector]);
    const selected = this.#matched.has(key) ? [] : this.#selectedBy(service);
    if (selected.length === 0) return;
    this.#matched.add(key);
    const name = structuredClone(service.name);
    // Two identities are enough to give each workload another than its own.
    const owners = selected.filter(({ controlled }) => !controlled);
    const rivals = [owners[0], owners.find(({ identity }) => identity !== owners[0]?.identity)].flatMap(
      (one) => one ?? [],
    );
    for (const workload of selected) {
      const names = this.#names.get(workload) ?? new Map<string, readonly Selectable[]>();
      if (names.size >= MAX_SERVICES) continue;
      const others = rivals.filter(({ identity }) => identity !== workload.identity);
      this.#names.set(workload, names.set(name, others.length > 0 ? others : (names.get(name) ?? [])));
      this.#services.want(workload, name);
      this.#routers.want(workload, name);
    }
  }

  offerService(file: string, service: Service): void {
    this.#services.offer({ file, namespace: service.namespace }, service.name, () => service);
  }

  offerRouter(file: string, router: Router): void {
    for (const { service, namespace } of router.backends) {
      this.#routers.offer({ file, namespace }, service, () => ({
        ...router,
        backends: router.backends.filter((one) => one.service === service && one.namespace === namespace),
      }));
    }
  }

  servicesOf(workload: Selectable): SelectingService[] {
    return [...(this.#names.get(workload) ?? [])]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([name, others]) => {
        const service = this.#services.one(workload, name);
        if (!service || !selects(service, workload.labels)) return [];
        const isBehind = (other: Selectable): boolean =>
          selects(service, other.labels) && isDeepStrictEqual(this.#services.one(other, name), service);
        const shared = others.some(isBehind);
        const isCertain = !workload.controlled && (shared || others.length === 0);
        return toSelectingService(service, this.#routers.all(workload, name), isCertain ? shared : undefined);
      });
  }

  #selectedBy(service: Service): Selectable[] {
    const [fewest = []] = Object.entries(service.selector)
      .map((label) => this.#byLabel.get(label.join('=')) ?? [])
      .sort((a, b) => a.length - b.length);
    return fewest.filter(
      ({ namespace, labels }) =>
        (!namespace || !service.namespace || namespace === service.namespace) && selects(service, labels),
    );
  }
}
