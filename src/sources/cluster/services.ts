// The fact `services`, from the cluster's Services, Ingresses and Gateway routes.
import * as z from 'zod';
import { readRouter, readService, ROUTER_KINDS, selects, toSelectingService } from '../../core/index.js';
import type { Router, SelectingService, Workload } from '../../core/index.js';
import { Cache, type CachedCollection } from '../../kube/cache.js';
import { identitySchema, type KubeObject } from '../../kube/informer.js';
import { type Resource, SERVICES } from '../../kube/resources.js';

/** Most clusters define no Gateway routes, and are not asked for them more often than this. */
const ABSENT_RETRY_MS = 30_000;

const objectSchema = z.looseObject({ metadata: identitySchema.loose() });

/** An object of which only `value` is kept. One that is malformed has none. */
interface Reduced<Value> extends KubeObject {
  value: Value | undefined;
}

function reduced<Value>(
  resource: Resource,
  read: (object: unknown) => Value | undefined,
): CachedCollection<Reduced<Value>> {
  const { apiVersion, kind } = resource;
  // The items of a list have no kind of their own.
  const schema = objectSchema.transform((object) => ({
    metadata: identitySchema.parse(object.metadata),
    value: read({ ...object, apiVersion, kind }),
  }));
  return { resource, schema, optional: true, absentRetryMs: ABSENT_RETRY_MS, cache: new Cache() };
}

/** Holds the objects that the fact comes from, once an informer or an audit has filled its `collections`. */
export class ClusterServices {
  readonly #services = reduced(SERVICES, readService);
  readonly #routers = ROUTER_KINDS.map(({ kind, plural, group, version }) =>
    reduced({ apiVersion: `${group}/${version}`, kind, plural }, readRouter),
  );
  readonly collections: readonly CachedCollection<KubeObject>[] = [this.#services, ...this.#routers];

  selecting(workload: Workload, namespace: string): SelectingService[] {
    const selecting = this.#services.cache
      .inNamespace(namespace)
      .flatMap(({ value }) => (value && selects(value, workload.template.metadata.labels) ? value : []));
    if (selecting.length === 0) return [];
    const routers = this.#routersInto(namespace);
    return selecting.map((service) => toSelectingService(service, routers, workload));
  }

  /** The routers with backends in a namespace, without their other backends. Only a Gateway route can be elsewhere. */
  #routersInto(namespace: string): Router[] {
    return this.#routers
      .flatMap(({ resource, cache }) => (resource.kind === 'Ingress' ? cache.inNamespace(namespace) : cache.all()))
      .flatMap(({ value }) => {
        const backends = value?.backends.filter((backend) => backend.namespace === namespace) ?? [];
        return value && backends.length > 0 ? { ...value, backends } : [];
      });
  }
}
