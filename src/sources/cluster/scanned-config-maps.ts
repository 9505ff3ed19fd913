// Gets the ConfigMaps of the templates that are in use, as they pass.
import { configNames, type ConfigData, type ConfigLookup, type Workload } from '../../core/index.js';
import { getConfigMap } from './config-maps.js';
import { ApiError } from '../../kube/errors.js';
import { orRefusal, type Lister } from './lister.js';

/** The most characters that are remembered for other templates which name the same ConfigMaps. */
const MAX_REMEMBERED = 4_000_000;
/** What an entry or a key is taken to cost besides its text, in characters. */
const OVERHEAD = 200;

type Answer = ConfigData | 'missing' | undefined;

/** The ConfigMaps of one scan. One that may not be read is unknown, and is no gap. */
export class ScannedConfigMaps {
  readonly #remembered = new Map<string, Promise<Answer>>();
  readonly #forbiddenNamespaces = new Set<string>();
  #size = 0;

  constructor(private readonly lister: Lister) {}

  async of(workload: Workload): Promise<ConfigLookup> {
    const { namespace = '' } = workload;
    const found = new Map<string, ConfigData | 'missing'>();
    for (const name of configNames(workload, 'ConfigMap')) {
      const key = `${namespace}/${name}`;
      const pending = this.#remembered.get(key) ?? this.#get(namespace, name);
      this.#remembered.set(key, pending);
      const answer = await pending;
      if (answer) found.set(name, answer);
    }
    return found;
  }

  async #get(namespace: string, name: string): Promise<Answer> {
    if (this.#forbiddenNamespaces.has(namespace)) return undefined;
    const { client, scope } = this.lister;
    const answer = await orRefusal(getConfigMap(client, { namespace, name }, scope.signal));
    const isRefusal = answer instanceof ApiError;
    this.#charge(isRefusal ? undefined : answer);
    if (!isRefusal) return answer;
    if (answer.status === 403) this.#forbiddenNamespaces.add(namespace);
    return answer.status === 404 ? 'missing' : undefined;
  }

  /** Lists go namespace by namespace, so what is forgotten is seldom needed again. */
  #charge(data: ConfigData | undefined): void {
    this.#size += [...(data?.values() ?? [])].reduce((sum, text) => sum + OVERHEAD + (text?.length ?? 0), OVERHEAD);
    if (this.#size <= MAX_REMEMBERED) return;
    this.#remembered.clear();
    this.#size = 0;
  }
}
