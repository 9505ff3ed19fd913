import { readdirSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { causeOf, codeOf } from '../../base/errors.js';
import { STANDARD_INPUT } from '../../base/text.js';
import { readOneValue } from './document.js';
import { InputError } from './errors.js';
import { readStandardInput, readText } from './text.js';

/** A file that is yet to be read, or a stream that is yet to be rendered. */
export interface ListedFile {
  file: string;
  /** Whether the user named the file. Otherwise it was found in a folder, and may be anything. */
  named: boolean;
  /** The path with every link resolved. Only a regular file has one. */
  realPath?: string;
  /** Whether the text is what helm or kubectl makes of the file, which is a Chart.yaml or a kustomization. */
  rendered?: boolean;
  read: () => string | Promise<string>;
}

/** Is asked once of each folder, with the names in it, before anything in it is listed. */
type Enters = (folder: string, names: readonly string[]) => boolean;

const MANIFEST_NAME = /\.(ya?ml|json)$/i;
/** macOS leaves a binary `._name` beside each file in an archive. */
const NEVER_MANIFESTS = /^(\.git$|node_modules$|\._)/;

/**
 * Lists files in a stable order, and each only once however many paths and links lead to it. A path that cannot be
 * listed becomes a file that cannot be read. Glob libraries drop such a path, which would then pass as clean.
 */
export function listFiles(paths: readonly string[], enters: Enters = () => true): ListedFile[] {
  const files: ListedFile[] = [];
  const seen = new Set<string>();
  const isNew = (realPath: string): boolean => !seen.has(realPath) && Boolean(seen.add(realPath));
  // The walk may reach a named file through its folder first.
  const namedPaths = new Set(paths.map((path) => resolve(path)));
  const add = (file: string, realPath?: string, read = () => readText(file)): void => {
    if (isNew(realPath ?? file)) files.push({ file, named: namedPaths.has(resolve(file)), realPath, read });
  };

  function visit(path: string): void {
    try {
      const stats = statSync(path);
      if (stats.isDirectory()) visitFolder(path, realpathSync.native(path));
      else if (stats.isFile()) add(path, realpathSync.native(path));
      // Opening a pipe that nobody named could block for ever.
      else if (namedPaths.has(resolve(path))) add(path);
    } catch (error) {
      add(path, undefined, () => {
        throw new InputError(causeAt(path, error));
      });
    }
  }

  function visitFolder(folder: string, realPath: string): void {
    if (!isNew(realPath)) return;
    // Links come last, so a file is reported under its own name.
    const entries = readdirSync(folder, { withFileTypes: true })
      .filter(({ name }) => !NEVER_MANIFESTS.test(name))
      .sort((a, b) => Number(a.isSymbolicLink()) - Number(b.isSymbolicLink()) || (a.name < b.name ? -1 : 1));
    const names = entries.map(({ name }) => name);
    for (const entry of enters(folder, names) ? entries : []) {
      const path = join(folder, entry.name);
      if (!isWanted(entry, path)) continue;
      if (entry.isFile()) add(path, realPath + sep + entry.name);
      else visit(path);
    }
  }

  for (const path of new Set(paths)) {
    if (path === '-') files.push({ file: STANDARD_INPUT, named: true, read: readStandardInput });
    else visit(path);
  }
  return files;
}

function isWanted(entry: Dirent, path: string): boolean {
  if (!entry.isSymbolicLink()) return entry.isDirectory() || MANIFEST_NAME.test(entry.name);
  try {
    return statSync(path).isDirectory() || MANIFEST_NAME.test(entry.name);
  } catch (error) {
    // A link in a loop stands for no file. A dangling one stands for a manifest that has gone missing.
    return MANIFEST_NAME.test(entry.name) && codeOf(error) !== 'ELOOP';
  }
}

export function causeAt(file: string, error: unknown): string {
  if (file === '') return 'the path is empty';
  // Node puts U+FFFD for each byte of a name that is not UTF-8, and then cannot find the file.
  const misread = codeOf(error) === 'ENOENT' && file.includes('\uFFFD');
  return misread ? 'its name is not UTF-8; rename it' : causeOf(error);
}

/** Opening a pipe that nobody named could block for ever. */
export function isRegularFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** The names in a folder that the user did not name, in order. There are none if it cannot be read. */
export function peekNames(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch {
    return [];
  }
}

/** The text of a file that the user did not name. It is empty if the file cannot be read. */
export function peekText(file: string): string {
  try {
    return isRegularFile(file) ? readText(file) : '';
  } catch {
    return '';
  }
}

/** The value of a file such as Chart.yaml. It is undefined if the file is broken, which helm or kubectl will report. */
export function peekValue(file: string): unknown {
  try {
    return readOneValue(peekText(file));
  } catch {
    return undefined;
  }
}
