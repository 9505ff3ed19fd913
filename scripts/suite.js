// tap runs the test files. This adds what it lacks: one total for them all, and an end to every process that they start.
import { spawnSync } from 'node:child_process';
import { Test } from 'tap';
import { whenAbandoned } from '../test/support/processes.js';

/** Makes the file the leader of a process group, which is killed when the file ends or when this process does. */
function killGroupAfter(file) {
  file.on('preprocess', (options) => (options.detached = true));
  file.on('process', (child) => {
    const kill = ['-c', `kill -KILL -${child.pid}`];
    child.once('exit', () => spawnSync('sh', kill)).once('exit', whenAbandoned(['sh', ...kill]));
  });
}

/** A file that crashed, ran out of time or asserted nothing counts as a failure, even if no assertion failed. */
function report(file, stderr, total, print) {
  // tap counts a test with no assertion as one that passed.
  const emptyTests = file.output.match(/^ +1\.\.0\n+ *ok /gm)?.length ?? 0;
  const pass = file.counts.pass - emptyTests;
  const isBroken = !file.passing() || file.counts.total === emptyTests;
  const failed = Math.max(file.counts.fail, Number(isBroken));
  const word = failed > 0 ? 'FAIL' : pass > 0 ? 'ok  ' : 'skip';
  print(`${word}  ${file.name} (${pass} ok, ${(file.time / 1000).toFixed(1)}s)`);
  for (const one of [...file.lists.skip, ...file.lists.todo])
    print(`      skipped ${one.name}: ${one.skip || one.todo}`);
  if (failed > 0) {
    const { exitCode, signal } = file.options;
    const details = file.output.replace(/^ *(ok |1\.\.|# Subtest|TAP version|$).*\n/gm, '') + stderr.slice(-8000);
    print(details.trimEnd().replace(/^/gm, '      '));
    print(`      ${file.counts.total} assertions, and then ${signal ?? `exit code ${exitCode ?? 0}`}`);
    total.failedFiles.push(file.name);
  }
  total.passed += pass;
  total.failed += failed;
  total.skipped += file.counts.skip + file.counts.todo;
}

export const emptyTotal = () => ({ passed: 0, failed: 0, skipped: 0, failedFiles: [] });

export const totalLine = ({ passed, failed, skipped }) =>
  `${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`;

/** Runs files, each a `{ path, seconds }`, in the order given and `jobs` at a time, and adds them to `total`. */
export async function runFiles(files, { jobs, bail, env, print = console.log }, total) {
  // A filter in the environment is for the tests in each file, and must not skip the files themselves.
  const suite = new Test({ name: 'suite', jobs, bail, grep: [], runOnly: false });
  const stderr = new Map();
  suite.on('spawn', (file) => {
    killGroupAfter(file);
    file.on('process', (child) => child.stderr.on('data', (text) => stderr.set(file, (stderr.get(file) ?? '') + text)));
  });
  // After a bail, the files that are left end without having started.
  suite.on('subtestEnd', (file) => file.proc && report(file, stderr.get(file) ?? '', total, print));
  // tap would put its module loader into every process below it, the product included, at half a second for each.
  const node = [`NODE_OPTIONS=${process.env.NODE_OPTIONS ?? ''}`, process.execPath];
  for (const { path, seconds } of files) {
    suite.spawn('env', [...node, path], {
      name: path,
      buffered: true,
      timeout: seconds * 1000,
      stdio: ['ignore', 'pipe', 'pipe'],
      env: { ...process.env, ...env, TAP_TIMEOUT: String(seconds) },
    });
  }
  suite.end();
  await suite.concat();
}
