import { fstatSync, readdirSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { join, sep } from 'node:path';
import { causeOf, codeOf, InputError } from './errors.js';
import { readStream, readText } from './text.js';

export const STANDARD_INPUT = '<stdin>';

/** A file's text, or the reason that it could not be read. */
export type InputFile = {
  file: string;
  /** Whether the user named the file. Otherwise it was found in a folder, and may be anything. */
  named: boolean;
} & ({ text: string } | { unreadable: string });

const MANIFEST_NAME = /\.(ya?ml|json)$/i;
const NEVER_MANIFESTS = new Set(['.git', 'node_modules']);

/** Reads one file at a time, in a stable order, and each only once however many paths and links lead to it. */
export async function* readInputFiles(paths: readonly string[]): AsyncGenerator<InputFile> {
  const seen = new Set<string>();
  for (const path of new Set(paths)) {
    if (path !== '-') {
      yield* visit(path, true, seen);
      continue;
    }
    yield await readStandardInput().then(
      (text) => ({ file: STANDARD_INPUT, named: true, text }),
      (error: unknown) => ({ file: STANDARD_INPUT, named: true, unreadable: causeOf(error) }),
    );
  }
}

async function readStandardInput(): Promise<string> {
  // Node presents a folder as an empty stream, which would pass as clean.
  if (fstatSync(0).isDirectory()) throw new InputError('is a folder; give its path in place of "-"');
  return readStream(process.stdin);
}

/** Follows a path of unknown type, which may be a link. */
function* visit(file: string, named: boolean, seen: Set<string>): Generator<InputFile> {
  try {
    const stats = statSync(file);
    if (stats.isDirectory()) yield* visitFolder(file, realpathSync.native(file), seen);
    else if (stats.isFile()) yield* visitFile(file, named, realpathSync.native(file), seen);
    // A pipe has no real path, and opening one that nobody named could block for ever.
    else if (named) yield* visitFile(file, named, file, seen);
  } catch (error) {
    yield { file, named, unreadable: causeAt(file, error) };
  }
}

function* visitFile(file: string, named: boolean, realPath: string, seen: Set<string>): Generator<InputFile> {
  if (seen.has(realPath)) return;
  seen.add(realPath);
  try {
    yield { file, named, text: readText(file) };
  } catch (error) {
    yield { file, named, unreadable: causeAt(file, error) };
  }
}

function causeAt(file: string, error: unknown): string {
  if (file === '') return 'the path is empty';
  // Node puts U+FFFD for each byte of a name that is not UTF-8, and then cannot find the file.
  const misread = codeOf(error) === 'ENOENT' && file.includes('\uFFFD');
  return misread ? 'its name is not UTF-8; rename it' : causeOf(error);
}

function* visitFolder(folder: string, realPath: string, seen: Set<string>): Generator<InputFile> {
  if (seen.has(realPath)) return;
  seen.add(realPath);
  // Links come last, so a file is reported under its own name.
  const entries = readdirSync(folder, { withFileTypes: true }).sort(
    (a, b) => Number(a.isSymbolicLink()) - Number(b.isSymbolicLink()) || (a.name < b.name ? -1 : 1),
  );
  for (const entry of entries) {
    const path = join(folder, entry.name);
    if (!isWanted(entry, path)) continue;
    yield* entry.isFile() ? visitFile(path, false, realPath + sep + entry.name, seen) : visit(path, false, seen);
  }
}

function isWanted(entry: Dirent, path: string): boolean {
  // macOS leaves a binary `._name` beside each file in an archive.
  if (NEVER_MANIFESTS.has(entry.name) || entry.name.startsWith('._')) return false;
  if (!entry.isSymbolicLink()) return entry.isDirectory() || MANIFEST_NAME.test(entry.name);
  try {
    return statSync(path).isDirectory() || MANIFEST_NAME.test(entry.name);
  } catch (error) {
    // A link in a loop stands for no file. A dangling one stands for a manifest that has gone missing.
    return MANIFEST_NAME.test(entry.name) && codeOf(error) !== 'ELOOP';
  }
}
