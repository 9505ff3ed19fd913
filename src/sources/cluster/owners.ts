// Finds the workload that an object belongs to, by following ownerReferences to the top.
import * as z from 'zod';
import { workloadKindOf, type ActiveDeadline } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import { discover, METADATA_ONLY, resourcePath, type Resource } from '../../kube/resources.js';
import { orRefusal, unlessRefused } from './lister.js';
import { readObject, referenceTo, type ClusterObject } from './objects.js';

const MAX_DEPTH = 5;

const itemSchema = z.looseObject({ metadata: z.unknown() });

type NamedObject = Omit<ObjectReference, 'uid'>;
type Served = Resource & { namespaced: boolean };

/** The answer to a search for an object by its name. One that is `unreadable` is taken to exist. */
export type Found = ClusterObject | 'absent' | 'unreadable';

/** Where an object comes from. */
export interface Ancestry {
  /** The highest owner that exists, or that may not be read. It is the object itself if there is none. */
  readonly top: ObjectReference;
  /** The owners that were seen to exist, the nearest first. */
  readonly chain: readonly ClusterObject[];
  /** Whether the object's own controller or that of `top` has gone, so that it is about to be collected. */
  readonly isLeftOver: boolean;
  /** The deadline of the Job among its owners. */
  readonly jobDeadline?: ActiveDeadline | undefined;
}

/** How owners are searched for. */
export interface OwnerSearch {
  readonly signal?: AbortSignal | undefined;
  /** Lists all of a kind in a namespace in place of one name, which is cheaper for someone who asks for many. */
  readonly wholeLists?: boolean;
  /** Answers for the objects that the caller has listed itself. */
  readonly known?: (object: NamedObject) => Found | undefined;
  /** Is told of each list that the API server refuses. Those owners are then unreadable, unless this throws. */
  readonly onRefusal?: (error: ApiError, resource: Resource, namespace: string) => void;
}

/** A search for owners. It remembers every answer, so it serves one command or one scan. */
export class Owners {
  readonly #kinds = new Map<string, Promise<Served | undefined>>();
  readonly #lists = new Map<string, Promise<Map<string, ClusterObject> | ApiError>>();

  constructor(
    private readonly client: Client,
    private readonly search: OwnerSearch = {},
  ) {}

  async ancestryOf(object: ClusterObject): Promise<Ancestry> {
    const chain: ClusterObject[] = [];
    let [top, isLeftOver] = [referenceTo(object), false];
    // ownerReferences can form a ring.
    for (let next = object.controller; next && next.uid !== object.uid && chain.length < MAX_DEPTH;) {
      const found = await this.find(next);
      if (found === 'unreadable') {
        top = next;
        break;
      }
      const exists = found !== 'absent' && found.uid === next.uid;
      const owner = exists ? found : chain.length === 0 ? await this.#makerOf(object) : undefined;
      isLeftOver ||= !exists;
      if (!owner) break;
      chain.push(owner);
      [top, next] = [referenceTo(owner), owner.controller];
    }
    return { top, chain, isLeftOver, jobDeadline: chain.find(({ deadline }) => deadline)?.deadline };
  }

  async find(object: NamedObject): Promise<Found> {
    const known = this.search.known?.(object);
    if (known) return known;
    const { namespace, name } = object;
    const resource = await once(this.#kinds, `${object.apiVersion} ${object.kind}`, () => this.#discover(object));
    if (!resource) return 'unreadable';
    const path = resourcePath(resource, resource.namespaced ? namespace : undefined);
    // To list by name costs as little as to get, and needs no right that the audit lacks.
    const fieldSelector = this.search.wholeLists ? undefined : `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}`;
    const list = (): Promise<Map<string, ClusterObject> | ApiError> =>
      orRefusal(this.#list(resource, path, fieldSelector));
    const answer = await once(this.#lists, `${path} ${fieldSelector ?? ''}`, list);
    if (answer instanceof ApiError) {
      this.search.onRefusal?.(answer, resource, namespace);
      return 'unreadable';
    }
    const found = answer.get(name);
    // An owner with no namespace counts as one object in each namespace in which it owns something.
    return found
      ? { ...found, namespace, controller: found.controller && { ...found.controller, namespace } }
      : 'absent';
  }

  async #discover(object: NamedObject): Promise<Served | undefined> {
    const known = workloadKindOf(object);
    if (known?.builtIn) return { ...known, namespaced: true };
    // Secrets can own things too, and we should not be seen asking for those.
    if (object.apiVersion === 'v1') return undefined;
    return unlessRefused(discover(this.client, object, this.search.signal));
  }

  async #list(resource: Resource, path: string, fieldSelector?: string): Promise<Map<string, ClusterObject>> {
    const accept = resource.kind === 'Job' ? 'application/json' : METADATA_ONLY;
    const options = { query: { fieldSelector }, accept, signal: this.search.signal };
    const byName = new Map<string, ClusterObject>();
    for await (const { items } of this.client.list(path, itemSchema, options)) {
      for (const object of items.map((item) => readObject(resource, item))) byName.set(object.name, object);
    }
    return byName;
  }

  /** The owner of a pod's ReplicaSet or Job that has gone. A workload that is younger than the pod cannot have made it. */
  async #makerOf(pod: ClusterObject): Promise<ClusterObject | undefined> {
    const maker = makerByName(pod);
    const found = maker ? await this.find(maker) : 'absent';
    return typeof found === 'string' || found.createdAt > pod.createdAt ? undefined : found;
  }
}

/** A Deployment names a ReplicaSet after itself and its template's hash, and a CronJob a Job after itself and the minute. */
function makerByName({ controller, namespace, labels = {} }: ClusterObject): NamedObject | undefined {
  const [, name, suffix] = /^(.+)-([^-]+)$/.exec(controller?.name ?? '') ?? [];
  const kind = controller && workloadKindOf(controller)?.kind;
  if (!name || !suffix) return undefined;
  if (kind === 'Job' && /^\d{8,}$/.test(suffix)) return { apiVersion: 'batch/v1', kind: 'CronJob', namespace, name };
  if (kind !== 'ReplicaSet') return undefined;
  if (suffix === labels['pod-template-hash']) return { apiVersion: 'apps/v1', kind: 'Deployment', namespace, name };
  if (suffix !== labels['rollouts-pod-template-hash']) return undefined;
  return { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', namespace, name };
}

function once<Value>(remembered: Map<string, Value>, key: string, make: () => Value): Value {
  const value = remembered.get(key) ?? make();
  remembered.set(key, value);
  return value;
}
