// Runs `check` over a folder of real workloads, and compares its errors with the folder's errors.tsv, whose columns
// are file and rule. Exits 1 on a false alarm, on a missed error, or if over a tenth of the workloads get a warning.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { printable } from '#lib/base/text.js';

const greatestWarnedShare = 0.1;

function fail(message) {
  console.error(message);
  process.exit(2);
}

const [folder, ...flags] = process.argv.slice(2);
if (folder === undefined) fail('Usage: node bench/corpus.js FOLDER [flags for check]');
const labels = join(folder, 'errors.tsv');
if (!existsSync(labels)) fail(`${labels} is missing. It lists the errors to expect, by file and rule.`);
const expected = new Set(
  readFileSync(labels, 'utf8')
    .split(/\r?\n/)
    .slice(1)
    .filter(Boolean)
    .map((line) => line.split('\t').slice(0, 2).join('  ')),
);

const cli = fileURLToPath(new URL('../dist/bin/gracekeeper.js', import.meta.url));
const check = spawnSync(process.execPath, [cli, 'check', folder, '--format=json', ...flags], {
  encoding: 'utf8',
  maxBuffer: 1 << 30,
});
if (check.status > 1 || !check.stdout) fail(`check could not read all of ${folder}:\n${check.stderr || check.stdout}`);
const { findings, summary } = JSON.parse(check.stdout);

const keyOf = ({ file, rule }) => `${relative(folder, file)}  ${rule}`;
const ofSeverity = (severity) => findings.filter((finding) => finding.severity === severity);
const found = new Set(ofSeverity('error').map(keyOf));
const falseAlarms = [...found].filter((key) => !expected.has(key));
const missed = [...expected].filter((key) => !found.has(key));
const warnings = ofSeverity('warning');
const warned = new Set(warnings.map(({ file, workload }) => JSON.stringify([file, workload]))).size;
const share = warned / summary.workloads;

function list(title, lines) {
  if (lines.length > 0) console.log(`${title}\n${lines.map((line) => `  ${printable(line)}`).join('\n')}\n`);
}
list(
  'Warnings',
  warnings.map((finding) => `${keyOf(finding)}  ${finding.message}`),
);
list('False alarms', falseAlarms);
list('Missed errors', missed);

const targets = [
  [`Expected errors found: ${expected.size - missed.length} of ${expected.size}`, missed.length === 0],
  [`Other errors: ${falseAlarms.length}`, falseAlarms.length === 0],
  [
    `Workloads with a warning: ${warned} of ${summary.workloads}, ${(share * 100).toFixed(1)}% (at most 10%)`,
    share <= greatestWarnedShare,
  ],
];
for (const [figure, isMet] of targets) console.log(figure.padEnd(64), isMet ? 'met' : 'MISSED');
if (targets.some(([, isMet]) => !isMet)) process.exitCode = 1;
