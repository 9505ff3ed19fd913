// POST /validate: turns the engine's verdict into warnings or a denial.
import { groupBy } from '../../base/group-by.js';
import { truncate } from '../../base/text.js';
import { MAX_MESSAGE_LENGTH, oneLine, review, wayOut, withHistory } from '../../core/index.js';
import type { Change, Context, Finding, Review, Revisions, Workload } from '../../core/index.js';
import { type AdmissionResponse, MAX_ANNOTATION_LENGTH } from './admission-review.js';
import type { Decision, FindingSummary } from './decision.js';

/** Past this total the API server cuts and drops warnings without saying so. */
const MAX_WARNINGS_LENGTH = 4096;
const ROOM_FOR_LAST_LINE = 250;

export async function validate(
  change: Change,
  context: Context,
  revisionsOf: (workload: Workload) => Promise<Revisions | undefined>,
): Promise<Decision> {
  const first = review(change, context);
  const revisions = first.history === 'wanted' ? await revisionsOf(change.workload) : undefined;
  const verdict = withHistory(first, change, revisions);
  const { allowed, mode, denials } = verdict;
  const history = verdict.history === 'wanted' ? undefined : verdict.history;
  const findings = summarised(verdict.findings);
  const ignored = summarised(verdict.ignored);

  const response: AdmissionResponse = { allowed };
  if (!allowed) {
    const message = [...toLines(denials), wayOut(denials, change.workload, context.policy)].join('\n');
    response.status = { code: 403, reason: 'Forbidden', message };
  }
  if (verdict.warnings.length > 0) response.warnings = toLines(verdict.warnings, excusesOf(verdict));
  if (findings.length > 0)
    response.auditAnnotations = { mode, findings: listForAudit(findings), ...(history && { history }) };
  return {
    response,
    summary: {
      outcome: !allowed ? 'denied' : response.warnings ? 'warned' : 'allowed',
      mode,
      findings,
      ...(ignored.length > 0 && { ignored }),
      ...(history && { history }),
      ...(revisions && 'failure' in revisions && { cause: revisions.failure }),
    },
  };
}

/** One line for each reason why a finding passes that the mode would otherwise deny. */
function excusesOf({ excuses }: Review): string[] {
  return [...groupBy([...excuses], ([, why]) => why)].map(([why, excused]) => {
    const rules = [...new Set(excused.map(([{ rule }]) => rule))].join(', ');
    return `gracekeeper: not denied for ${truncate(rules, MAX_MESSAGE_LENGTH / 2)}, because ${why}.`;
  });
}

/** One line for each finding, the most serious first, and a count of those that do not fit. `endings` always fit. */
function toLines(findings: readonly Finding[], endings: readonly string[] = []): string[] {
  const lines: string[] = [];
  let room = MAX_WARNINGS_LENGTH - ROOM_FOR_LAST_LINE - endings.join('').length;
  for (const [index, finding] of findings.entries()) {
    const line = oneLine(finding);
    if (lines.includes(line)) continue;
    room -= line.length;
    lines.push(
      room < 0 ? `gracekeeper: and ${findings.length - index} more. "gracekeeper check" shows them all.` : line,
    );
    if (room < 0) break;
  }
  return [...lines, ...endings];
}

/** Notes are left out, as they are of the answer. */
function summarised(findings: readonly Finding[]): FindingSummary[] {
  return findings
    .filter(({ severity }) => severity !== 'note')
    .map(({ rule, severity, container }) => ({ rule, severity, container }));
}

function listForAudit(findings: readonly FindingSummary[]): string {
  const items = findings.map(
    ({ rule, severity, container }) => `${severity} ${rule}${container ? ` ${container}` : ''}`,
  );
  return truncate(items.join(', '), MAX_ANNOTATION_LENGTH);
}
