import { IGNORE_ANNOTATION } from '../model/keys.js';
import { SEVERITIES } from '../model/policy.js';
import { splitList } from '../model/settings.js';
import type { Finding } from '../rules/finding.js';
import type { Context } from '../model/facts.js';
import type { Metadata, Workload } from '../model/workload.js';

type Annotated = Pick<Workload, 'namespace' | 'metadata'> & { readonly template: { readonly metadata: Metadata } };

/** Applies exempt namespaces, `ignore` annotations and the policy's severities, and puts the most serious first. */
export function applyPolicy<Found extends Finding>(
  findings: readonly Found[],
  workload: Annotated,
  { policy }: Context,
): Found[] {
  const { exemptions, rules } = policy;
  if (findings.length === 0 || exemptions.namespaces.includes(workload.namespace ?? '')) return [];
  const places = exemptions.allowIgnoreAnnotation ? [workload.metadata, workload.template.metadata] : [];
  const ignored = new Set(places.flatMap(({ annotations }) => splitList(annotations[IGNORE_ANNOTATION])));
  return findings
    .flatMap((finding) => {
      const severity = rules[finding.rule] ?? finding.severity;
      if (severity === 'disabled' || ignored.has(finding.rule)) return [];
      return severity === finding.severity ? finding : { ...finding, severity };
    })
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}
