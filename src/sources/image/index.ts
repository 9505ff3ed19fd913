// The fact `images`, from registries and archives. Only the command line loads this, and only when a flag asks for it.
import pLimit from 'p-limit';
import { messageOf } from '../../base/errors.js';
import type { Facts, Workload } from '../../core/index.js';
import { proxyFor } from '../../kube/proxy.js';
import { DigestCache } from './cache.js';
import { ImageError } from './content.js';
import { Layers, LazyImage } from './layers.js';
import type { ImageSource } from './manifest.js';
import { DIGEST, parseReference } from './reference.js';
import { Registry } from './registry.js';
import { Archives, type ArchiveOption } from './archives.js';

const WORKLOADS_AT_ONCE = 8;

export interface ImageSettings {
  /** Whether an image that no archive holds is read from its registry. */
  readonly registries: boolean;
  readonly archives: readonly ArchiveOption[];
  readonly platform?: string | undefined;
  /** Makes the lookups in a workload's images that its analysis will make. */
  readonly follow: (workload: Workload, facts: Facts) => void;
  readonly env?: NodeJS.ProcessEnv;
  readonly proxyFor?: (url: URL) => string | undefined;
}

/** A workload whose images are wanted. */
export interface ImageUser {
  readonly workload: Workload;
  readonly facts: Facts;
  /** The `imageID` in a live pod's status, by the `image` of its container. */
  readonly imageIDs?: ReadonlyMap<string, string> | undefined;
}

export class ImageReader {
  /** The cause for each image that could not be read. */
  readonly unread = new Map<string, string>();
  readonly progress = { images: 0, bytes: 0 };
  readonly archives: Archives;
  readonly #limit = pLimit(WORKLOADS_AT_ONCE);
  readonly #cache: DigestCache;
  readonly #layers: Layers;
  readonly #registries = new Map<string, Registry>();
  readonly #images = new Map<string, Promise<LazyImage | undefined>>();
  readonly #broken = new Set<LazyImage>();

  constructor(private readonly settings: ImageSettings) {
    this.archives = new Archives(settings.archives);
    this.#cache = new DigestCache(settings.env ?? process.env);
    this.#layers = new Layers(this.#cache);
  }

  /** Gives each workload its facts back with `images` added. An image that cannot be read is left out for all. */
  async addTo<User extends ImageUser>(users: readonly User[]): Promise<User[]> {
    const found = await this.#limit.map(users, (user) => this.#read(user));
    return users.map((user, index) => {
      const images = new Map([...(found[index] ?? [])].filter(([, image]) => !this.#broken.has(image)));
      return { ...user, facts: { ...user.facts, images } };
    });
  }

  close(): void {
    for (const registry of this.#registries.values()) registry.close();
  }

  async #read({ workload, facts, imageIDs }: ImageUser): Promise<Map<string, LazyImage>> {
    const images = new Map<string, LazyImage>();
    for (const name of new Set(workload.containers.flatMap(({ spec }) => spec.image ?? []))) {
      const image = await this.#image(name, imageIDs?.get(name) ?? '');
      if (image) images.set(name, image);
    }
    for (const [name, image] of images) {
      try {
        await image.answer(() => {
          this.settings.follow(workload, { ...facts, images });
        });
        image.checkLinks();
      } catch (error) {
        if (!(error instanceof ImageError)) throw error;
        this.#broken.add(image);
        this.unread.set(name, error.message);
      }
    }
    return images;
  }

  #image(name: string, imageID: string): Promise<LazyImage | undefined> {
    const key = `${name} ${imageID}`;
    const open = async (): Promise<LazyImage | undefined> => {
      const source = await this.#open(name, imageID).catch(
        (error: unknown) => void this.unread.set(name, messageOf(error)),
      );
      this.progress.images++;
      return source && new LazyImage(source, this.#layers);
    };
    const image = this.#images.get(key) ?? open();
    this.#images.set(key, image);
    return image;
  }

  /** An `imageID` is a name with a digest, or else the digest of the config, for an image that was never pulled. */
  async #open(name: string, imageID: string): Promise<ImageSource | undefined> {
    const { platform, registries } = this.settings;
    const id = imageID.replace(/^[a-z-]+:\/\//, '');
    const [, digest] = id.split('@');
    const archived = await this.archives.find(name);
    if (!archived && !registries) return undefined;
    const source = await (archived ? archived.open(platform) : this.#pull(name, digest));
    if (DIGEST.test(id) && id !== source.configDigest) throw new ImageError('the pod runs another build of it');
    return source;
  }

  /** Only the digest is taken from an `imageID`, since its name may be that of a node's mirror. */
  #pull(name: string, digest: string | undefined): Promise<ImageSource> {
    const reference = parseReference(digest ? name.replace(/(@.*)?$/, () => `@${digest}`) : name);
    if (!reference) throw new ImageError('that is not a valid image name');
    const { env = process.env, platform } = this.settings;
    const network = {
      env,
      proxyFor: this.settings.proxyFor ?? (({ origin }: URL) => proxyFor({ server: origin }, env)),
      onBytes: (count: number) => (this.progress.bytes += count),
    };
    const registry = this.#registries.get(reference.registry) ?? new Registry(reference.registry, this.#cache, network);
    this.#registries.set(reference.registry, registry);
    return registry.open(reference, platform);
  }
}
