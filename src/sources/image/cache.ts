// What has been read of images, by digest. It can hold secrets, so only its owner may read it.
import { randomUUID } from 'node:crypto';
import { mkdir, readdir, readFile, rename, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { isAbsolute, join } from 'node:path';

const KEPT_MS = 30 * 24 * 60 * 60 * 1000;

/** The number changes whenever a layer would be listed differently. */
type Kind = 'document' | 'layer-2';

/** A cache only saves time, so one that cannot be read or written is no error. */
export class DigestCache {
  readonly #folder: string;
  #isUsable: Promise<boolean> | undefined;

  constructor({ XDG_CACHE_HOME: home = '' }: NodeJS.ProcessEnv) {
    this.#folder = join(isAbsolute(home) ? home : join(homedir(), '.cache'), 'gracekeeper', 'images');
  }

  async read(kind: Kind, digest: string): Promise<Buffer | undefined> {
    return this.#use(kind, digest, async (path) => {
      await utimes(path, new Date(), new Date()).catch(() => undefined);
      return readFile(path);
    });
  }

  /** An entry appears whole or not at all. */
  async write(kind: Kind, digest: string, content: Buffer | string): Promise<void> {
    await this.#use(kind, digest, async (path) => {
      const draft = `${path}.${randomUUID()}`;
      await writeFile(draft, content, { mode: 0o600, flag: 'wx' })
        .then(() => rename(draft, path))
        .finally(() => rm(draft, { force: true }));
    });
  }

  async #use<T>(kind: Kind, digest: string, action: (path: string) => Promise<T>): Promise<T | undefined> {
    if (!(await (this.#isUsable ??= this.#prepare().catch(() => false)))) return undefined;
    return action(join(this.#folder, `${kind}-${digest.replace(':', '-')}`)).catch(() => undefined);
  }

  /** Makes the folder, and deletes the entries that have not been used for a month. */
  async #prepare(): Promise<boolean> {
    await mkdir(this.#folder, { recursive: true, mode: 0o700 });
    const { uid, mode } = await stat(this.#folder);
    // Whoever else can write to the folder could forge what an image holds.
    if (process.getuid && (uid !== process.getuid() || (mode & 0o002) !== 0)) return false;
    const prune = async (path: string): Promise<void> => {
      if ((await stat(path)).mtimeMs < Date.now() - KEPT_MS) await rm(path);
    };
    await Promise.allSettled((await readdir(this.#folder)).map((name) => prune(join(this.#folder, name))));
    return true;
  }
}
