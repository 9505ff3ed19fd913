import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { emptyTotal, runFiles } from '../../scripts/suite.js';
import { ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { waitFor } from '../support/wait.js';

const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-suite-'));
t.teardown(() => rmSync(folder, { recursive: true }));
const support = (name) => JSON.stringify(new URL(`../support/${name}`, import.meta.url));

let written = 0;
function write(source) {
  const file = join(folder, `${(written += 1)}.mjs`);
  writeFileSync(file, source);
  return file;
}
const tapFile = (body) => write(`import t from ${JSON.stringify(import.meta.resolve('tap'))};\n${body}`);
const printing = (text, rest = '') => write(`console.log(${JSON.stringify(text)});${rest}`);
const needsNothingKnown = `(await import(${support('tools.js')})).requireTools(t, ['no-such-tool'])`;

// [what the file does, the file, [passed, failed, skipped], its environment]
const files = [
  ['nests its assertions', tapFile('t.test("a", async (t) => { t.ok(1); t.ok(1); }); t.ok(1);'), [3, 0, 0]],
  ['fails one assertion', tapFile('t.test("a", async (t) => { t.ok(1); t.ok(0); });'), [1, 1, 0]],
  ['throws in a test', tapFile('t.test("a", async () => { throw new Error("x"); });'), [0, 1, 0]],
  ['skips a test', tapFile('t.ok(1); t.test("a", { skip: "why" }, () => {});'), [1, 0, 1]],
  ['lacks a tool', tapFile(needsNothingKnown), [0, 0, 1], { CI: '' }],
  ['lacks a tool in CI', tapFile(needsNothingKnown), [0, 1, 0], { CI: 'true' }],
  ['cannot be loaded', write('import "./absent.js";'), [0, 1, 0]],
  ['asserts nothing', write(''), [0, 1, 0]],
  ['imports tap and asserts nothing', tapFile(''), [0, 1, 0]],
  ['has only a test that asserts nothing', tapFile('t.test("a", async () => {});'), [0, 1, 0]],
  ['exits 0 before its plan is done', printing('1..2\nok 1'), [1, 1, 0]],
  ['passes and then exits 3', printing('ok 1\n1..1', 'process.exitCode = 3;'), [1, 1, 0]],
  ['passes and is then killed', printing('ok 1\n1..1', 'process.kill(process.pid, "SIGKILL");'), [1, 1, 0]],
];

/** Runs one file as `npm test` does, and resolves with how many passed, failed and were skipped. */
async function countsOf(path, { seconds = 120, env } = {}) {
  const total = emptyTotal();
  await runFiles([{ path, seconds }], { jobs: 1, env, print: () => {} }, total);
  return [total.passed, total.failed, total.skipped];
}

async function hasGone(pidFile) {
  const { stdout } = await run(['ps', '-o', 'stat=', '-p', readFileSync(pidFile, 'utf8')], { mayFail: true });
  return /^Z|^$/.test(stdout.trim());
}

t.setTimeout(300_000);

t.test('the runner counts truly for a file that', async (t) => {
  for (const [behaviour, file, expected, env] of files) {
    t.strictSame(await countsOf(file, { env }), expected, behaviour);
  }
});

t.test('a file that never ends is a failure', async (t) => {
  t.strictSame(await countsOf(write('setInterval(() => {}, 1000);'), { seconds: 1 }), [0, 1, 0]);
});

t.test("the command passes tap's flags on, ends with the total, and exits with 1 after a failure", async (t) => {
  const file = tapFile('t.test("good", async (t) => t.ok(1)); t.test("bad", async (t) => t.ok(0));');
  const ending = async (...flags) => {
    const argv = [process.execPath, join(ROOT, 'scripts/test.js'), file, ...flags];
    const { code, stdout } = await run(argv, { mayFail: true });
    return [code, stdout.trimEnd().split('\n').at(-1)];
  };
  t.strictSame(await ending(), [1, '1 passed, 1 failed']);
  t.strictSame(await ending('--grep', 'good'), [0, '1 passed, 0 failed, 1 skipped']);
});

t.test("the command outlasts tap's limit for one test", async (t) => {
  const file = printing('ok 1\n1..1', 'setTimeout(() => {}, 3000);');
  const env = { ...process.env, TAP_TIMEOUT: '1' };
  const { stdout } = await run([process.execPath, join(ROOT, 'scripts/test.js'), file], { env });
  t.match(stdout, /^ok .*\n\n1 passed, 0 failed\n$/);
});

t.test('a process that a file leaves behind is ended', async (t) => {
  const mark = join(folder, 'left-behind');
  const file = printing(
    'ok 1\n1..1',
    `const child = (await import('node:child_process')).spawn('sleep', ['300'], { stdio: 'inherit' });
    child.unref();
    (await import('node:fs')).writeFileSync(${JSON.stringify(mark)}, String(child.pid));`,
  );
  t.strictSame(await countsOf(file), [1, 0, 0]);
  await t.resolves(waitFor('the process to go', () => hasGone(mark)));
});

t.test('a server goes when its test is killed', async (t) => {
  const mark = join(folder, 'pid');
  const file = write(`
    import { writeFileSync } from 'node:fs';
    import { start } from ${support('processes.js')};
    writeFileSync(${JSON.stringify(mark)}, String(start(['sleep', '300']).pid));
    process.kill(process.pid, 'SIGKILL');`);
  await run([process.execPath, file], { mayFail: true });
  await t.resolves(waitFor('the server to go', () => hasGone(mark)));
});
