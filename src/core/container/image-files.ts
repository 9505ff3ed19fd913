// The files of a container's image, as the kernel finds them through links.
import type { FileAnswer } from '../shell/memo.js';
import { resolvePath } from '../shell/file-paths.js';
import type { Image, ImageEntry } from '../workload/image.js';

/** Linux gives up after this many links in one path. */
const MAX_LINKS = 40;
const MAX_PATH_LENGTH = 4096;
const EXECUTE_BITS = 0o111;
/** The runtime mounts these, or programs are expected to write to them. */
const FILLED_AT_RUN_TIME = /^\/(?:proc|sys|dev|run|tmp|var\/(?:run|tmp))(?:\/|$)/;

/** Where a path leads, and what the image has there. The entry is `mounted` if a volume hides that place. */
export interface Destination {
  readonly path: string;
  readonly entry: ImageEntry | 'absent' | 'unread' | 'mounted';
}

/** Follows the links in an absolute path. */
export function destinationOf(given: string, image: Image, isMounted: (path: string) => boolean): Destination {
  let path = given;
  for (let links = 0; links < MAX_LINKS && path.length < MAX_PATH_LENGTH; links++) {
    if (isMounted(path)) return { path, entry: 'mounted' };
    const { end, entry } = firstNonFolder(path, image);
    if (typeof entry === 'string') return { path, entry };
    if (entry.type !== 'link') return { path, entry: end === path.length ? entry : 'absent' };
    path = resolvePath(path.slice(0, path.lastIndexOf('/', end - 1)) || '/', entry.target + path.slice(end));
  }
  return { path, entry: 'unread' };
}

/** Walks down a path for as long as it names folders. */
function firstNonFolder(path: string, image: Image): { end: number; entry: ImageEntry | 'absent' | 'unread' } {
  for (let end = 0; ;) {
    const slash = path.indexOf('/', end + 1);
    end = slash < 0 ? path.length : slash;
    const entry = image.entryAt(path.slice(0, end));
    if (slash < 0 || typeof entry === 'string' || entry.type !== 'folder') return { end, entry };
  }
}

/** What the interpreter is told of the image's entry for `path`. */
export function answerFor(path: string, { entry, path: real }: Destination): FileAnswer {
  if (entry === 'absent') return FILLED_AT_RUN_TIME.test(real) ? undefined : 'absent';
  if (typeof entry === 'string' || entry.type !== 'file') return undefined;
  const { text, shebang, mode } = entry;
  return { path, text, shebang, executable: (mode & EXECUTE_BITS) !== 0, isReadOnly: false };
}
