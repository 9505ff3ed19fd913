// Which faults an update may keep: those that the old object had, as long as they get no worse.
import type { AnalysedPod } from '../container/pod.js';
import { INJECT_LABEL } from '../workload/keys.js';
import { SEVERITIES, type Policy, type Severity } from '../workload/policy.js';
import type { Workload } from '../workload/workload.js';
import type { Finding } from '../findings/finding.js';
import { sitesOf } from '../findings/shared-causes.js';
import { actualGraceOf } from '../timeline/grace.js';
import { breaksGraceLimit } from './grace-limit.js';

/** What is known of an object by itself, without ConfigMaps, Secrets and images. */
export interface OwnAnalysis {
  readonly pod: AnalysedPod;
  readonly rawFindings: readonly Finding[];
}

/** A finding that several containers share stands for each of them. */
function keysOf(finding: Finding, severity: Severity): string[] {
  return sitesOf(finding).map(({ container = '' }) => `${severity} ${finding.rule} ${container}`);
}

/** Whether the old pod has a command that was too much work to read, and that the updated pod does not have unread. */
function hidesMore(old: AnalysedPod, updated: AnalysedPod): boolean {
  const stillUnread = new Set(updated.unread.map((command) => JSON.stringify(command)));
  return old.unread.some((command) => !stillUnread.has(JSON.stringify(command)));
}

function withoutInjection(workload: Workload): Workload {
  const { metadata, spec } = workload.template;
  const labels = { ...metadata.labels, [INJECT_LABEL]: 'disabled' };
  return { ...workload, template: { metadata: { ...metadata, labels }, spec } };
}

/**
 * Gives a function that says why an update may keep a finding, if it may. Raw findings are used so that a fault which
 * an annotation hid counts too: it was there all the same.
 */
export function keptFrom(
  old: Workload,
  updated: Workload,
  policy: Policy,
  analyse: (workload: Workload) => OwnAnalysis,
): (finding: Finding) => string | undefined {
  // This label is the way out for a workload that injection has broken.
  const forms = updated.template.metadata.labels[INJECT_LABEL] === 'disabled' ? [old, withoutInjection(old)] : [old];
  const analyses = forms.map(analyse);
  // A fault outside the old object, such as a mistyped label of its namespace, excuses none in the new one.
  const before = analyses.flatMap(({ rawFindings }) => rawFindings).filter(({ restsOn }) => !restsOn);
  const known = new Set(
    before.flatMap((finding) => {
      const severity = policy.rules[finding.rule] ?? finding.severity;
      const noWorse = severity === 'disabled' ? [] : SEVERITIES.slice(SEVERITIES.indexOf(severity));
      return noWorse.flatMap((each) => keysOf(finding, each));
    }),
  );
  const raisesGrace = actualGraceOf(updated) > actualGraceOf(old);
  // A script of the old object that we gave up on may have held any fault but a grace period past the limit.
  const isUnsure = analyses.some(({ pod }) => pod.unread.length > 0 && hidesMore(pod, analyse(updated).pod));
  return (finding) => {
    const isKnown = keysOf(finding, finding.severity).some((key) => known.has(key));
    const isPastLimit = breaksGraceLimit(finding, updated, policy);
    if (isKnown && !(isPastLimit && raisesGrace)) return 'this update does not make it worse';
    return isUnsure && !isPastLimit ? 'a script of the old object was too costly to analyse' : undefined;
  };
}
