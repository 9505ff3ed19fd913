import type { Container } from '../../model/workload.js';

/** A container's variables and arguments as texts to search, each as `name=value` where it has both. */
export function settingsOf({ spec }: Container): string[] {
  const env = spec.env?.map(({ name, value }) => `${name ?? ''}=${value ?? ''}`) ?? [];
  const words = [...(spec.command ?? []), ...(spec.args ?? [])];
  // A flag's value may be the next item, and means what the flag says.
  const named = words.map((word, index) => {
    const before = words[index - 1] ?? '';
    return /^--[\w.-]+$/.test(before) && !word.startsWith('-') ? `${before}=${word}` : word;
  });
  return [...env, ...named];
}
