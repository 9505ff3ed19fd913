// node bench/check.js [FOLDER]    times `gracekeeper check` beside conftest, on 1,080 copies of FOLDER's manifests.
// The project's own manifests, the default, are smaller than those of real charts, and nearly all have findings.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { launchBrowser } from '../test/support/browser.js';
import { BIN, example, ROOT } from '../test/support/cli.js';
import { tool } from '../test/support/tools.js';

const FILES = 1080;
const source = process.argv[2] ?? process.env.MANIFESTS ?? join(ROOT, 'test/cases');
const manifests = readdirSync(source)
  .filter((name) => name.endsWith('.yaml'))
  .map((name) => readFileSync(join(source, name), 'utf8'));
const work = mkdtempSync(join(tmpdir(), 'gracekeeper-bench-'));
process.on('exit', () => rmSync(work, { recursive: true, force: true }));

function writeFolder(name, count) {
  const folder = join(work, name);
  mkdirSync(folder);
  for (let index = 0; index < count; index++) {
    writeFileSync(join(folder, `${index}.yaml`), manifests[index % manifests.length]);
  }
  return folder;
}

// NODE_EXTRA_CA_CERTS alone can double the time of `node -e 0`, which would flatter the ratio to it.
const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, NODE_OPTIONS: undefined };

function execute([command, ...args]) {
  const started = performance.now();
  const result = spawnSync(command, args, { encoding: 'utf8', maxBuffer: Infinity, env });
  assert.ok(result.status === 0 || result.status === 1, `${command} ${args.join(' ')}: ${result.stderr}`);
  return { ...result, milliseconds: performance.now() - started };
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const check = (...args) => [process.execPath, BIN, 'check', ...args];

/** The median milliseconds of each command, taking turns so that a busy moment falls on all alike. */
function race(rounds, ...commands) {
  const times = Array.from({ length: rounds }, () => commands.map((command) => execute(command).milliseconds));
  return commands.map((_, index) => median(times.map((round) => round[index])));
}

function peakMebibytes(folder) {
  const probe = join(work, 'memory.cjs');
  writeFileSync(probe, "process.on('exit', () => console.error(process.resourceUsage().maxRSS / 1024));");
  return Number(execute([process.execPath, '--require', probe, BIN, 'check', folder]).stderr);
}

const rows = {};
function report(work, unit, [ours, reference], limit) {
  const ratio = ours / reference;
  rows[work] = {
    measured: `${ours.toFixed(0)} ${unit}`,
    against: `${reference.toFixed(0)} ${unit}`,
    ratio: ratio.toFixed(2),
    target: `at most ${limit}`,
    result: ratio <= limit ? 'met' : 'missed',
  };
}

const folder = writeFolder('base', FILES);
const { summary } = JSON.parse(execute(check(folder, '--format', 'json')).stdout);
assert.ok(summary.workloads >= FILES && summary.errors > 0, 'every manifest is read, and faults are found');
console.log(`${FILES} files from the ${manifests.length} of ${source}:`, summary);

if (tool('conftest')) {
  const conftest = [
    tool('conftest'),
    'test',
    '--no-color',
    '--policy',
    join(ROOT, 'bench/peers/lifecycle.rego'),
    folder,
  ];
  assert.match(execute(conftest).stdout, /has no timeout/);
  report('1,080 files / conftest', 'ms', race(7, check(folder), conftest), 0.5);
} else {
  console.log('conftest is not installed, so it was not measured: run scripts/tools.sh conftest');
}
const tenfold = writeFolder('tenfold', FILES * 10);
report('10,800 files / 1,080', 'ms', race(3, check(tenfold), check(folder)), 11);
report('peak memory, 10,800 files / 1,080', 'MiB', [tenfold, folder].map(peakMebibytes), 10);
const unfixed = join(work, 'unfixed.yaml');
writeFileSync(unfixed, `${example('slow-drain')}---\n`.repeat(FILES * 10));
// One round only, since --fix leaves nothing to fix.
const fixing = race(1, check(unfixed, '--fix', '--dry-run'), check(unfixed, '--fix'));
report('--fix --dry-run / --fix, 10,800 documents in one file', 'ms', fixing, 2);
report(
  'one file / node -e 0',
  'ms',
  race(31, check(join(ROOT, 'examples/hung-poststart.yaml')), [process.execPath, '-e', '0']),
  3,
);
console.table(rows);
const kibibytes = (manifests.join('').length / manifests.length / 1024).toFixed(1);
console.log(`The conftest target is set for real charts' workloads, of about 5 KiB each; these are ${kibibytes} KiB.`);

if (tool('chromium')) {
  const many = Array.from({ length: 5000 }, (_, index) => example('slow-drain').replace('shop', `team-${index % 50}`));
  writeFileSync(join(work, 'many.yaml'), many.join('---\n'));
  const html = execute(check(join(work, 'many.yaml'), '--format', 'html')).stdout;
  writeFileSync(join(work, 'report.html'), html);
  const browser = await launchBrowser();
  const page = await browser.newPage();
  const untilPainted = async (action) => {
    const started = performance.now();
    await action();
    await page.evaluate('new Promise((done) => requestAnimationFrame(() => setTimeout(done)))');
    return `${(performance.now() - started).toFixed(0)} ms`;
  };
  const choose = (value) =>
    page.evaluate(`namespace.value = '${value}'; namespace.dispatchEvent(new Event('input', { bubbles: true }))`);
  console.log(`The HTML report of 5,000 workloads with a finding each (${(html.length / 2 ** 20).toFixed(1)} MiB):`, {
    open: await untilPainted(() => page.goto(pathToFileURL(join(work, 'report.html')).href)),
    filter: await untilPainted(() => choose('team-7')),
    clear: await untilPainted(() => choose('')),
  });
  await browser.close();
}
