import { InvalidArgumentError, Option } from 'commander';
import { splitList } from '../core/index.js';
import { OPTIONAL_FACTS, type OptionalFact } from '../sources/cluster/facts.js';

/** The flag of `serve` and `audit` that says what they read of the cluster besides workloads. */
export function factsOption(byDefault: readonly OptionalFact[] = OPTIONAL_FACTS): Option {
  return new Option('--facts <list>', 'what else to read from the cluster, comma-separated, or none')
    .argParser(parseFacts)
    .default(byDefault, byDefault.join(','));
}

function parseFacts(text: string): OptionalFact[] {
  const names = new Set(text === 'none' ? [] : splitList(text));
  const facts = OPTIONAL_FACTS.filter((fact) => names.has(fact));
  if (facts.length < names.size) throw new InvalidArgumentError(`Give ${OPTIONAL_FACTS.join(', ')}, both, or none.`);
  return facts;
}
