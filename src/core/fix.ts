// Chooses the remedies that `check --fix` applies to one workload.
import { analyse } from './engine.js';
import { applyEdits, type Edit } from './workload/edit.js';
import type { Context } from './workload/facts.js';
import { readWorkload } from './workload/read.js';
import type { Finding } from './findings/finding.js';

/** The findings that can be fixed together, and the edits that do it. */
export interface Fix {
  readonly fixed: readonly Finding[];
  readonly edits: readonly Edit[];
  /** The findings whose remedy was asked for, but would not end the finding or would bring a new error or warning. */
  readonly declined: readonly Finding[];
}

/** A finding's path is left out, since a remedy may move a container. */
function keyOf({ rule, container, severity }: Finding): string {
  return `${rule} ${container ?? ''} ${severity}`;
}

function findingsIn(object: unknown, context: Context): readonly Finding[] | undefined {
  const read = readWorkload(object);
  return read.type === 'workload' ? analyse(read.workload, context).findings : undefined;
}

/** Whether `finding` is gone, and nothing above a note has come in its place. */
function improves(finding: Finding, before: readonly Finding[], after: readonly Finding[]): boolean {
  const tally = (findings: readonly Finding[], like: Finding): number =>
    findings.filter((other) => keyOf(other) === keyOf(like)).length;
  const isNew = (other: Finding): boolean => other.severity !== 'note' && tally(after, other) > tally(before, other);
  return tally(after, finding) < tally(before, finding) && !after.some(isNew);
}

/**
 * Applies every `safe` remedy, and the `choice` remedies of `chosenRules`. Each is worked out from the object as the
 * earlier ones have left it, so two remedies never disagree about grace.
 */
export function fix(object: unknown, context: Context, chosenRules: readonly string[] = []): Fix {
  const findings = findingsIn(object, context) ?? [];
  const declined: Finding[] = [];
  for (const finding of findings) {
    const { remedy, rule } = finding;
    if (remedy.kind === 'manual' || (remedy.kind === 'choice' && !chosenRules.includes(rule))) continue;
    const edited = applyEdits(object, remedy.edits);
    const after = findingsIn(edited, context);
    if (after && improves(finding, findings, after)) {
      const rest = fix(edited, context, chosenRules);
      return { fixed: [finding, ...rest.fixed], edits: [...remedy.edits, ...rest.edits], declined: rest.declined };
    }
    declined.push(finding);
  }
  return { fixed: [], edits: [], declined };
}
