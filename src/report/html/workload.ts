import { formatPath } from '../../base/path.js';
import { SEVERITIES } from '../../core/index.js';
import { findingFingerprints } from '../fingerprint.js';
import type { ReportedFinding, WorkloadResult } from '../result.js';
import { count, describePods, pasteLines, titleOf } from '../words.js';
import { markup, Markup } from './markup.js';
import { stopPictures } from './timeline.js';

/** A workload as the page lists it. Its findings come the most serious first, each with an anchor of its own. */
export interface Card {
  readonly workload: WorkloadResult;
  readonly findings: readonly (ReportedFinding & { readonly anchor: string })[];
}

export function namespaceOf({ namespace }: WorkloadResult): string {
  return namespace === undefined || namespace === '' ? '(not set)' : namespace;
}

/** The address of a view of the page, such as that of one namespace. */
export function addressOf(view: Record<string, string>): string {
  return `#?${new URLSearchParams(view).toString()}`;
}

/** Whether a finding is about something that is happening to pods, or has been measured on them. */
export function isHurting({ severity, restsOn }: ReportedFinding): boolean {
  return severity !== 'note' && (restsOn === 'observation' || restsOn === 'stops');
}

function rankOf(finding: ReportedFinding): number {
  return SEVERITIES.indexOf(finding.severity) + (isHurting(finding) ? 0 : SEVERITIES.length);
}

/** The workloads that have findings, the worst first. An anchor stays the same from one report to the next. */
export function cardsOf(workloads: readonly WorkloadResult[]): Card[] {
  const uses = new Map<string, number>();
  const anchorOf = (fingerprint = ''): string => {
    // One file can hold the same workload twice.
    const earlier = uses.get(fingerprint) ?? 0;
    uses.set(fingerprint, earlier + 1);
    return `finding-${fingerprint.slice(0, 16)}${earlier > 0 ? `-${earlier}` : ''}`;
  };
  return workloads
    .filter(({ findings }) => findings.length > 0)
    .map((workload) => {
      const fingerprints = findingFingerprints(workload);
      const findings = workload.findings.map((finding, index) => ({
        ...finding,
        anchor: anchorOf(fingerprints[index]),
      }));
      return {
        workload,
        findings: findings.sort((a, b) => rankOf(a) - rankOf(b)),
        rank: Math.min(...findings.map(rankOf)),
      };
    })
    .sort((a, b) => a.rank - b.rank);
}

/** Says which findings of a workload the page does not list, if there are any. */
export function describeUnlisted({ ignored = 0, inBaseline = 0, exempt }: WorkloadResult): string | undefined {
  if (exempt) return 'is in an exempt namespace, and was not checked';
  const parts = [
    ...(inBaseline > 0 ? [`${count(inBaseline, 'finding')} in the baseline`] : []),
    ...(ignored > 0 ? [`${count(ignored, 'finding')} ignored by an annotation or the policy`] : []),
  ];
  return parts.length > 0 ? `has ${parts.join(' and ')}` : undefined;
}

/** What the page's script knows of a workload that has no card, so that a search for it gets an answer. */
export function searchEntryOf(workload: WorkloadResult): object {
  const { kind, name, refused } = workload;
  const sentence = `${titleOf(workload)} ${describeUnlisted(workload) ?? 'has no findings'}.`;
  return { kind, namespace: namespaceOf(workload), name, sentence, ...(refused && { refused }) };
}

export function workloadCard({ workload, findings }: Card): Markup {
  const { kind, name, file, template, refused, admittedBecause } = workload;
  const namespace = namespaceOf(workload);
  const unlisted = describeUnlisted(workload);
  const isExcused = !refused && admittedBecause && findings.some(({ severity }) => severity === 'error');
  return markup`<article data-kind="${kind}" data-namespace="${namespace}" data-name="${name}"${refused && markup` data-refused`}>
    <header>
      <h3><span>${kind}</span> ${workload.namespace && markup`<span>${namespace}/</span>`}${name}</h3>
      ${refused && markup`<strong class="refused">enforce would refuse it</strong>`}
      ${isExcused && markup`<small>Enforce would admit it, because ${admittedBecause}.</small>`}
      ${unlisted && markup`<small>It also ${unlisted}.</small>`}
      ${file && markup`<code>${template ? `${template}, rendered` : file}</code>`}
    </header>
    <ul>${findings.map((finding) => findingItem(finding, workload))}</ul>
    ${stopPictures(workload)}
  </article>`;
}

function findingItem(finding: Card['findings'][number], workload: WorkloadResult): Markup {
  const { rule, severity, message, fix, path, remedy, pods, anchor } = finding;
  // A line of a rendered stream is no line of its template.
  const line = workload.template ? undefined : finding.line;
  const pasted = pasteLines(remedy);
  return markup`<li id="${anchor}" data-rule="${rule}" data-severity="${severity}">
    <p><span class="tag ${severity}">${severity}</span> <a href="#rule-${rule}">${rule}</a>
    <small title="${formatPath(path)}">${line === undefined ? formatPath(path.slice(-2)) : `line ${line}`}</small>
    <small><a href="#${anchor}" title="The address of this finding">link</a></small></p>
    <p>${message}</p>
    ${pods?.length ? markup`<p><b>Pods</b> ${describePods(pods)}</p>` : undefined}
    <p><b>Fix</b> ${fix}</p>
    ${pasted.length > 0 && markup`<pre>${pasted.map((text) => [text, new Markup('\n')])}</pre><button class="copy" hidden>Copy</button>`}
  </li>`;
}
