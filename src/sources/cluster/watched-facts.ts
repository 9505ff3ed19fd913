// The webhook's facts. Informers keep them current, so a review costs no API call but for ConfigMaps.
import { EventEmitter, once } from 'node:events';
import { configNames, type Facts, parseKubernetesVersion, type Workload } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { Informer, type KubeObject, SYNC_BACKOFF } from '../../kube/informer.js';
import { retry } from '../../kube/retry.js';
import { ReviewConfigMaps } from './config-maps.js';
import { type FactSource, factSources, type OptionalFact, readFacts } from './facts.js';

/** A watch lags by milliseconds. This is half of the shortest timeout that a webhook can have. */
const NEW_NAMESPACE_WAIT_MS = 500;

/** A task that follows the cluster, and answers from what it has seen. */
export class WatchedFacts {
  #server: Pick<Facts, 'kubernetesVersion'> | undefined;
  readonly #forWarnings: FactSource[];
  readonly #forInjection: FactSource[];
  readonly #configMaps: ReviewConfigMaps | undefined;
  readonly #changes = new EventEmitter().setMaxListeners(0);
  readonly #informers: Informer<KubeObject>[];

  /** `onError` is told what failed: a resource's plural name, or `version`. */
  constructor(
    private readonly client: Client,
    private readonly onError: (source: string, error: unknown) => void,
    chosen: readonly OptionalFact[] = [],
  ) {
    this.#forWarnings = factSources(chosen).filter(({ neededFor }) => neededFor !== 'audit');
    this.#forInjection = this.#forWarnings.filter(({ neededFor }) => neededFor === 'injection');
    this.#configMaps = chosen.includes('configMaps') ? new ReviewConfigMaps(client) : undefined;
    const onEvent = (): boolean => this.#changes.emit('change');
    this.#informers = this.#forWarnings
      .flatMap(({ collections }) => collections)
      .map((one) => new Informer(client, { ...one, onEvent, onError: onError.bind(undefined, one.resource.plural) }));
  }

  waitingFor(): string[] {
    return [...this.#informers.flatMap((informer) => informer.waitingFor()), ...(this.#server ? [] : ['version'])];
  }

  async run(signal: AbortSignal): Promise<void> {
    const onFailure = this.onError.bind(undefined, 'version');
    const readVersion = async (): Promise<void> => {
      this.#server = { kubernetesVersion: parseKubernetesVersion((await this.client.about(signal)).version) };
    };
    const watches = this.#informers.map((informer) => informer.run(signal));
    await Promise.all([...watches, retry(readVersion, { ...SYNC_BACKOFF, signal, onFailure })]);
  }

  async factsFor(workload: Workload, purpose: 'injection' | 'warnings'): Promise<Facts> {
    // What a controller creates comes in bursts, and nobody reads its warnings.
    const forWarnings = purpose === 'warnings' && !workload.controlled;
    const sources = forWarnings ? this.#forWarnings : this.#forInjection;
    const { namespace } = workload;
    let facts = readFacts(sources, workload);
    if (namespace && !facts.namespaceLabels) {
      await this.#awaitNamespace(namespace);
      facts = readFacts(sources, workload);
    }
    if (!forWarnings || !namespace || !this.#configMaps) return { ...this.#server, ...facts };
    const configMaps = await this.#configMaps.get(namespace, configNames(workload, 'ConfigMap'));
    return { ...this.#server, ...facts, configMaps };
  }

  /** A namespace that does not arrive in time has no labels in the answer, and so gets the policy's mode. */
  async #awaitNamespace(namespace: string): Promise<void> {
    const signal = AbortSignal.timeout(NEW_NAMESPACE_WAIT_MS);
    while (!signal.aborted && !readFacts(this.#forInjection, { namespace }).namespaceLabels)
      await once(this.#changes, 'change', { signal }).catch(() => undefined);
  }
}
