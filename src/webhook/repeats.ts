// A rollout sends the same pod again and again. The decision on one stands for the next, if nothing in which they
// differ can bear on it.
import { isRecord, valueAt } from '../base/path.js';
import type { Context } from '../core/index.js';
import { MAX_REMEMBERED_BODY_BYTES, MAX_REMEMBERED_PODS } from './limits.js';
import { type AdmissionRequest, readRequest } from './wire.js';

/** Where two objects may differ. A test says which values may; a list shares the entry of its field. */
type Leeway = ((value: unknown) => boolean) | ReadonlyMap<string, Leeway>;

const fields = (entries: Record<string, Leeway>): Leeway => new Map(Object.entries(entries));
const anything = (): boolean => true;
/** The API server gives each pod's service-account volume a random name. */
const token = fields({ name: (name) => typeof name === 'string' && /^kube-api-access-\w{5}$/.test(name) });
const container = fields({ volumeMounts: token });
const POD_LEEWAY = fields({
  metadata: fields({
    name: (name) => typeof name === 'string',
    uid: anything,
    creationTimestamp: anything,
    managedFields: anything,
  }),
  spec: fields({ volumes: token, containers: container, initContainers: container }),
});

interface Entry<Decision> {
  key: string;
  body: Buffer;
  /** Read again from the body when first needed: deciding may have patched the original. */
  request?: AdmissionRequest;
  context: Context;
  decision: Decision;
}

export type Decider<Decision> = (request: AdmissionRequest, context: Context, body: Buffer) => Decision;

export function rememberingPods<Decision>(decide: Decider<Decision>): Decider<Decision> {
  // A ring, not a Map: the tables that a busy Map outgrows keep every evicted body alive until a full collection.
  const latest: Entry<Decision>[] = [];
  let next = 0;
  return (request, context, body) => {
    const key = body.length <= MAX_REMEMBERED_BODY_BYTES ? rolloutOf(request) : undefined;
    if (key === undefined) return decide(request, context, body);
    const index = latest.findIndex((entry) => entry.key === key);
    const known = index < 0 ? undefined : latest[index];
    if (known && isRepeat(known, request, context)) return known.decision;

    const decision = decide(request, context, body);
    latest[known ? index : next++ % MAX_REMEMBERED_PODS] = { key, body, context, decision };
    return decision;
  };
}

/** Only a guess at which earlier pod is worth comparing with. */
function rolloutOf({ operation, namespace = '', object }: AdmissionRequest): string | undefined {
  const origin =
    valueAt(object, ['metadata', 'ownerReferences', 0, 'uid']) ?? valueAt(object, ['spec', 'containers', 0, 'image']);
  return operation === 'CREATE' && typeof origin === 'string' ? `${namespace} ${origin}` : undefined;
}

function isRepeat(known: Entry<unknown>, { namespace, userInfo, object }: AdmissionRequest, context: Context): boolean {
  const earlier = (known.request ??= readRequest(known.body));
  return (
    earlier.namespace === namespace &&
    isSame(earlier.object, object, POD_LEEWAY) &&
    isSame(earlier.userInfo, userInfo) &&
    isSame(known.context, context)
  );
}

/** For plain JSON, whose depth has been limited. */
function isSame(one: unknown, other: unknown, leeway?: Leeway): boolean {
  if (one === other) return true;
  if (typeof leeway === 'function') return leeway(one) && leeway(other);
  if (Array.isArray(one)) {
    return (
      Array.isArray(other) && one.length === other.length && one.every((item, at) => isSame(item, other[at], leeway))
    );
  }
  if (!isRecord(one) || !isRecord(other)) return false;
  // In the same order too, since a patch may copy a part of the pod as text.
  const otherKeys = Object.keys(other);
  let at = 0;
  for (const key in one) if (key !== otherKeys[at++] || !isSame(one[key], other[key], leeway?.get(key))) return false;
  return at === otherKeys.length;
}
