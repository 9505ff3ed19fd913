import { groupBy } from '../../base/group-by.js';
import { endOf, isInForce, type Ignore } from '../workload/ignore.js';
import { SEVERITIES, type Policy } from '../workload/policy.js';
import type { Finding } from '../findings/finding.js';
import { isExemptNamespace } from './exempt-namespaces.js';

/** A finding that an annotation hides, with that annotation. */
export type Ignored<Found = Finding> = Found & { readonly ignore: Ignore };

/** The findings that count, and those that an annotation hides. In each list the most serious comes first. */
export interface Overridden<Found = Finding> {
  readonly findings: Found[];
  readonly ignored: Ignored<Found>[];
}

/** Where findings were made, which `ignore` annotations reach them, and the time against which those are held. */
interface Scope {
  readonly namespace: string | undefined;
  readonly ignores: readonly Ignore[];
  readonly now: number | undefined;
}

/** Applies exempt namespaces, the policy's severities and `ignore` annotations. */
export function applyOverrides<Found extends Pick<Finding, 'rule' | 'severity' | 'message'>>(
  found: readonly Found[],
  { namespace, ignores, now }: Scope,
  policy: Policy,
): Overridden<Found> {
  const result: Overridden<Found> = { findings: [], ignored: [] };
  if (found.length === 0 || isExemptNamespace(namespace, policy)) return result;
  const written = policy.exemptions.allowIgnoreAnnotation ? ignores : [];
  const byRule = groupBy(written, ({ rule }) => rule);
  for (const finding of withSeverities(found, policy)) {
    const ofRule = byRule.get(finding.rule);
    const ignore = ofRule?.find((each) => isInForce(each, now));
    if (ignore) result.ignored.push({ ...finding, ignore });
    else result.findings.push(ofRule ? { ...finding, message: withLapse(finding.message, ofRule[0]) } : finding);
  }
  return result;
}

function withSeverities<Found extends Pick<Finding, 'rule' | 'severity'>>(
  found: readonly Found[],
  { rules }: Policy,
): Found[] {
  return found
    .flatMap((finding) => {
      const severity = rules[finding.rule] ?? finding.severity;
      if (severity === 'disabled') return [];
      return severity === finding.severity ? finding : { ...finding, severity };
    })
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}

/** Says why a finding counts in spite of an annotation. The audit meets one twice: on a template and on its owner. */
function withLapse(message: string, { until = '' }: Ignore): string {
  const lapse = endOf(until) === undefined ? 'Its ignore-until is no date.' : `It was ignored until ${until}.`;
  return message.endsWith(lapse) ? message : `${message} ${lapse}`;
}
