import { groupBy } from '../../base/group-by.js';
import { totalsOf, type Result, type WorkloadResult } from '../result.js';
import { describeProblem, describeSkippedItem, describeSkippedItems, figure } from '../words.js';
import { markup, type Markup } from './markup.js';
import { namespaceOf } from './workload.js';

function refusedOf(workloads: readonly WorkloadResult[]): number {
  return workloads.filter(({ refused }) => refused).length;
}

export function totalTiles({ workloads }: Result): Markup {
  const { errors, warnings, notes } = totalsOf(workloads);
  const tiles: [string, number, string][] = [
    ['Workloads', workloads.length, ''],
    ['Enforce would refuse', refusedOf(workloads), 'error'],
    ['Errors', errors, 'error'],
    ['Warnings', warnings, 'warning'],
    ['Notes', notes, 'note'],
  ];
  return markup`<dl class="totals">${tiles.map(
    ([name, value, tone]) => markup`<div><dt>${name}</dt><dd class="${value > 0 && tone}">${figure(value)}</dd></div>`,
  )}</dl>`;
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

/** The namespaces that need most work before `enforce` come first. */
export function namespaceTable({ workloads }: Result): Markup {
  const rows = [...groupBy(workloads, namespaceOf)]
    .map(([name, members]) => ({ name, members, refused: refusedOf(members), ...totalsOf(members) }))
    .sort((a, b) => b.refused - a.refused || b.errors - a.errors || b.warnings - a.warnings || b.notes - a.notes)
    .map(({ name, members, refused, errors, warnings, notes }) => {
      const cell = (label: string, value: number, tone: string): Markup =>
        markup`<td data-label="${label}" class="${value > 0 ? tone : 'zero'}">${figure(value)}</td>`;
      return markup`<tr>
        <th scope="row">${errors + warnings + notes > 0 ? markup`<button data-namespace="${name}">${name}</button>` : name}</th>
        <td data-label="Enforce would refuse">${refused > 0 ? refusedCell(name, members) : markup`<span class="ready">Nothing</span>`}</td>
        ${[cell('Workloads', members.length, ''), cell('Errors', errors, 'error'), cell('Warnings', warnings, 'warning'), cell('Notes', notes, 'note')]}
      </tr>`;
    });
  const headings = ['Namespace', 'Enforce would refuse', 'Workloads', 'Errors', 'Warnings', 'Notes'];
  return markup`<div class="table" tabindex="0" role="region" aria-label="Namespaces"><table>
    <thead><tr>${headings.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr></thead>
    <tbody>${rows}</tbody>
  </table></div>`;
}

function refusedCell(namespace: string, members: readonly WorkloadResult[]): Markup {
  const names = members.filter(({ refused }) => refused).map(({ kind, name }) => `${kind} ${name}`);
  const text = names.slice(0, 2).join(', ') + (names.length > 2 ? ` and ${figure(names.length - 2)} more` : '');
  return markup`<button class="error" data-namespace="${namespace}" data-refused>${text}</button>`;
}
