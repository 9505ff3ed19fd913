export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#f5f6f8, #0f1319);
  --card: light-dark(#ffffff, #181d26);
  --inset: light-dark(#f3f5f8, #11161d);
  --line: light-dark(#dde1e8, #2b3340);
  --text: light-dark(#1a2130, #e4e8ef);
  --soft: light-dark(#566074, #9aa5b8);
  --link: light-dark(#2353c4, #8db1ff);
  --error: light-dark(#bd1f33, #ff8a93);
  --warning: light-dark(#8f5600, #f2bc5c);
  --note: light-dark(#176685, #72c8e8);
  --good: light-dark(#18753f, #6fd39a);
  --hook: light-dark(#4470dd, #6b94f5);
  --signalled: light-dark(#7fd0a3, #3d9a6b);
  --mono: ui-monospace, SFMono-Regular, Menlo, Consolas, "DejaVu Sans Mono", monospace;
}
:root[data-theme="light"] { color-scheme: light; }
:root[data-theme="dark"] { color-scheme: dark; }

* { box-sizing: border-box; margin: 0; }
[hidden] { display: none !important; }
html { scroll-padding-top: 6rem; }
body {
  max-width: 76rem; margin: auto; padding: 1.75rem 1.5rem; background: var(--page); color: var(--text);
  font: 15px/1.5 -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, system-ui, sans-serif;
  overflow-wrap: anywhere;
}
ul { padding: 0; list-style: none; }
a { color: var(--link); }
code, pre { font: 0.84rem/1.5 var(--mono); }
h2 { margin: 1.75rem 0 0.25rem; font-size: 1.15rem; scroll-margin-top: -5rem; }
button, select, input { font: inherit; color: inherit; }
button { cursor: pointer; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
h2:focus-visible { outline: none; }
.skip { position: absolute; top: -4rem; padding: 0.5rem 1rem; background: var(--card); }
.skip:focus { top: 0.5rem; }
.error { color: var(--error); }
.warning { color: var(--warning); }
.note { color: var(--note); }
.ready { color: var(--good); }
.zero, footer { color: var(--soft); }
footer { margin-top: 2rem; font-size: 0.85rem; }

.masthead { display: flex; justify-content: space-between; align-items: start; gap: 1rem; margin-bottom: 1.25rem; }
h1 { font-size: 1.6rem; line-height: 1.25; letter-spacing: -0.02em; }
h1 span, .masthead p { color: var(--soft); font-weight: 400; }
#theme, form button, select, input[type="search"] {
  flex: none; height: 2.2rem; padding: 0 0.7rem; border: 1px solid var(--line); border-radius: 6px;
  background: var(--card);
}

.totals div, .table, article, .rules, .empty, .problems {
  border: 1px solid var(--line); border-radius: 10px; background: var(--card);
}
.totals { display: grid; grid-template-columns: repeat(auto-fit, minmax(9.5rem, 1fr)); gap: 0.75rem; }
.totals div { padding: 0.7rem 1rem; }
.totals dt { color: var(--soft); font-size: 0.85rem; }
.totals dd { font-size: 1.8rem; font-weight: 650; line-height: 1.2; }
.problems { margin-bottom: 0.75rem; padding: 0.9rem 1rem; border-color: var(--error); }
.skipped { margin-top: 0.75rem; overflow-wrap: anywhere; }
.problems h2 { margin: 0; color: var(--error); }
.problems ul { margin-top: 0.5rem; padding-left: 1.2rem; list-style: disc; }
.empty { margin-top: 0.75rem; padding: 2rem; text-align: center; }

.table { max-height: 21rem; margin-top: 0.75rem; overflow: auto; scroll-padding-top: 4rem; }
table { width: 100%; border-spacing: 0; font-variant-numeric: tabular-nums; overflow-wrap: normal; }
th, td { padding: 0.4rem 1rem; text-align: right; }
tr > :nth-child(-n + 2) { text-align: left; }
thead th { position: sticky; top: 0; background: var(--card); color: var(--soft); font-size: 0.85rem; font-weight: 400; }
tbody tr > * { border-top: 1px solid var(--line); }
tbody th { font-weight: 600; }
.ignored { max-height: none; }
.ignored tr > * { text-align: left; vertical-align: baseline; overflow-wrap: anywhere; }
.ignored tr > :not(:nth-child(2)) { min-width: 9rem; }
.ignored p { color: var(--soft); font-size: 0.87rem; }
table button {
  padding: 0; border: 0; background: none; text-align: left; text-decoration: underline dotted;
  text-underline-offset: 3px;
}

form {
  position: sticky; top: 0; z-index: 1; display: flex; flex-wrap: wrap; align-items: end; gap: 0.5rem 0.75rem;
  padding: 0.4rem 0 0.6rem; background: var(--page);
}
form div label { display: block; color: var(--soft); font-size: 0.8rem; }
select { min-width: 7rem; max-width: 15rem; }
input[type="search"] { width: 10rem; }
.check { display: flex; align-items: center; gap: 0.4rem; height: 2.2rem; }
output { margin-left: 0.5rem; color: var(--soft); font-size: 0.9rem; font-weight: 400; }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.1rem; color: var(--soft); font-size: 0.8rem; }
.legend li { display: flex; align-items: center; gap: 0.35rem; }
.legend svg { width: 16px; height: 24px; }

#workloads > div { content-visibility: auto; contain-intrinsic-height: calc(var(--cards, 20) * 16rem); }
article { display: grid; grid-template-columns: minmax(0, 6fr) minmax(0, 5fr); margin-top: 0.75rem; }
article header {
  grid-column: 1 / -1; display: flex; flex-wrap: wrap; align-items: baseline; gap: 0.25rem 0.75rem;
  padding: 0.6rem 1rem; border-bottom: 1px solid var(--line);
}
h3 { font-size: 1rem; }
h3 span { color: var(--soft); font-weight: 400; }
article header code { margin-left: auto; color: var(--soft); }
article ul:last-child { grid-column: 1 / -1; }
article li { padding: 0.8rem 1rem; }
article li:not([hidden]) ~ li { border-top: 1px solid var(--line); }
article li p + * { margin-top: 0.3rem; }
article li p > a, .rules dt { font: 600 0.88rem var(--mono); text-decoration: none; }
article li a:hover { text-decoration: underline; }
article li b, .rules b { margin-right: 0.2rem; color: var(--good); }
small { margin-left: 0.3rem; color: var(--soft); }
pre { padding: 0.5rem 0.75rem; border-radius: 6px; background: var(--inset); white-space: pre-wrap; }
.copy {
  margin-top: 0.3rem; padding: 0.1rem 0.6rem; border: 1px solid var(--line); border-radius: 6px; background: none;
  font-size: 0.8rem;
}
.tag, .refused { padding: 0.1rem 0.55rem; border-radius: 1rem; font-size: 0.78rem; font-weight: 600; }
.tag { margin-right: 0.3rem; background: color-mix(in srgb, currentColor 12%, transparent); }
.refused { border: 1px solid; color: var(--error); }

.pictures { padding: 0.8rem 1.25rem; border-left: 1px solid var(--line); font-size: 0.87rem; }
.pictures > * + * { margin-top: 0.8rem; }
figcaption { font-weight: 600; }
.axis {
  display: flex; justify-content: space-between; margin-top: 0.3rem; border-bottom: 1px solid var(--line);
  color: var(--soft); font-size: 0.75rem;
}
.bar { margin-top: 0.4rem; }
.bar b, .measured b { margin-right: 0.2rem; color: var(--text); }
.bar svg { display: block; width: 100%; height: 24px; overflow: visible; }
.bar p, .measured p { color: var(--soft); }
.measured { margin: 0.4rem 0 0.7rem; }
.measured svg { display: block; width: 100%; }
.clean { fill: var(--good); }
.failed, .out-of-memory { fill: light-dark(#d98a00, #f2bc5c); }
.killed { fill: var(--error); }
.unknown { fill: var(--soft); }
.hook { fill: var(--hook); }
.maybe { fill: var(--hook); fill-opacity: 0.3; }
.waiting { fill: var(--soft); fill-opacity: 0.35; }
.signalled { fill: var(--signalled); }
.sigterm { stroke: light-dark(#d98a00, #f2bc5c); stroke-width: 3; }
.sigkill { stroke: var(--error); stroke-width: 3; }
.deadline { stroke: var(--text); stroke-width: 3; }

.rules { margin-top: 0.75rem; }
.rules div {
  display: grid; grid-template-columns: 20rem minmax(0, 1fr); align-items: baseline; gap: 0.25rem 1rem;
  padding: 0.8rem 1rem;
}
.rules div + div { border-top: 1px solid var(--line); }
.rules p + p { margin-top: 0.3rem; color: var(--soft); }

@media (max-width: 52rem) {
  body { padding: 1rem 0.75rem; }
  article, .rules div { grid-template-columns: minmax(0, 1fr); }
  .pictures { border-top: 1px solid var(--line); border-left: 0; }
  form { position: static; }
}
@media (max-width: 36rem) {
  thead { position: absolute; clip-path: inset(50%); width: 1px; overflow: hidden; }
  tbody tr { display: flex; flex-wrap: wrap; gap: 0.1rem 0.8rem; padding: 0.5rem 0.75rem; overflow-wrap: anywhere; }
  tbody tr + tr { border-top: 1px solid var(--line); }
  tbody tr > * { padding: 0; border: 0; }
  tbody tr > :nth-child(-n + 2) { width: 100%; }
  td::before { content: attr(data-label) " "; color: var(--soft); font-size: 0.85rem; }
}
@media print {
  :root, :root[data-theme] { color-scheme: light; }
  form, #theme, .copy { display: none; }
  .table { max-height: none; }
  #workloads > div { content-visibility: visible; }
  article { break-inside: avoid; }
}
`;
