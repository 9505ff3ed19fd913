import { ignoredIn, type Result } from '../result.js';
import { figure, titleOf } from '../words.js';
import { markup, type Markup } from './markup.js';

const HEADINGS = ['Workload', 'Finding', 'Reason', 'Until'];

/** The findings that annotations hide, or nothing if there are none. */
export function ignoredTable({ workloads }: Result): Markup | undefined {
  const rows = ignoredIn(workloads).map(({ workload, finding: { severity, rule, message, ignore } }) => {
    const cell = (label: string, text: string | undefined, absent: string): Markup =>
      markup`<td data-label="${label}" class="${!text && 'zero'}">${text ?? absent}</td>`;
    return markup`<tr>
      <th scope="row">${titleOf(workload)}</th>
      <td><span class="tag ${severity}">${severity}</span> <code>${rule}</code><p>${message}</p></td>
      ${[cell('Reason', ignore.reason, 'None given'), cell('Until', ignore.until, 'No end date')]}
    </tr>`;
  });
  if (rows.length === 0) return undefined;
  return markup`<h2 id="ignored">Ignored <small>${figure(rows.length)}</small></h2>
    <div class="table ignored" tabindex="0" role="region" aria-labelledby="ignored"><table>
      <thead><tr>${HEADINGS.map((heading) => markup`<th scope="col">${heading}</th>`)}</tr></thead>
      <tbody>${rows}</tbody>
    </table></div>`;
}
