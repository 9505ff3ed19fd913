// Keeps a result together with the variables and files that it came from, so that it can be used again.

/** Gives an environment variable: empty if it is known not to be set, and undefined if that cannot be told. */
export type ReadEnv = (name: string) => string | undefined;

export interface FoundFile {
  /** The absolute path by which the file was found. */
  readonly path: string;
  /** It is absent for a binary, and for a file that was not kept because it is too long or no shell script. */
  readonly text: string | undefined;
  /** The first line, if that starts with `#!`. */
  readonly shebang: string | undefined;
  readonly executable: boolean;
  readonly isReadOnly: boolean;
}

/**
 * What is at a path, or undefined if that cannot be told. A `missing` file is not there and cannot be made. An `absent`
 * one was not there at the start, but any program may have made it since.
 */
export type FileAnswer = FoundFile | 'missing' | 'absent' | undefined;

export type ReadFile = (path: string) => FileAnswer;

/** The readers of a process's variables and files. There is no `readFile` where no file is known. */
export interface Readers {
  readonly readEnv: ReadEnv;
  readonly readFile?: ReadFile | undefined;
}

/** Repeats one read, and says whether the answer is still the same. */
type Read = (readers: Readers) => boolean;

/** A result, and what was read for it. */
export interface Memo<Value> {
  readonly value: Value;
  /** The reads in the order in which they were made, so that repeating them asks for nothing that was not needed. */
  readonly reads: readonly Read[];
  /** The characters in the names and the answers of those reads. */
  readonly length: number;
}

function isSameFile(a: FileAnswer, b: FileAnswer): boolean {
  if (typeof a !== 'object' || typeof b !== 'object') return a === b;
  return (['path', 'text', 'shebang', 'executable', 'isReadOnly'] as const).every((key) => a[key] === b[key]);
}

/** Runs `compute` with readers that record every answer. */
export function record<Value>(compute: (readers: Readers) => Value, { readEnv, readFile }: Readers): Memo<Value> {
  const reads = new Map<string, Read>();
  let length = 0;
  const note = (key: string, text: string | undefined, read: Read): void => {
    if (!reads.has(key)) length += key.length + (text?.length ?? 0);
    reads.set(key, read);
  };
  const recordEnv: ReadEnv = (name) => {
    const value = readEnv(name);
    note(`$${name}`, value, (again) => again.readEnv(name) === value);
    return value;
  };
  const recordFile: ReadFile = (path) => {
    const file = readFile?.(path);
    note(`<${path}`, typeof file === 'object' ? file.text : '', (again) => isSameFile(again.readFile?.(path), file));
    return file;
  };
  const value = compute({ readEnv: recordEnv, readFile: readFile && recordFile });
  return { value, reads: [...reads.values()], length };
}

/** Gives the memo back only if every variable and file that it read is still the same. */
export function recall<Value>(memo: Memo<Value> | undefined, readers: Readers): Memo<Value> | undefined {
  return memo?.reads.every((isSame) => isSame(readers)) ? memo : undefined;
}
