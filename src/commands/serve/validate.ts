// POST /validate: turns the engine's verdict into warnings or a denial.
import { truncate } from '../../base/text.js';
import { type Change, type Context, type Facts, type Finding, type HistoryOutcome } from '../../core/index.js';
import { oneLine, review, wayOut, withHistory } from '../../core/index.js';
import { type FactRequest, factRequestFor } from '../../sources/cluster/fact-request.js';
import { type AdmissionResponse, MAX_ANNOTATION_LENGTH } from './admission-review.js';
import type { Decision, FindingSummary } from './decision.js';

/** Past this total the API server cuts and drops warnings without saying so. */
const MAX_WARNINGS_LENGTH = 4096;
const ROOM_FOR_OWN_LINES = 250;

/** Why an update passes that would otherwise be denied. */
const EXCUSES: Partial<Record<HistoryOutcome, string>> = {
  rollback: 'gracekeeper: not denied, because this is a rollback to an earlier revision.',
  unreadable: 'gracekeeper: not denied, because this may be a rollback and the revision history could not be read.',
};

export async function validate(
  change: Change,
  context: Context,
  factsFor: (request: FactRequest) => Facts | Promise<Facts>,
): Promise<Decision> {
  const first = review(change, { ...context, now: Date.now() / 1000 });
  const { revisions } =
    first.history === 'wanted' ? await factsFor(factRequestFor(change.workload, ['revisions'])) : {};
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
  const excuse = history && EXCUSES[history];
  if (verdict.warnings.length > 0) response.warnings = [...toLines(verdict.warnings), ...(excuse ? [excuse] : [])];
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

/** One line for each finding, the most serious first. A last line counts the findings that do not fit. */
function toLines(findings: readonly Finding[]): string[] {
  const lines: string[] = [];
  let room = MAX_WARNINGS_LENGTH - ROOM_FOR_OWN_LINES;
  for (const [index, finding] of findings.entries()) {
    const line = oneLine(finding);
    if (lines.includes(line)) continue;
    room -= line.length;
    if (room < 0)
      return [...lines, `gracekeeper: and ${findings.length - index} more. "gracekeeper check" shows them all.`];
    lines.push(line);
  }
  return lines;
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
