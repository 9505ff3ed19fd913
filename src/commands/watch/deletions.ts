// Knows whether a pod is deleted or past its deadline. A false yes would restart a container, so any doubt gives no.
import { valueAt } from '../../base/path.js';
import { INJECTED_NAME, podStateSchema } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import type { InformerEvent } from '../../kube/informer.js';
import { PODS, resourcePath } from '../../kube/resources.js';
import type { WatchedPod } from '../../sources/cluster/stop-follower.js';

/** Anyone can ask about any pod, so only this many questions a second reach the API server. */
const READS_PER_SECOND = 20;
const READ_TIMEOUT_MS = 2000;
/** After a forced delete a pod runs on with no object. One that is forgotten here costs a read. */
const MAX_DELETED = 10_000;
const SHARE_CLOCK_MS = 250;
/** The kubelet must agree that the deadline has passed, or it would take the ended hook for the pod's own failure. */
const DEADLINE_MARGIN_SECONDS = 1;

/** A pod, as its sidecar names it. */
export interface PodIdentity {
  readonly namespace: string;
  readonly name: string;
  readonly uid: string;
}

function keyOf({ namespace, name, uid }: PodIdentity): string {
  return `${namespace}/${name}/${uid}`;
}

function isInjected(pod: WatchedPod): boolean {
  const containers = valueAt(pod, ['spec', 'initContainers']);
  return Array.isArray(containers) && containers.some((one) => valueAt(one, ['name']) === INJECTED_NAME);
}

/** Answers from the watch on pods where it can, and otherwise from the API server. */
export class Deletions {
  /** The injected pods that are not deleted, each with the time of its deadline. */
  readonly #live = new Map<string, number | undefined>();
  /** The oldest first. */
  readonly #deleted = new Set<string>();
  #reads = { since: -Infinity, count: 0 };
  #clock: { askedAt: number; now: Promise<number> } | undefined;

  constructor(private readonly client: Client) {}

  apply(event: InformerEvent<WatchedPod>): void {
    // Any pod may have gone while the watch was broken.
    if (event.type === 'list-started') this.#live.clear();
    if (!('object' in event) || !isInjected(event.object)) return;
    const { metadata } = event.object;
    if (event.type === 'deleted' || metadata.deletionTimestamp) this.#markDeleted(keyOf(metadata));
    else {
      const hasDeadline = valueAt(event.object, ['spec', 'activeDeadlineSeconds']) !== undefined;
      this.#live.set(
        keyOf(metadata),
        hasDeadline ? podStateSchema.safeParse(event.object).data?.deadline?.at : undefined,
      );
    }
  }

  /** Rejects if the API server had to be asked, and gave no answer. */
  async isStopping(pod: PodIdentity): Promise<boolean> {
    const key = keyOf(pod);
    if (this.#deleted.has(key)) return true;
    if (this.#live.has(key)) return this.#hasPassed(this.#live.get(key));
    if (!this.#mayRead()) return false;
    // An empty list says that the pod has gone. A 404 could also come from a proxy on the way.
    const request = {
      query: { fieldSelector: `metadata.name=${pod.name}` },
      signal: AbortSignal.timeout(READ_TIMEOUT_MS),
    };
    for await (const { items } of this.client.list(resourcePath(PODS, pod.namespace), podStateSchema, request)) {
      const found = items.find(({ uid }) => uid === pod.uid);
      if (found) return found.deletion !== undefined || this.#hasPassed(found.deadline?.at);
    }
    return true;
  }

  #markDeleted(key: string): void {
    this.#live.delete(key);
    const [oldest = ''] = this.#deleted.add(key);
    if (this.#deleted.size > MAX_DELETED) this.#deleted.delete(oldest);
  }

  #mayRead(): boolean {
    if (performance.now() - this.#reads.since >= 1000) this.#reads = { since: performance.now(), count: 0 };
    return ++this.#reads.count <= READS_PER_SECOND;
  }

  /** Goes by a time that the API server has told, and never by this machine's clock. */
  async #hasPassed(deadline: number | undefined): Promise<boolean> {
    if (deadline === undefined) return false;
    if (!this.#clock || performance.now() - this.#clock.askedAt > SHARE_CLOCK_MS) {
      const now = this.client.about(AbortSignal.timeout(READ_TIMEOUT_MS)).then(({ time }) => time.getTime() / 1000);
      this.#clock = { askedAt: performance.now(), now };
    }
    return (await this.#clock.now) >= deadline + DEADLINE_MARGIN_SECONDS;
  }
}
