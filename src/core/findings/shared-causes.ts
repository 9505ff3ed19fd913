// One cause gives one finding for the pod, however many of its containers share it.
import { groupBy } from '../../base/group-by.js';
import { formatPath } from '../../base/path.js';
import { listSome, quote } from '../../base/text.js';
import type { Edit } from '../workload/edit.js';
import type { Finding } from './finding.js';

const MAX_NAMED = 3;

/** Findings have one cause if they say the same of each container. */
function causeOf({ rule, severity, container = '', message, fix, restsOn, remedy }: Finding): string {
  const text = `${message} ${fix}`.replaceAll(quote(container), '');
  return `${rule} ${severity} ${restsOn} ${remedy.kind} ${text}`;
}

/** The edits of all the findings, unless they cannot be made together. */
function editsOf(findings: readonly Finding[]): Edit[] | undefined {
  const all = findings.flatMap(({ remedy }) => (remedy.kind === 'manual' ? [] : remedy.edits));
  const edits = [...new Map(all.map((edit) => [JSON.stringify(edit), edit])).values()];
  const setOnce = new Set(edits.filter(({ op }) => op === 'set').map(({ path }) => formatPath(path)));
  return setOnce.size === edits.length ? edits : undefined;
}

function naming(others: readonly string[]): string {
  return others.length > MAX_NAMED ? `${others.length} other containers` : listSome(others.map(quote));
}

/** One finding in place of several, if they are about different containers and one fix serves them all. */
function merged(findings: readonly Finding[]): Finding | undefined {
  const [first, ...rest] = findings;
  const others = rest.flatMap(({ container, path }) =>
    container && container !== first?.container ? { container, path } : [],
  );
  const edits = others.length > 0 && others.length === rest.length ? editsOf(findings) : undefined;
  if (!first || !edits) return undefined;
  const message = `${first.message} The same goes for ${naming(others.map(({ container }) => container))}.`;
  const remedy = first.remedy.kind === 'manual' ? first.remedy : { ...first.remedy, edits };
  return { ...first, message, remedy, alsoIn: others };
}

/** The findings keep their order, and a merged one stands where the first of its parts did. */
export function mergeSharedCauses(findings: Finding[]): Finding[] {
  if (findings.length < 2) return findings;
  const replacements = new Map<Finding, Finding[]>();
  for (const group of groupBy(findings, causeOf).values()) {
    const one = merged(group);
    if (one) for (const part of group) replacements.set(part, part === group[0] ? [one] : []);
  }
  return findings.flatMap((finding) => replacements.get(finding) ?? finding);
}

/** Every container that a finding is about, with the field at fault in each. */
export function sitesOf({
  container,
  path,
  alsoIn = [],
}: Pick<Finding, 'container' | 'path' | 'alsoIn'>): Pick<Finding, 'container' | 'path'>[] {
  return [{ container, path }, ...alsoIn];
}
