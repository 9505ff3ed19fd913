// An image's files, read layer by layer from the top, and only as far as they are asked for.
import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import type { Image, ImageConfig, ImageEntry } from '../../core/index.js';
import type { DigestCache } from './cache.js';
import { ImageError, MIB } from './content.js';
import { encodedLayerSchema, encodeLayer, findIn, readLayer, realPath, type Layer, type LayerEntry } from './layer.js';
import type { ImageSource, LayerSource } from './manifest.js';

const LAYERS_AT_ONCE = 3;
/** How much memory the layers of one image may take, and how much those that are kept for other images. */
const [MAX_IMAGE_WEIGHT, MAX_KEPT_WEIGHT] = [128 * MIB, 32 * MIB];

/** Reads each layer once, however many images share it. */
export class Layers {
  readonly #limit = pLimit(LAYERS_AT_ONCE);
  /** The layers that were used last come last. One that failed stays, so that it is not tried again. */
  readonly #kept = new Map<string, { readonly layer: Promise<Layer>; weight: number }>();

  constructor(private readonly cache: DigestCache) {}

  async get(source: LayerSource): Promise<Layer> {
    const key = `${source.store} ${source.digest}`;
    const kept = this.#kept.get(key) ?? { layer: this.#limit(() => this.#read(source)), weight: 0 };
    this.#kept.delete(key);
    this.#kept.set(key, kept);
    const layer = await kept.layer;
    kept.weight = layer.weight;
    let total = 0;
    for (const [each, { weight }] of [...this.#kept].reverse()) {
      if (weight > 0 && (total += weight) > MAX_KEPT_WEIGHT) this.#kept.delete(each);
    }
    return layer;
  }

  async #read(source: LayerSource): Promise<Layer> {
    const cached = encodedLayerSchema.safeParse(
      parseJson(String(await this.cache.read('layer-2', source.digest))),
    ).data;
    if (cached) return cached;
    try {
      const layer = await readLayer(source.open());
      await this.cache.write('layer-2', source.digest, encodeLayer(layer));
      return layer;
    } catch (error) {
      throw new ImageError(`layer ${source.digest.slice(0, 19)}: ${messageOf(error)}`);
    }
  }
}

/** An image keeps only the answers that it has given, since the layers of a whole cluster would not fit in memory. */
export class LazyImage implements Image {
  readonly config: ImageConfig;
  readonly #answers = new Map<string, LayerEntry | 'absent'>();
  readonly #wanted = new Set<string>();
  /** The top layers, the highest first, for as long as someone is reading. */
  #layers: Layer[] = [];
  #readers = 0;

  constructor(
    private readonly source: ImageSource,
    private readonly store: Layers,
  ) {
    this.config = source.config;
  }

  entryAt(path: string): ImageEntry | 'absent' | 'unread' {
    const answer = this.#answers.get(path) ?? this.#find(path);
    if (answer === undefined) this.#wanted.add(path);
    else this.#answers.set(path, answer);
    return answer === undefined || (answer !== 'absent' && answer.type === 'unknown') ? 'unread' : answer;
  }

  /** Calls `ask` again and again, with more layers read each time, until none of its lookups here is `unread`. */
  async answer(ask: () => void): Promise<void> {
    this.#readers++;
    try {
      for (let wanted; (wanted = this.#wantedBy(ask)) !== undefined;) {
        while (this.#find(wanted) === undefined) await this.#readNext();
      }
    } finally {
      if (--this.#readers === 0) this.#layers = [];
    }
  }

  /** Fails if one of the links that were looked up is part of a loop. */
  checkLinks(): void {
    for (const [path, entry] of this.#answers) {
      if (entry !== 'absent' && entry.type === 'link') realPath(path, (each) => this.#answers.get(each));
    }
  }

  /** The first path that `ask` cannot be told. What it asks after that may be a guess that the answer makes needless. */
  #wantedBy(ask: () => void): string | undefined {
    this.#wanted.clear();
    ask();
    return [...this.#wanted][0];
  }

  #find(path: string): LayerEntry | 'absent' | undefined {
    if (path === '/') return { type: 'folder' };
    for (const layer of this.#layers) {
      const found = findIn(layer, path);
      if (found) return found;
    }
    return this.#layers.length === this.source.layers.length ? 'absent' : undefined;
  }

  async #readNext(): Promise<void> {
    const depth = this.#layers.length;
    const source = this.source.layers.at(-1 - depth);
    if (source) this.#layers[depth] = await this.store.get(source);
    if (this.#layers.reduce((sum, { weight }) => sum + weight, 0) > MAX_IMAGE_WEIGHT)
      throw new ImageError('it has too many files');
  }
}
