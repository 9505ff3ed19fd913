import { SEVERITIES, type RuleDoc } from '../../core/index.js';
import { VERSION } from '../../base/version.js';
import type { Result, WorkloadResult } from '../result.js';
import { sha256 } from '../../base/sha256.js';
import {
  describeLeftOut,
  describeNoWorkload,
  describeSkipped,
  describeTotals,
  describeUnknownPrograms,
} from '../words.js';
import { ignoredTable } from './ignored.js';
import { Markup, markup } from './markup.js';
import { hurtingList, namespaceTable, problemList, skippedList, totalTiles } from './overview.js';
import { SCRIPT, STYLE } from './assets.js';
import { legend } from './timeline.js';
import { cardsOf, namespaceOf, searchEntryOf, workloadCard, type Card } from './workload.js';

const BATCH_SIZE = 20;

function hashOf(source: string): string {
  return `'sha256-${sha256(source, 'base64')}'`;
}

/** One page that loads nothing. It reads and prints without its script, which only filters and copies. */
export function renderHtml(result: Result, rules: readonly RuleDoc[]): string {
  const { command, subject, time, workloads, skipped, problems } = result;
  const reported = cardsOf(workloads);
  const leftOut = [...describeLeftOut(result), ...describeUnknownPrograms(result)].join(' ');
  const clean = workloads.filter(({ findings }) => findings.length === 0);
  const ids = new Set(reported.flatMap(({ findings }) => findings.map(({ rule }) => rule)));
  const fired = rules.filter(({ id }) => ids.has(id));
  const policy = `default-src 'none'; style-src ${hashOf(STYLE)}; script-src ${hashOf(SCRIPT)}`;
  const verdict = workloads.length === 0 ? describeNoWorkload(result) : describeTotals(result);
  const instant = time.toISOString();
  return markup`<!doctype html>
    <html lang="en">
    <head>
      <meta charset="utf-8">
      <meta http-equiv="Content-Security-Policy" content="${policy}">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <title>Gracekeeper ${command}: ${subject}</title>
      <style>${new Markup(STYLE)}</style>
    </head>
    <body>
      <a class="skip" href="#findings">Skip to the findings</a>
      <header class="masthead">
        <div>
          <h1>Gracekeeper <span>${command}</span></h1>
          <p>${subject} · <time datetime="${instant}">${instant.slice(0, 16).replace('T', ' ')} UTC</time></p>
          ${result.policy !== undefined && markup`<p>${result.policy.description}</p>`}
        </div>
        <button id="theme" hidden>Light or dark</button>
      </header>
      <main>
        ${hurtingList(reported)}
        ${problems.length > 0 && problemList(result)}
        ${totalTiles(result)}
        ${leftOut !== '' && markup`<p class="left-out">${leftOut}</p>`}
        ${skippedList(result)}
        ${workloads.length > 0 && namespaceTable(result)}
        <h2 id="findings" tabindex="-1">Findings <output id="shown" aria-live="polite"></output></h2>
        ${reported.length > 0 ? findingList(reported, fired, clean) : markup`<p class="empty">${verdict} ${leftOut}</p>`}
        ${ignoredTable(result)}
        ${fired.length > 0 && ruleList(fired)}
      </main>
      <footer>Gracekeeper ${VERSION}. ${skipped > 0 && describeSkipped(skipped)}</footer>
      <script>${new Markup(SCRIPT)}</script>
    </body>
    </html>
  `.source;
}

/** The browser lays out only the batches near the window, which is what keeps thousands of workloads quick. */
function batchesOf(cards: readonly Card[]): Card[][] {
  const length = Math.ceil(cards.length / BATCH_SIZE);
  return Array.from({ length }, (_, index) => cards.slice(index * BATCH_SIZE, (index + 1) * BATCH_SIZE));
}

function select(label: string, name: string, values: readonly string[]): Markup {
  const options = values.map((value) => markup`<option value="${value}">${value}</option>`);
  return markup`<div>
    <label for="${name}">${label}</label>
    <select id="${name}"><option value="">All</option>${options}</select>
  </div>`;
}

function findingList(cards: readonly Card[], rules: readonly RuleDoc[], clean: readonly WorkloadResult[]): Markup {
  const workloads = cards.map(({ workload }) => workload);
  const ids = rules.map(({ id }) => id).sort();
  return markup`<form id="filters" role="search" autocomplete="off" hidden>
      ${select('Namespace', 'namespace', [...new Set(workloads.map(namespaceOf))].sort())}
      ${select('Rule', 'rule', ids)}
      ${select('Severity', 'severity', SEVERITIES)}
      <div><label for="workload">Workload name</label><input id="workload" type="search"></div>
      <label class="check"><input id="refused" type="checkbox"> Only refused</label>
      <button type="reset">Clear</button>
    </form>
    <p id="absent" role="status" data-workloads="${JSON.stringify(clean.map(searchEntryOf))}" hidden></p>
    ${legend(workloads)}
    <div id="workloads">${batchesOf(cards).map((batch) => markup`<div>${batch.map(workloadCard)}</div>`)}</div>`;
}

function ruleList(rules: readonly RuleDoc[]): Markup {
  const code = (text: string): (Markup | string)[] =>
    text.split('`').map((part, index) => (index % 2 === 1 ? markup`<code>${part}</code>` : part));
  const entries = rules.map(
    ({ id, summary, reason, fix }) => markup`<div id="rule-${id}" tabindex="-1">
      <dt>${id}</dt>
      <dd><p>${code(summary)}</p><p>${code(reason)}</p><p><b>Fix</b> ${code(fix)}</p></dd>
    </div>`,
  );
  return markup`<h2>The rules behind them</h2><dl class="rules">${entries}</dl>`;
}
