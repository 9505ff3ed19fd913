// The flags that have a command read images. The code that reads them is loaded only if one is given.
import { existsSync, statSync } from 'node:fs';
import { InvalidArgumentError, type Command } from 'commander';
import { groupBy } from '../base/group-by.js';
import { printable, truncate } from '../base/text.js';
import { followImages } from '../core/index.js';
import { count } from '../report/words.js';
import type { ArchiveOption } from '../sources/image/archives.js';
import type { ImageReader, ImageUser } from '../sources/image/index.js';
import { printRemarks } from './print.js';
import { progressLine } from './progress.js';

const PROGRESS_INTERVAL_MS = 200;

export interface ImageFlags {
  images?: boolean;
  imageArchive?: readonly ArchiveOption[];
  platform?: string;
}

/** Gives workloads back with their images among their facts. Without an image flag, they come back as they are. */
export type AddImages = <User extends ImageUser>(users: readonly User[]) => Promise<readonly User[]>;

export function addImageOptions(command: Command): Command {
  return command
    .option('--images', "read the containers' images from their registries, with your Docker login")
    .option(
      '--image-archive <[name=]path>',
      'read images from "docker save" or an OCI layout; may be repeated',
      parseArchive,
    )
    .option('--platform <os/arch>', 'which platform of an image to read (default: linux/amd64)', parsePlatform);
}

function parseArchive(text: string, earlier: readonly ArchiveOption[] = []): ArchiveOption[] {
  const [, name, path = text] = (!existsSync(text) && /^([^=]+)=(.+)$/s.exec(text)) || [];
  const stats = existsSync(path) && statSync(path);
  if (!stats) throw new InvalidArgumentError('There is no such file or folder.');
  if (!stats.isFile() && !stats.isDirectory()) throw new InvalidArgumentError('A pipe will not do. Save it to a file.');
  return [...earlier, { name, path }];
}

function parsePlatform(text: string): string {
  if (!/^linux\/\w+(\/\w+)?$/.test(text)) throw new InvalidArgumentError('Write it like linux/arm64 or linux/arm/v7.');
  return text.replace(/x86_64/, 'amd64').replace(/aarch64/, 'arm64');
}

export function readsImages({ images = false, imageArchive = [] }: ImageFlags): boolean {
  return images || imageArchive.length > 0;
}

/** Runs a command's work, and then names on standard error what could not be read. That changes no exit code. */
export async function withImages<T>(flags: ImageFlags, work: (addImages: AddImages) => Promise<T>): Promise<T> {
  if (!readsImages(flags)) return work((users) => Promise.resolve(users));
  const { ImageReader } = await import('../sources/image/index.js');
  const { images: registries = false, imageArchive: archives = [], platform } = flags;
  const reader = new ImageReader({ registries, archives, platform, follow: followImages });
  try {
    const result = await work(withProgress(reader));
    await printRemarks(await describeUnread(reader));
    return result;
  } finally {
    reader.close();
  }
}

/** Shows a line for as long as any call is under way. An audit makes several at once. */
function withProgress(reader: ImageReader): AddImages {
  const show = progressLine();
  let calls = 0;
  let timer: NodeJS.Timeout | undefined;
  const update = (): void => {
    const { images, bytes } = reader.progress;
    show(`Reading images: ${images} so far${bytes > 0 ? `, ${(bytes / 2 ** 20).toFixed(1)} MiB downloaded` : ''}`);
  };
  return (users) => {
    if (calls++ === 0) timer = setInterval(update, PROGRESS_INTERVAL_MS);
    return reader.addTo(users).finally(() => {
      if (--calls > 0) return;
      clearInterval(timer);
      show('');
    });
  };
}

async function describeUnread({ unread, archives }: ImageReader): Promise<string[]> {
  const images = [...groupBy([...unread].sort(), ([, cause]) => cause)].map(([cause, group]) => {
    const names = group.map(([name]) => truncate(name, 300)).join(', ');
    return `Could not read ${group.length > 1 ? `${count(group.length, 'image')} (${names})` : `the image ${names}`}: ${cause}.`;
  });
  const unused = (await archives.unused()).map(({ path, cause }) => `Did not use the archive ${path}: ${cause}.`);
  // GitHub's runner would take `##[` anywhere in a line for a command.
  return [...images, ...unused].map((line) => printable(line).replaceAll('##[', '## ['));
}
