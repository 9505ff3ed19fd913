// Tells which findings rest on a ConfigMap or a Secret, by comparing them with those of the object alone. No rule has
// to know where a script or a variable came from.
import { quote } from '../../base/text.js';
import type { ConfigFacts, ConfigSource } from '../container/config-source.js';
import type { AnalysedPod } from '../container/pod.js';
import type { Finding } from './finding.js';

const KINDS = { configMaps: 'ConfigMap', secrets: 'Secret' } as const;
const MAX_NAMED = 3;

/** Names a fault by its rule, its place and its severity. Its message may differ with what has been read. */
export function faultKey({ rule, container, path, severity }: Finding): string {
  return JSON.stringify([rule, container, path, severity]);
}

type SourceName = Pick<ConfigSource, 'fact' | 'name'>;

function allOf(facts: ConfigFacts): SourceName[] {
  return (['configMaps', 'secrets'] as const).flatMap((fact) =>
    [...(facts[fact]?.keys() ?? [])].map((name) => ({ fact, name })),
  );
}

/** What was read for the finding's hook, or else for its container, or else for the pod. */
function sourcesOf({ path, container }: Finding, pod: AnalysedPod): SourceName[] | undefined {
  const hook = pod.hooks.find((each) => each.container.name === container && each.name === path.at(-1));
  const readers = [hook ? [hook] : [], pod.containers.filter(({ name }) => name === container), pod.containers];
  const sources = readers.map((each) => each.flatMap(({ sources }) => [...sources.values()]));
  return sources.find((each) => each.length > 0);
}

function naming(sources: readonly SourceName[]): string {
  const names = [...new Set(sources.map(({ fact, name }) => `${KINDS[fact]} ${quote(name)}`))];
  const more = names.length > MAX_NAMED ? ` and ${names.length - MAX_NAMED} more` : '';
  return `See ${names.slice(0, MAX_NAMED).join(', ')}${more}.`;
}

/** Marks the findings that the object alone does not have, and names what each rests on. */
export function restingOnConfig(
  findings: readonly Finding[],
  alone: readonly Finding[],
  pod: AnalysedPod,
  facts: ConfigFacts,
): Finding[] {
  const twins = new Map(alone.map((finding) => [faultKey(finding), finding]));
  const unchanged = new Set(alone.map((finding) => faultKey(finding) + finding.message));
  return findings.map((finding) => {
    const key = faultKey(finding);
    if (unchanged.has(key + finding.message)) return finding;
    const sources = sourcesOf(finding, pod) ?? allOf(facts);
    const message = `${finding.message} ${naming(sources)}`;
    const twin = twins.get(key);
    if (twin) return { ...finding, message, restsOn: twin.restsOn };
    return { ...finding, message, restsOn: finding.restsOn ?? sources[0]?.fact };
  });
}
