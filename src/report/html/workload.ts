import { formatPath } from '../../base/path.js';
import { SEVERITIES } from '../../core/index.js';
import type { ReportedFinding, WorkloadResult } from '../result.js';
import { describePods, pasteLines } from '../words.js';
import { markup, Markup } from './markup.js';
import { stopPictures } from './timeline.js';

export function namespaceOf({ namespace }: WorkloadResult): string {
  return namespace === undefined || namespace === '' ? '(not set)' : namespace;
}

export function rankOf({ severity }: ReportedFinding): number {
  return SEVERITIES.indexOf(severity);
}

/** What a search matches: the card's title. */
export function searchTextOf({ kind, namespace, name }: WorkloadResult): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`.toLowerCase();
}

export function workloadCard(workload: WorkloadResult): Markup {
  const { kind, name, file, template, refused, findings } = workload;
  const namespace = namespaceOf(workload);
  return markup`<article data-namespace="${namespace}" data-name="${searchTextOf(workload)}"${refused && markup` data-refused`}>
    <header>
      <h3><span>${kind}</span> ${workload.namespace && markup`<span>${namespace}/</span>`}${name}</h3>
      ${refused && markup`<strong class="refused">enforce would refuse it</strong>`}
      ${!refused && findings.some(({ severity }) => severity === 'error') && markup`<small>${whyAdmitted(findings)}</small>`}
      ${file && markup`<code>${template ? `${template}, rendered` : file}</code>`}
    </header>
    <ul>${findings.toSorted((a, b) => rankOf(a) - rankOf(b)).map((finding) => findingItem(finding, workload))}</ul>
    ${stopPictures(workload)}
  </article>`;
}

function whyAdmitted(findings: readonly ReportedFinding[]): string {
  return findings.some(({ severity, restsOn }) => severity === 'error' && !restsOn)
    ? 'Enforce would admit it: the rule is newer than denyRulesUpTo, or the workload is one that is never refused.'
    : 'Enforce would admit it: the error rests on another object or on a running pod.';
}

function findingItem(finding: ReportedFinding, workload: WorkloadResult): Markup {
  const { rule, severity, message, fix, path, remedy, pods } = finding;
  // A line of a rendered stream is no line of its template.
  const line = workload.template ? undefined : finding.line;
  const address = new URLSearchParams({ rule, workload: searchTextOf(workload) }).toString();
  const pasted = pasteLines(remedy);
  return markup`<li data-rule="${rule}" data-severity="${severity}">
    <p><span class="tag ${severity}">${severity}</span> <a href="#rule-${rule}">${rule}</a>
    <small title="${formatPath(path)}">${line === undefined ? formatPath(path.slice(-2)) : `line ${line}`}</small>
    <small><a href="#?${address}" title="The address of this finding">link</a></small></p>
    <p>${message}</p>
    ${pods?.length ? markup`<p><b>Pods</b> ${describePods(pods)}</p>` : undefined}
    <p><b>Fix</b> ${fix}</p>
    ${pasted.length > 0 && markup`<pre>${pasted.map((text) => [text, new Markup('\n')])}</pre><button class="copy" hidden>Copy</button>`}
  </li>`;
}
