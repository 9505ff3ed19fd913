// Keeps a result together with the variables and files that it came from, so that it can be used again.

/** Gives the value of one of a container's environment variables. */
export type ReadEnv = (name: string) => string | undefined;

/** A file that a ConfigMap or a Secret puts into a container. */
export interface MountedFile {
  readonly text: string;
  readonly executable: boolean;
}

/** Gives the file at a path of a container, `missing` if there is certainly none, or undefined if that cannot be told. */
export type ReadFile = (path: string) => MountedFile | 'missing' | undefined;

/** The readers of one container's variables and files. */
export interface Readers {
  readonly readEnv: ReadEnv;
  readonly readFile: ReadFile;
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

function givesVariable(name: string, value: string | undefined): Read {
  return ({ readEnv }) => readEnv(name) === value;
}

function givesFile(path: string, before: ReturnType<ReadFile>): Read {
  return ({ readFile }) => {
    const file = readFile(path);
    if (typeof file !== 'object' || typeof before !== 'object') return file === before;
    return file.text === before.text && file.executable === before.executable;
  };
}

/** Runs `compute` with readers that record every answer. */
export function record<Value>(compute: (readers: Readers) => Value, { readEnv, readFile }: Readers): Memo<Value> {
  const reads: Read[] = [];
  const [variables, files] = [new Set<string>(), new Set<string>()];
  let length = 0;
  const value = compute({
    readEnv(name) {
      const answer = readEnv(name);
      if (!variables.has(name)) {
        variables.add(name);
        reads.push(givesVariable(name, answer));
        length += name.length + (answer?.length ?? 0);
      }
      return answer;
    },
    readFile(path) {
      const answer = readFile(path);
      if (!files.has(path)) {
        files.add(path);
        reads.push(givesFile(path, answer));
        length += path.length + (typeof answer === 'object' ? answer.text.length : 0);
      }
      return answer;
    },
  });
  return { value, reads, length };
}

/** Gives the memo back only if all of its reads have the same answers, so it cannot stand for other inputs than it saw. */
export function recall<Value>(memo: Memo<Value> | undefined, readers: Readers): Memo<Value> | undefined {
  return memo?.reads.every((isSame) => isSame(readers)) ? memo : undefined;
}
