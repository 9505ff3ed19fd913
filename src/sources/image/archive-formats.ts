// Images on disk: what `docker save` writes, or an OCI layout, as a folder or a tar that may be compressed.
import { createHash } from 'node:crypto';
import { createReadStream, statSync } from 'node:fs';
import { join, posix } from 'node:path';
import { buffer } from 'node:stream/consumers';
import * as z from 'zod';
import { groupBy } from '../../base/group-by.js';
import { quote } from '../../base/text.js';
import { decompressed, ImageError, isCompressed, MIB, readDocument, verified, type Chunks } from './content.js';
import {
  choose,
  indexSchema,
  parseDocument,
  readConfig,
  resolveImage,
  type Descriptor,
  type ImageSource,
  type Store,
} from './manifest.js';
import { readTar, type TarEntry } from './tar.js';

const MAX_MEMBERS = 20_000;
const BLOCK = 512;
const NAME_ANNOTATIONS = ['io.containerd.image.name', 'org.opencontainers.image.ref.name'];

const savedSchema = z.array(
  z.object({ Config: z.string(), RepoTags: z.array(z.string()).nullish(), Layers: z.array(z.string()).nullish() }),
);

/** One image of an archive. */
export interface ArchivedImage {
  /** Its tags. An OCI layout may give only the part after the colon. */
  readonly names: readonly string[];
  /** The digests of its index or its manifests, which the older format of `docker save` does not have. */
  readonly digests: readonly string[];
  open(platform: string | undefined): Promise<ImageSource>;
}

/** The content of a file in an archive, or undefined if there is no such file. */
type Files = (name: string) => (() => Chunks) | undefined;

const rooted = (name: string): string => posix.resolve('/', name);

function readFrom(path: string, start = 0, size = Infinity): Chunks {
  return createReadStream(path, { start, end: start + size - 1, highWaterMark: size === Infinity ? 64 * 1024 : MIB });
}

async function* slice(chunks: Chunks, start: number, size: number): Chunks {
  let at = -start;
  for await (const chunk of chunks) {
    if (at + chunk.length > 0) yield chunk.subarray(Math.max(0, -at), size - at);
    if ((at += chunk.length) >= size) return;
  }
}

function filesInFolder(folder: string): Files {
  return (name) => {
    const path = join(folder, rooted(name));
    return statSync(path, { throwIfNoEntry: false })?.isFile() ? () => readFrom(path) : undefined;
  };
}

/** A plain tar is listed by jumping from header to header. A compressed one is read from its start for each file. */
async function filesInTar(path: string): Promise<Files> {
  const isPlain = !isCompressed(await buffer(readFrom(path, 0, BLOCK)));
  const members = new Map<string, TarEntry>();
  for (let [offset, next, count] = [-1, 0, 0]; next > offset;) {
    offset = next;
    await readTar(isPlain ? readFrom(path, offset) : decompressed(readFrom(path)), 0, (entry) => {
      if (++count > MAX_MEMBERS) throw new ImageError('it has too many files to be an image archive');
      members.set(rooted(entry.name), { ...entry, start: offset + entry.start });
      if (isPlain) next = offset + entry.start + Math.ceil(entry.size / BLOCK) * BLOCK;
      return isPlain ? 'stop' : undefined;
    });
    if (next > statSync(path).size) throw new ImageError('it is cut short');
  }
  return (name) => {
    const found = members.get(rooted(name));
    // `docker save` writes a layer that it needs twice as a link.
    const member = found?.linkname
      ? members.get(posix.resolve('/', found.type === 'link' ? '' : posix.dirname(name), found.linkname))
      : found;
    if (member?.type !== 'file') return undefined;
    const { start, size } = member;
    return () => (isPlain && size > 0 ? readFrom(path, start, size) : slice(decompressed(readFrom(path)), start, size));
  };
}

function read(files: Files, name: string): Chunks {
  const open = files(name);
  if (!open) throw new ImageError(`the archive lacks ${quote(name)}`);
  return open();
}

function imagesOfLayout(path: string, files: Files, manifests: readonly Descriptor[]): ArchivedImage[] {
  const fileOf = (digest: string): string => `blobs/${digest.replace(':', '/')}`;
  const store: Store = {
    name: path,
    document: (kind, digest) => readDocument(read(files, fileOf(digest)), `its ${kind}`, digest),
    blob: (digest) => read(files, fileOf(digest)),
    lacks: (digest) => !files(fileOf(digest)),
  };
  // Entries of one name are the platforms of one image.
  const namesOf = ({ annotations }: Descriptor): string[] =>
    NAME_ANNOTATIONS.flatMap((key) => annotations?.[key] ?? []).slice(0, 1);
  return [...groupBy(manifests, (each) => namesOf(each).join()).values()].map((group) => ({
    names: group.slice(0, 1).flatMap(namesOf),
    digests: group.map(({ digest }) => digest),
    open: async (platform) =>
      resolveImage(store, await store.document('manifest', choose(store, group, platform).digest), platform),
  }));
}

function savedImage(path: string, files: Files, saved: z.infer<typeof savedSchema>[number]): ArchivedImage {
  const open = async (platform: string | undefined): Promise<ImageSource> => {
    const digestInName = /([a-f0-9]{64})(\.json)?$/.exec(saved.Config)?.[1];
    const bytes = await readDocument(read(files, saved.Config), 'its config', digestInName && `sha256:${digestInName}`);
    const { config, diffIds } = readConfig(bytes, platform);
    if (diffIds.length !== (saved.Layers ?? []).length)
      throw new ImageError('its manifest and its config list different layers');
    const layers = diffIds.map((digest, index) => ({
      store: path,
      digest,
      open: () => verified(decompressed(read(files, saved.Layers?.[index] ?? '')), digest, 'it'),
    }));
    return { config, configDigest: `sha256:${createHash('sha256').update(bytes).digest('hex')}`, layers };
  };
  return { names: saved.RepoTags ?? [], digests: [], open };
}

/** Lists the images of an archive. Docker 25 and later write both formats in one. */
export async function readArchive(path: string): Promise<ArchivedImage[]> {
  const files = statSync(path).isDirectory() ? filesInFolder(path) : await filesInTar(path);
  const parse = async <T>(schema: z.ZodType<T>, name: string): Promise<T | undefined> =>
    files(name) && parseDocument(schema, await readDocument(read(files, name), `its ${name}`), `its ${name}`);
  const manifests = (await parse(indexSchema, 'index.json').catch(() => undefined))?.manifests ?? [];
  const inLayout = imagesOfLayout(path, files, manifests);
  if (inLayout.some(({ names }) => names.some((name) => name.includes('/')))) return inLayout;
  const saved = (await parse(savedSchema, 'manifest.json'))?.map((each) => savedImage(path, files, each)) ?? inLayout;
  if (saved.length === 0) throw new ImageError('it lists no image in an index.json or a manifest.json');
  return saved;
}
