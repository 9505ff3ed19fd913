import { MAX_MESSAGE_LENGTH, review, type Context, type Finding } from '../core/index.js';
import { truncate } from '../base/text.js';
import type { Decision } from './decision.js';
import { MAX_ANNOTATION_LENGTH } from './limits.js';
import { readSubject } from './subject.js';
import { toLines } from './warnings.js';
import type { AdmissionRequest, AdmissionResponse } from './wire.js';

export function validate(request: AdmissionRequest, context: Context): Decision {
  const workload = readSubject(request.object, request.namespace);
  if ('response' in workload) return sayIfUnchecked(workload);
  const old = request.operation === 'UPDATE' ? readSubject(request.oldObject, request.namespace) : undefined;
  const verdict = review(
    {
      operation: old ? 'UPDATE' : 'CREATE',
      workload,
      oldWorkload: old && !('response' in old) ? old : undefined,
      user: request.userInfo ?? {},
    },
    context,
  );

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

/** The API server has accepted this object, so silence would read as a clean result. */
function sayIfUnchecked(decision: Decision): Decision {
  const { cause } = decision.summary;
  if (cause) decision.response.warnings = [truncate(`gracekeeper: not checked: ${cause}`, MAX_MESSAGE_LENGTH)];
  return decision;
}

function listForAudit(findings: readonly Finding[]): string {
  const items = findings.map(
    ({ rule, severity, container }) => `${severity} ${rule}${container ? ` ${container}` : ''}`,
  );
  return truncate(items.join(', '), MAX_ANNOTATION_LENGTH);
}
