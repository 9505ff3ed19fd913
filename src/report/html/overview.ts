import { groupBy } from '../../base/group-by.js';
import { totalsOf, type Result, type WorkloadResult } from '../result.js';
import { describeProblem, describeSkippedItem, describeSkippedItems, figure, titleOf } from '../words.js';
import { markup, type Markup } from './markup.js';
import { addressOf, describeUnlisted, isHurting, namespaceOf, type Card } from './workload.js';

const MAX_HURTING_LISTED = 8;

function refusedOf(workloads: readonly WorkloadResult[]): number {
  return workloads.filter(({ refused }) => refused).length;
}

function hurtingOf(workloads: readonly WorkloadResult[]): number {
  return workloads.filter(({ findings }) => findings.some(isHurting)).length;
}

/** What is happening to pods now, which comes before what is only written in a manifest. */
export function hurtingList(cards: readonly Card[]): Markup | false {
  const items = cards.flatMap(({ workload, findings }) =>
    findings.filter(isHurting).map((finding) => ({ workload, ...finding })),
  );
  const more = items.length - MAX_HURTING_LISTED;
  const listed = items
    .slice(0, MAX_HURTING_LISTED)
    .map(
      ({ workload, anchor, message }) =>
        markup`<li><a href="#${anchor}">${titleOf(workload)}</a> <small>${message}</small></li>`,
    );
  return (
    items.length > 0 &&
    markup`<section class="problems" id="hurting">
      <h2>Pods are in trouble</h2>
      <ul>${listed}${more > 0 && markup`<li><a href="#findings">${figure(more)} more</a></li>`}</ul>
    </section>`
  );
}

export function totalTiles({ command, workloads }: Result): Markup {
  const { errors, warnings, notes } = totalsOf(workloads);
  const tile = (name: string, value: number, tone: string): Markup =>
    markup`<div><dt>${name}</dt><dd class="${value > 0 && tone}">${figure(value)}</dd></div>`;
  return markup`<dl class="totals">
    ${tile('Workloads', workloads.length, '')}
    ${command === 'audit' && tile('In trouble', hurtingOf(workloads), 'error')}
    ${tile('Enforce would refuse', refusedOf(workloads), 'error')}
    ${[tile('Errors', errors, 'error'), tile('Warnings', warnings, 'warning'), tile('Notes', notes, 'note')]}
  </dl>`;
}

export function problemList({ command, problems }: Result): Markup {
  return markup`<section class="problems">
    <h2>This report is incomplete</h2>
    <p>What follows ${command === 'check' ? 'could not be read' : 'was not scanned'}, and is not known to be clean.</p>
    <ul>${problems.map((problem) => markup`<li>${describeProblem(problem)}</li>`)}</ul>
  </section>`;
}

export function skippedList({ skippedItems = [] }: Result): Markup | false {
  const items = skippedItems.map((item) => markup`<li>${describeSkippedItem(item)}</li>`);
  return (
    items.length > 0 &&
    markup`<details class="skipped"><summary>${describeSkippedItems(skippedItems)}</summary><ul>${items}</ul></details>`
  );
}

/** The namespaces whose pods are in trouble come first, and then those that need most work before `enforce`. */
export function namespaceTable({ command, workloads }: Result): Markup {
  const isLive = command === 'audit';
  const rows = [...groupBy(workloads, namespaceOf)]
    .map(([name, members]) => ({
      name,
      members,
      hurting: hurtingOf(members),
      refused: refusedOf(members),
      ...totalsOf(members),
    }))
    .sort(
      (a, b) =>
        b.hurting - a.hurting ||
        b.refused - a.refused ||
        b.errors - a.errors ||
        b.warnings - a.warnings ||
        b.notes - a.notes,
    )
    .map(({ name, members, hurting, errors, warnings, notes }) => {
      const cell = (label: string, value: number, tone: string): Markup =>
        markup`<td data-label="${label}" class="${value > 0 ? tone : 'zero'}">${figure(value)}</td>`;
      return markup`<tr>
        <th scope="row">${errors + warnings + notes > 0 ? markup`<a href="${addressOf({ namespace: name })}">${name}</a>` : name}</th>
        ${isLive && cell('In trouble', hurting, 'error')}
        <td data-label="Enforce would refuse" class="names">${refusedCell(name, members)}</td>
        ${[cell('Workloads', members.length, ''), cell('Errors', errors, 'error'), cell('Warnings', warnings, 'warning'), cell('Notes', notes, 'note')]}
      </tr>`;
    });
  const heading = (text: string): Markup => markup`<th scope="col">${text}</th>`;
  return markup`<div class="table" id="namespaces" tabindex="0" role="region" aria-label="Namespaces"><table>
    <thead><tr>
      ${heading('Namespace')}${isLive && heading('In trouble')}<th scope="col" class="names">Enforce would refuse</th>
      ${['Workloads', 'Errors', 'Warnings', 'Notes'].map(heading)}
    </tr></thead>
    <tbody>${rows}</tbody>
  </table></div>
  <button id="more" hidden></button>`;
}

function refusedCell(namespace: string, members: readonly WorkloadResult[]): Markup {
  if (members.every(({ exempt }) => exempt)) return markup`<span class="zero">Nothing: it is exempt</span>`;
  const names = members
    .filter(({ refused }) => refused)
    .map(({ kind, name, findings, inBaseline }) => {
      const isAccepted = inBaseline && findings.every(({ severity }) => severity !== 'error');
      return `${kind} ${name}${isAccepted ? ' (in the baseline)' : ''}`;
    });
  if (names.length === 0) {
    const isClean = members.every((one) => one.findings.length === 0 && !describeUnlisted(one));
    return markup`<span class="${isClean ? 'ready' : 'zero'}">Nothing</span>`;
  }
  const text = names.slice(0, 2).join(', ') + (names.length > 2 ? ` and ${figure(names.length - 2)} more` : '');
  return markup`<a class="error" href="${addressOf({ namespace, refused: 'yes' })}">${text}</a>`;
}
