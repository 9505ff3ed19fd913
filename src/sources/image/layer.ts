// One layer as a list of paths, with the text of its small shell scripts and package.json files. Nothing is written to disk.
import { posix } from 'node:path';
import * as z from 'zod';
import { quote } from '../../base/text.js';
import { MAX_SCRIPT_LENGTH, type ImageEntry, type ImageFile } from '../../core/index.js';
import { ImageError, MIB, type Chunks } from './content.js';
import { readTar, type TarEntry } from './tar.js';

/** This is about 500,000 paths of a usual length. */
const MAX_WEIGHT = 64 * MIB;
const WEIGHT_OF_ENTRY = 64;
/** Past this much text, further scripts in a layer are programs that we cannot read. */
const MAX_TEXT = 16 * MIB;
/** Linux's own limits on a path, on the links that one path may pass, and on a `#!` line. */
const [MAX_PATH, MAX_LINKS, MAX_SHEBANG] = [4096, 40, 256];
const [WHITEOUT, OPAQUE_WHITEOUT] = ['.wh.', '.wh..wh..opq'];
const ELF_MAGIC = '\x7fELF';
const SHELL = /[/\s]((a|ba|da|k|mk|z)?sh|busybox)(\s|$)/;
/** An app's package.json has the scripts that npm runs. Those of its dependencies are many, and of no use. */
const OWN_PACKAGE_JSON = /^(?!(.*\/)?node_modules\/)(.*\/)?package\.json$/;
const FOLDER = { type: 'folder' } as const;

/** An entry that is `unknown` exists, but we cannot tell what it is: a sparse file, or a hard link to a lower layer. */
export type LayerEntry = ImageEntry | { readonly type: 'unknown' };

export interface Layer {
  readonly entries: ReadonlyMap<string, LayerEntry>;
  /** The paths that this layer deletes from those below it. With a trailing slash, only what the folder holds. */
  readonly whiteouts: ReadonlySet<string>;
  /** Roughly how many bytes of memory it takes. */
  readonly weight: number;
}

/** What a layer says of a path, or undefined if it leaves that to the layers below. */
export function findIn({ entries, whiteouts }: Layer, path: string): LayerEntry | 'absent' | undefined {
  let isHidden = whiteouts.has(path);
  for (let slash = 0; slash >= 0; slash = path.indexOf('/', slash + 1)) {
    const folder = path.slice(0, slash);
    if ((entries.get(folder) ?? FOLDER).type !== 'folder') return 'absent';
    isHidden ||= whiteouts.has(folder) || whiteouts.has(`${folder}/`);
  }
  return entries.get(path) ?? (isHidden ? 'absent' : undefined);
}

/** Where a path leads once its symbolic links are followed. It fails if they form a loop. */
export function realPath(path: string, entryAt: (path: string) => LayerEntry | 'absent' | undefined): string {
  const names = path.split('/');
  let [real, links] = ['/', 0];
  for (let name; (name = names.shift()) !== undefined;) {
    const next = posix.join(real, name);
    const entry = entryAt(next);
    if (typeof entry !== 'object' || entry.type !== 'link') real = next;
    else if (++links > MAX_LINKS) throw new ImageError(`the symbolic links at ${quote(path)} form a loop`);
    else
      names.unshift(
        ...(entry.target.startsWith('/') ? [real.replace(/\/[^/]+/g, '../')] : []),
        ...entry.target.split('/'),
      );
  }
  return real;
}

function describeFile({ name, mode, size, head }: TarEntry, mayKeepText: boolean): ImageFile {
  const file = { type: 'file', mode: mode & 0o7777 } as const;
  const magic = head.toString('latin1', 0, 4);
  if (magic === ELF_MAGIC) return { ...file, format: 'binary' };
  const shebang = magic.startsWith('#!') ? head.toString('utf8', 0, MAX_SHEBANG).split('\n', 1)[0] : undefined;
  const isNamedLikeScript = /\.(ba|env)?sh$/.test(name) || ((mode & 0o111) !== 0 && !/\.[^/]*$/.test(name));
  const mayBeShell = shebang ? SHELL.test(shebang) : isNamedLikeScript;
  const hasText =
    mayKeepText && (mayBeShell || OWN_PACKAGE_JSON.test(name)) && size === head.length && !head.includes(0);
  return {
    ...file,
    format: shebang ? 'script' : 'other',
    ...(shebang && { shebang }),
    ...(hasText && { text: head.toString() }),
  };
}

class LayerBuilder implements Layer {
  readonly entries = new Map<string, LayerEntry>([['/', FOLDER]]);
  readonly whiteouts = new Set<string>();
  weight = 0;
  #textLength = 0;
  /** Most files differ only in their paths, so they share one entry. */
  readonly #plainFiles = new Map<string, ImageFile>();
  readonly #hardLinks = new Map<LayerEntry, string[]>();

  add(header: TarEntry): void {
    const path = this.#pathOf(header.name);
    const [folder, name] = [posix.dirname(path), posix.basename(path)];
    this.#weigh(path);
    this.#makeFolder(folder);
    if (name === OPAQUE_WHITEOUT) this.whiteouts.add(path.slice(0, -name.length));
    else if (name.startsWith(WHITEOUT))
      this.whiteouts.add(`${path.slice(0, -name.length)}${name.slice(WHITEOUT.length)}`);
    else if (path !== '/') this.entries.set(path, this.#describe(header, path));
  }

  /** As when a tar is unpacked, an entry below a link of the same layer lands where that link leads. */
  #pathOf(name: string): string {
    if (name.length > MAX_PATH) throw new ImageError(`it has a path of more than ${MAX_PATH} characters`);
    const relative = posix.normalize(`./${name}`);
    if (`${relative}/`.startsWith('../')) throw new ImageError(`its path ${quote(name)} leads out of the image`);
    const path = posix.resolve('/', relative);
    const folder = posix.dirname(path);
    if (this.entries.get(folder) === FOLDER) return path;
    return posix.join(
      realPath(folder, (each) => this.entries.get(each)),
      posix.basename(path),
    );
  }

  #makeFolder(path: string): void {
    for (let folder = path; !this.entries.has(folder); folder = posix.dirname(folder)) {
      this.#weigh(folder);
      this.entries.set(folder, FOLDER);
    }
  }

  #describe(header: TarEntry, path: string): LayerEntry {
    switch (header.type) {
      case 'directory':
        return FOLDER;
      case 'symlink':
        if (!header.linkname || header.linkname.length > MAX_PATH) return { type: 'unknown' };
        return { type: 'link', target: this.#weigh(header.linkname) };
      case 'link':
        return this.#hardLink(path, this.#pathOf(header.linkname || '/'));
      case 'file':
      case 'contiguous-file':
        return this.#file(describeFile(header, this.#textLength < MAX_TEXT));
      case 'block-device':
      case 'character-device':
      case 'fifo':
        return { type: 'special' };
      default:
        return { type: 'unknown' };
    }
  }

  #file(file: ImageFile): ImageFile {
    this.#textLength += file.text?.length ?? 0;
    if (this.#weigh(file.text ?? file.shebang ?? '') || file.text === '') return file;
    const key = `${file.format} ${file.mode}`;
    if (!this.#plainFiles.has(key)) this.#plainFiles.set(key, file);
    return this.#plainFiles.get(key) ?? file;
  }

  #hardLink(path: string, target: string): LayerEntry {
    const original = this.entries.get(target) ?? FOLDER;
    if (original.type !== 'file') return original === FOLDER ? { type: 'unknown' } : original;
    const hardLinks = this.#hardLinks.get(original) ?? [this.#weigh(target)];
    const file = original.hardLinks ? original : { ...original, hardLinks };
    hardLinks.push(path);
    this.#hardLinks.set(file, hardLinks);
    this.entries.set(target, file);
    return file;
  }

  #weigh(text: string): string {
    if (text !== '') this.weight += text.length + WEIGHT_OF_ENTRY;
    if (this.weight > MAX_WEIGHT) throw new ImageError('it has too many files');
    return text;
  }
}

export async function readLayer(tar: Chunks): Promise<Layer> {
  const builder = new LayerBuilder();
  await readTar(tar, MAX_SCRIPT_LENGTH, (entry) => {
    builder.add(entry);
  });
  const { entries, whiteouts, weight } = builder;
  return { entries, whiteouts, weight };
}

/** A layer as the cache keeps it. Each entry is written once, with all the paths that have it. */
export function encodeLayer({ entries, whiteouts, weight }: Layer): string {
  const groups = new Map<LayerEntry, string[]>();
  for (const [path, entry] of entries) if (!groups.get(entry)?.push(path)) groups.set(entry, [path]);
  return JSON.stringify({ groups: [...groups], whiteouts: [...whiteouts], weight });
}

const entrySchema = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['folder', 'special', 'unknown']) }),
  z.object({ type: z.literal('link'), target: z.string() }),
  z.object({
    type: z.literal('file'),
    mode: z.number(),
    format: z.enum(['binary', 'script', 'other']),
    shebang: z.string().optional(),
    text: z.string().optional(),
    hardLinks: z.array(z.string()).optional(),
  }),
]);

export const encodedLayerSchema = z
  .object({
    groups: z.array(z.tuple([entrySchema, z.array(z.string())])),
    whiteouts: z.array(z.string()),
    weight: z.number(),
  })
  .transform(({ groups, whiteouts, weight }): Layer => {
    const entries = new Map<string, LayerEntry>();
    for (const [entry, paths] of groups) for (const path of paths) entries.set(path, entry);
    return { entries, whiteouts: new Set(whiteouts), weight };
  });
