// The pods of a rollout have the same hooks, so the result for a command is kept for the next pod.

/** Gives the value of one of a container's environment variables. */
export type ReadEnv = (name: string) => string | undefined;

/** A file that a ConfigMap or a Secret puts into a container. */
export interface MountedFile {
  readonly text: string;
  readonly executable: boolean;
}

/** Gives the file at a path of a container, `missing` if there is certainly none, or undefined if that cannot be told. */
export type ReadFile = (path: string) => MountedFile | 'missing' | undefined;

/** A pure function of a command and of what it asks its two readers for. */
type OfCommand<Value> = (command: readonly string[], readEnv: ReadEnv, readFile: ReadFile) => Value;

/** Repeats one read, and says whether the answer is still the same. */
type Read = (readEnv: ReadEnv, readFile: ReadFile) => boolean;

interface Entry<Value> {
  readonly value: Value;
  /** The reads in the order in which they were made, so that repeating them asks for nothing that `compute` would not. */
  readonly reads: readonly Read[];
}

const MAX_ENTRIES = 256;
/** The most characters that the command, the variables and the files of one entry may have. */
const MAX_INPUT_LENGTH = 8 * 1024;

function givesVariable(name: string, value: string | undefined): Read {
  return (readEnv) => readEnv(name) === value;
}

function givesFile(path: string, before: ReturnType<ReadFile>): Read {
  return (_, readFile) => {
    const file = readFile(path);
    if (typeof file !== 'object' || typeof before !== 'object') return file === before;
    return file.text === before.text && file.executable === before.executable;
  };
}

/**
 * `compute` is given nothing but the command, which is the key, and readers that record every answer. A result is
 * used again only if all of those answers are the same, so it cannot stand for other inputs than it saw.
 */
export function memoise<Value>(
  compute: OfCommand<Value>,
  isSmall: (value: Value) => boolean,
): (command: readonly string[], readEnv: ReadEnv, readFile?: ReadFile) => Value {
  let entries = new Map<string, Entry<Value>>();
  return (command, readEnv, readFile = () => undefined) => {
    const key = JSON.stringify(command);
    const known = entries.get(key);
    if (known?.reads.every((isSame) => isSame(readEnv, readFile))) return known.value;

    const reads = new Map<string, Read>();
    let length = key.length;
    const value = compute(
      command,
      (name) => {
        const answer = readEnv(name);
        if (!reads.has(`env ${name}`)) length += name.length + (answer?.length ?? 0);
        reads.set(`env ${name}`, givesVariable(name, answer));
        return answer;
      },
      (path) => {
        const answer = readFile(path);
        if (!reads.has(`file ${path}`)) length += path.length + (typeof answer === 'object' ? answer.text.length : 0);
        reads.set(`file ${path}`, givesFile(path, answer));
        return answer;
      },
    );
    if (length <= MAX_INPUT_LENGTH && isSmall(value)) {
      if (entries.size >= MAX_ENTRIES) entries = new Map();
      entries.set(key, { value, reads: [...reads.values()] });
    }
    return value;
  };
}
