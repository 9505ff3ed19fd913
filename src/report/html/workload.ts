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

export function workloadCard(workload: WorkloadResult): Markup {
  const { kind, name, file, template, refused, findings } = workload;
  const namespace = namespaceOf(workload);
  return markup`<article data-namespace="${namespace}" data-name="${name}"${refused && markup` data-refused`}>
    <header>
      <h3><span>${kind}</span> ${workload.namespace && markup`<span>${namespace}/</span>`}${name}</h3>
      ${refused && markup`<strong class="refused">enforce would refuse it</strong>`}
      ${file && markup`<code>${template ?? file}</code>`}
    </header>
    <ul>${findings.toSorted((a, b) => rankOf(a) - rankOf(b)).map(findingItem)}</ul>
    ${stopPictures(workload)}
  </article>`;
}

function findingItem({ rule, severity, message, fix, path, line, remedy, pods }: ReportedFinding): Markup {
  const pasted = pasteLines(remedy);
  return markup`<li data-rule="${rule}" data-severity="${severity}">
    <p><span class="tag ${severity}">${severity}</span> <a href="#rule-${rule}">${rule}</a>
    <small title="${formatPath(path)}">${line === undefined ? formatPath(path.slice(-2)) : `line ${line}`}</small></p>
    <p>${message}</p>
    ${pods?.length ? markup`<p><b>Pods</b> ${describePods(pods)}</p>` : undefined}
    <p><b>Fix</b> ${fix}</p>
    ${pasted.length > 0 && markup`<pre>${pasted.map((text) => [text, new Markup('\n')])}</pre>`}
  </li>`;
}
