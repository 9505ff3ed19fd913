// Which image of which archive a container's `image` means.
import { messageOf } from '../../base/errors.js';
import { printable, truncate } from '../../base/text.js';
import { readArchive, type ArchivedImage } from './archive-formats.js';
import { ImageError } from './content.js';
import { parseReference, type Reference } from './reference.js';

/** One `--image-archive [NAME=]PATH`. */
export interface ArchiveOption {
  readonly name?: string | undefined;
  readonly path: string;
}

interface Archive extends ArchiveOption {
  readonly images: readonly ArchivedImage[];
  readonly failure?: string;
  isUsed?: boolean;
}

function isSameRepository(a: Reference | undefined, b: Reference | undefined): boolean {
  return a !== undefined && a.registry === b?.registry && a.repository === b.repository;
}

/** A `NAME` covers what it does not specify, so one with no tag stands for every tag. It may also be a placeholder. */
function isCoveredBy(name: string, wanted: string): boolean {
  const [given, { tag = 'latest', digest } = { digest: undefined }] = [parseReference(name), parseReference(wanted)];
  if (!isSameRepository(given, parseReference(wanted))) return name === wanted;
  return (given?.tag ?? tag) === tag && (given?.digest ?? digest) === digest;
}

/** A tag can move, so it says nothing of a name that has a digest. */
function holds({ names, digests }: ArchivedImage, name: string): boolean {
  const wanted = parseReference(name);
  if (wanted?.digest) return digests.includes(wanted.digest);
  return names
    .map(parseReference)
    .some((own) => isSameRepository(own, wanted) && (own?.tag ?? 'latest') === (wanted?.tag ?? 'latest'));
}

export class Archives {
  readonly #all: Promise<Archive[]>;

  constructor(options: readonly ArchiveOption[]) {
    const open = (option: ArchiveOption): Promise<Archive> =>
      readArchive(option.path).then(
        (images) => ({ ...option, images }),
        (error: unknown) => ({ ...option, images: [], failure: messageOf(error) }),
      );
    this.#all = Promise.all(options.map(open));
  }

  /** An archive that was given for this name comes before one that has it as a tag. */
  async find(name: string): Promise<ArchivedImage | undefined> {
    const all = await this.#all;
    const archive =
      all.find((each) => each.name !== undefined && isCoveredBy(each.name, name)) ??
      all.find((each) => each.name === undefined && each.images.some((image) => holds(image, name)));
    if (!archive) return undefined;
    archive.isUsed = true;
    const { images, path, failure } = archive;
    const tag = parseReference(name)?.tag ?? 'latest';
    const image =
      images.length === 1 ? images[0] : images.find((each) => holds(each, name) || each.names.includes(tag));
    if (!image) throw new ImageError(`${path}: ${failure ?? 'it holds several images, and none has this name'}`);
    return image;
  }

  /** The archives from which no container got its image, each with the reason. */
  async unused(): Promise<{ path: string; cause: string }[]> {
    return (await this.#all)
      .filter(({ isUsed }) => !isUsed)
      .map(({ name, path, images, failure }) => {
        const tags = truncate(printable(images.flatMap(({ names }) => names).join(', ')), 200);
        const advice = `Write --image-archive NAME=${path}, where NAME is a container's image`;
        const mismatch = name
          ? `no container has the image ${name}`
          : `${tags ? `no container has the image ${tags}` : 'it has no tag'}. ${advice}`;
        return { path, cause: failure ?? mismatch };
      });
  }
}
