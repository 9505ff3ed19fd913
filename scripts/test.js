// Chooses the test files and their order. docs/testing.md describes the tiers.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync, statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { Command } from 'commander';
import t from 'tap';
import { ROOT } from '../test/support/cli.js';
import { buildImages, buildNeeds } from '../test/support/release.js';
import { releasedImages } from '../test/support/released.js';
import { obstacle, provide, tool } from '../test/support/tools.js';
import { emptyTotal, runFiles, totalLine } from './suite.js';

// Each tier's timeout for a file, in seconds, and its tools. Those with the longest files come first, and so start first.
const TIERS = {
  kubelet: { seconds: 1200, tools: 'all' },
  package: { seconds: 900, tools: ['kubectl'] },
  apiserver: { seconds: 600, tools: ['etcd', 'kube-apiserver', 'kubectl', 'helm3', 'helm4', 'prometheus', 'go'] },
  go: { seconds: 600, tools: ['go', 'busybox', 'qemu-aarch64'] },
  registry: { seconds: 300, tools: ['buildah', 'skopeo', 'docker-registry', 'busybox', 'openssl'] },
  browser: { seconds: 300, tools: ['chromium'] },
  unit: { seconds: 300, tools: ['go', 'dash', 'busybox', 'kubectl', 'helm3', 'helm4', 'promtool'] },
};
const tierOf = (path) => Object.keys(TIERS).find((tier) => path.startsWith(`test/${tier}/`)) ?? 'unit';
const collect = (value, earlier = []) => [...earlier, value];
const positive = (text) => (/^[1-9]\d{0,5}$/.test(text) ? Number(text) : program.error(`"${text}" is not a count.`));

const program = new Command('npm test --')
  .argument('[selection...]', `${Object.keys(TIERS).join(', ')}, or test files and folders (default: everything)`)
  .option('-g, --grep <pattern>', 'only the tests whose name matches; repeat it for each level of subtests', collect)
  .option('-i, --invert', 'only the tests that --grep does not match')
  .option('-O, --only', 'only the tests that are marked {only: true}')
  .option('-b, --bail', 'stop at the first failure')
  .option('-j, --jobs <n>', 'test files to run at once', positive)
  .option('-t, --timeout <seconds>', 'the time limit of a file that sets none itself', positive)
  .option('--coverage', 'report which lines of src/ ran, and write coverage/index.html')
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
const { grep, invert, only, bail, jobs, timeout, coverage } = program.parse().opts();
const calledFrom = process.env.INIT_CWD ?? process.cwd();
process.chdir(ROOT);

const testsIn = (folder) =>
  readdirSync(folder, { recursive: true }).flatMap((name) => (name.endsWith('.test.js') ? join(folder, name) : []));

function pathsOf(selection) {
  if (Object.hasOwn(TIERS, selection)) return testsIn('test').filter((path) => tierOf(path) === selection);
  const path = relative('.', resolve(calledFrom, selection)) || '.';
  const paths = !existsSync(path) ? [] : statSync(path).isDirectory() ? testsIn(path) : [path];
  if (paths.length === 0) program.error(`"${selection}" is not a tier, a test file, or a folder that holds one.`);
  return paths;
}

const selections = program.args.length > 0 ? program.args : Object.keys(TIERS);
// Within a tier the longest files start first. A file's size stands for its time, except where its cases are elsewhere.
const CASES_ELSEWHERE = /kubelet\/(tutorial|rules|drain|upgrade)\.|\.property\./;
const weightOf = (path) => statSync(path).size + (CASES_ELSEWHERE.test(path) ? 1e5 : 0);
const paths = [...new Set(selections.flatMap(pathsOf))].sort((a, b) => weightOf(b) - weightOf(a));
const [onKubelet, ...others] = Object.entries(TIERS).map(([tier, { seconds }]) =>
  paths.filter((path) => tierOf(path) === tier).map((path) => ({ path, seconds: timeout ?? seconds })),
);
const samples = resolve('.tap/coverage');
const env = {
  ...(grep && { TAP_GREP: grep.join('\n') }),
  ...(invert && { TAP_INVERT: '1' }),
  ...(only && { TAP_ONLY: '1' }),
  ...(coverage && { NODE_V8_COVERAGE: samples }),
};
const total = emptyTotal();

function runScript(...args) {
  if (spawnSync(process.execPath, args, { stdio: 'inherit' }).status === 0) return;
  total.failed += 1;
  total.failedFiles.push(args[0]);
}

// Importing tap starts a test of its own, which would end this process after 30 seconds.
t.setTimeout(0);
const tools = [...new Set(paths.flatMap((path) => TIERS[tierOf(path)].tools))];
provide(...(tools.includes('all') ? [] : tools));
if (tools.some((name) => name === 'go' || name === 'all') && tool('go')) runScript('scripts/build-wrapper.js');
rmSync(samples, { recursive: true, force: true });

// A test that needs the images builds them if this fails, and then reports why.
const needsImages = selections.includes('kubelet') && !obstacle(buildNeeds, { root: true });
const buildAll = () => buildImages('--all-architectures').then(() => releasedImages());
const images = needsImages && buildAll().catch(() => {});
// Many files spend some of their time waiting, so one more runs than there are cores.
const atOnce = availableParallelism() + 1;
await Promise.all([images, runFiles(others.flat(), { jobs: jobs ?? atOnce, bail, env }, total)]);
// Tests on a kubelet measure seconds, so nothing busy runs beside them.
if (!bail || total.failed === 0) await runFiles(onKubelet, { jobs: jobs ?? Math.min(atOnce, 4), bail, env }, total);

if (coverage) {
  // Source maps lead dist/lib back to src/.
  const scope = ['--all', '--src=src', '--include=src/**', '--exclude-after-remap', '--merge-async'];
  const reporters = ['--reporter=text', '--reporter=html', '--skip-full'];
  runScript('node_modules/c8/bin/c8.js', 'report', `--temp-directory=${samples}`, ...scope, ...reporters);
}
console.log(['', ...total.failedFiles.map((path) => `failed: ${path}`), totalLine(total)].join('\n'));
process.exitCode = total.failed > 0 ? 1 : 0;
