import type { ConfigFacts } from './config-source.js';
import type { AnalysedContainer } from './pod.js';

/** A container's variables and arguments as texts to search, each as `name=value` where it has both. */
export function settingsOf({ spec, view }: AnalysedContainer): string[] {
  const env = spec.env?.map(({ name, value }) => `${name ?? ''}=${value ?? ''}`) ?? [];
  const words = view.command;
  // A flag's value may be the next item, and means what the flag says.
  const named = words.map((word, index) => {
    const before = words[index - 1] ?? '';
    return /^--[\w.-]+$/.test(before) && !word.startsWith('-') ? `${before}=${word}` : word;
  });
  return [...env, ...named];
}

/** The texts of all the ConfigMaps and Secrets that the pod uses, as far as they are known. */
export function configurationOf({ configMaps, secrets }: ConfigFacts): string[] {
  return [...(configMaps?.values() ?? []), ...(secrets?.values() ?? [])]
    .flatMap((data) => (data === 'missing' ? [] : [...data.values()]))
    .filter((text) => typeof text === 'string');
}
