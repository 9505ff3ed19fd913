// The pods of a rollout have the same hooks, so the result for a command is kept for the next pod.

/** Gives the value of one of a container's environment variables. */
export type ReadEnv = (name: string) => string | undefined;

/** A pure function of a command and of what it asks `readEnv` for. */
type OfCommand<Value> = (command: readonly string[], readEnv: ReadEnv) => Value;

interface Entry<Value> {
  readonly value: Value;
  readonly reads: ReadonlyMap<string, string | undefined>;
}

const MAX_ENTRIES = 256;
/** The most characters that the command and the variables of one entry may have. */
const MAX_INPUT_LENGTH = 8 * 1024;

function readsTheSame({ reads }: Entry<unknown>, readEnv: ReadEnv): boolean {
  for (const [name, value] of reads) if (readEnv(name) !== value) return false;
  return true;
}

/**
 * `compute` is given nothing but the command, which is the key, and a reader that records every answer. A result is
 * used again only if all of those answers are the same, so it cannot stand for other inputs than it saw.
 */
export function memoise<Value>(compute: OfCommand<Value>, isSmall: (value: Value) => boolean): OfCommand<Value> {
  let entries = new Map<string, Entry<Value>>();
  return (command, readEnv) => {
    const key = JSON.stringify(command);
    const known = entries.get(key);
    if (known && readsTheSame(known, readEnv)) return known.value;

    const reads = new Map<string, string | undefined>();
    let length = key.length;
    const value = compute(command, (name) => {
      const answer = readEnv(name);
      if (!reads.has(name)) length += name.length + (answer?.length ?? 0);
      reads.set(name, answer);
      return answer;
    });
    if (length <= MAX_INPUT_LENGTH && isSmall(value)) {
      if (entries.size >= MAX_ENTRIES) entries = new Map();
      entries.set(key, { value, reads });
    }
    return value;
  };
}
