import { IGNORE_ANNOTATION } from '../model/keys.js';
import { SEVERITIES, type Policy, type Severity } from '../model/policy.js';
import { splitList } from '../model/settings.js';
import type { Metadata } from '../model/workload.js';

/** The rules that the `ignore` annotations of a workload and of its pod template name. */
export function ignoredRules(workload: { metadata: Metadata; template: { metadata: Metadata } }): string[] {
  const places = [workload.metadata, workload.template.metadata];
  return places.flatMap(({ annotations }) => splitList(annotations[IGNORE_ANNOTATION]));
}

/** Applies exempt namespaces, ignored rules and the policy's severities, and puts the most serious finding first. */
export function applyOverrides<Found extends { readonly rule: string; readonly severity: Severity }>(
  findings: readonly Found[],
  { namespace, ignored }: { readonly namespace: string | undefined; readonly ignored: readonly string[] },
  { exemptions, rules }: Policy,
): Found[] {
  if (findings.length === 0 || exemptions.namespaces.includes(namespace ?? '')) return [];
  const silenced = new Set(exemptions.allowIgnoreAnnotation ? ignored : []);
  return findings
    .flatMap((finding) => {
      const severity = rules[finding.rule] ?? finding.severity;
      if (severity === 'disabled' || silenced.has(finding.rule)) return [];
      return severity === finding.severity ? finding : { ...finding, severity };
    })
    .sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
}
