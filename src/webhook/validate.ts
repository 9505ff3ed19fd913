// POST /validate: turns the engine's verdict into warnings or a denial.
import { truncate } from '../base/text.js';
import { type Change, type Context, type Finding, oneLine, review } from '../core/index.js';
import { type AdmissionResponse, MAX_ANNOTATION_LENGTH } from './admission-review.js';
import type { Decision } from './decision.js';

/** Past this total the API server cuts and drops warnings without saying so. */
const MAX_WARNINGS_LENGTH = 4096;
const ROOM_FOR_LAST_LINE = 100;

export function validate(change: Change, context: Context): Decision {
  const verdict = review(change, context);
  const { allowed, mode } = verdict;
  const findings = verdict.findings.filter(({ severity }) => severity !== 'note');
  const response: AdmissionResponse = { allowed };
  if (!allowed) response.status = { code: 403, reason: 'Forbidden', message: toLines(verdict.denials).join('\n') };
  if (verdict.warnings.length > 0) response.warnings = toLines(verdict.warnings);
  if (findings.length > 0) response.auditAnnotations = { mode, findings: listForAudit(findings) };
  return {
    response,
    summary: {
      outcome: !allowed ? 'denied' : response.warnings ? 'warned' : 'allowed',
      mode,
      findings: findings.map(({ rule, severity, container }) => ({ rule, severity, container })),
    },
  };
}

/** One line for each finding, the most serious first. A last line counts the findings that do not fit. */
function toLines(findings: readonly Finding[]): string[] {
  const lines: string[] = [];
  let room = MAX_WARNINGS_LENGTH - ROOM_FOR_LAST_LINE;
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

function listForAudit(findings: readonly Finding[]): string {
  const items = findings.map(
    ({ rule, severity, container }) => `${severity} ${rule}${container ? ` ${container}` : ''}`,
  );
  return truncate(items.join(', '), MAX_ANNOTATION_LENGTH);
}
