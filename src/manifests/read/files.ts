import { fstatSync, readdirSync, realpathSync, statSync, type Dirent } from 'node:fs';
import { join, resolve, sep } from 'node:path';
import { STANDARD_INPUT } from '../../base/standard-input.js';
import { causeOf, codeOf } from '../../base/errors.js';
import { InputError } from './errors.js';
import { readStream, readText } from './text.js';

/** A file's text, or the reason that it could not be read. */
export type InputFile = {
  file: string;
  /** Whether the user named the file. Otherwise it was found in a folder, and may be anything. */
  named: boolean;
  /** Whether the text is that of a regular file, which unlike a pipe can be read again. */
  onDisk?: boolean;
} & ({ text: string } | { unreadable: string });

/** A file that is yet to be read, or a stream that is yet to be rendered. */
export interface ListedFile extends Pick<InputFile, 'file' | 'named' | 'onDisk'> {
  read: () => string | Promise<string>;
}

/** A path as the user gave it, which may be a folder or `-`, or a file that has been listed already. */
export type Input = string | ListedFile;

/** What a walk has seen, and what it is to leave out. */
interface Walk {
  /** The real paths that have been visited. */
  seen: Set<string>;
  /** The absolute paths that the user gave. A walk may reach one of them through a folder first. */
  named: ReadonlySet<string>;
  /** Asked once of each folder, with the names in it, before anything in it is listed. */
  enters: (folder: string, names: readonly string[]) => boolean;
}

const MANIFEST_NAME = /\.(ya?ml|json)$/i;
const NEVER_MANIFESTS = new Set(['.git', 'node_modules']);

/** Reads one file at a time. */
export async function* readInputFiles(inputs: readonly Input[]): AsyncGenerator<InputFile> {
  for (const listed of listFiles(inputs)) yield await readListedFile(listed);
}

async function readListedFile({ read, ...listed }: ListedFile): Promise<InputFile> {
  try {
    return { ...listed, text: await read() };
  } catch (error) {
    return { ...listed, unreadable: causeAt(listed.file, error) };
  }
}

/** Lists files in a stable order, and each only once however many paths and links lead to it. */
export function* listFiles(inputs: readonly Input[], enters: Walk['enters'] = () => true): Generator<ListedFile> {
  const named = new Set(inputs.flatMap((input) => (typeof input === 'string' ? resolve(input) : [])));
  const walk = { seen: new Set<string>(), named, enters };
  for (const input of new Set(inputs)) {
    if (typeof input !== 'string') yield input;
    else if (input === '-') yield { file: STANDARD_INPUT, named: true, read: readStandardInput };
    else yield* visit(input, walk);
  }
}

/** Gives a way to have a file's text again, which holds on to the text only if there is no other. */
export function rereader(source: InputFile): () => InputFile {
  return source.onDisk ? readAgain.bind(undefined, { ...source, text: '' }) : () => source;
}

function readAgain(source: InputFile): InputFile {
  const { file, named } = source;
  try {
    return { ...source, text: readText(file) };
  } catch (error) {
    return { file, named, unreadable: causeAt(file, error) };
  }
}

async function readStandardInput(): Promise<string> {
  // Node presents a folder as an empty stream, which would pass as clean.
  if (fstatSync(0).isDirectory()) throw new InputError('is a folder; give its path in place of "-"');
  return readStream(process.stdin);
}

/** Follows a path of unknown type, which may be a link. */
function* visit(file: string, walk: Walk): Generator<ListedFile> {
  const named = walk.named.has(resolve(file));
  try {
    const stats = statSync(file);
    if (stats.isDirectory()) yield* visitFolder(file, realpathSync.native(file), walk);
    else if (stats.isFile()) yield* visitFile(file, realpathSync.native(file), walk);
    // A pipe has no real path, and opening one that nobody named could block for ever.
    else if (named) yield* visitFile(file, undefined, walk);
  } catch (error) {
    const read = (): never => {
      throw error;
    };
    yield { file, named, read };
  }
}

function* visitFile(file: string, realPath: string | undefined, { seen, named }: Walk): Generator<ListedFile> {
  if (seen.has(realPath ?? file)) return;
  seen.add(realPath ?? file);
  yield { file, named: named.has(resolve(file)), onDisk: realPath !== undefined, read: () => readText(file) };
}

function causeAt(file: string, error: unknown): string {
  if (file === '') return 'the path is empty';
  // Node puts U+FFFD for each byte of a name that is not UTF-8, and then cannot find the file.
  const misread = codeOf(error) === 'ENOENT' && file.includes('\uFFFD');
  return misread ? 'its name is not UTF-8; rename it' : causeOf(error);
}

function* visitFolder(folder: string, realPath: string, walk: Walk): Generator<ListedFile> {
  if (walk.seen.has(realPath)) return;
  walk.seen.add(realPath);
  // Links come last, so a file is reported under its own name.
  const entries = readdirSync(folder, { withFileTypes: true }).sort(
    (a, b) => Number(a.isSymbolicLink()) - Number(b.isSymbolicLink()) || (a.name < b.name ? -1 : 1),
  );
  const names = entries.map(({ name }) => name);
  if (!walk.enters(folder, names)) return;
  for (const entry of entries) {
    const path = join(folder, entry.name);
    if (!isWanted(entry, path)) continue;
    yield* entry.isFile() ? visitFile(path, realPath + sep + entry.name, walk) : visit(path, walk);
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
