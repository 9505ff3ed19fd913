// Runs the commands of a page's `console` blocks, and holds what they print to what the page shows.
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, ROOT } from './cli.js';
import { codeBlocks } from './markdown.js';

/** What differs from one run to the next, or between versions of kubectl. */
const VARYING = [
  [/-[b-z2-9]{6,10}-[b-z2-9]{5}\b/g, '-POD'],
  [/\d{4}-\d\d-\d\d \d\d:\d\d:\d\d/g, 'TIME'],
  [/ {2,}(\d+[ms])+$/gm, '  AGE'],
  [/ +\d+s(?= {2}killed$)/gm, ' SECONDS'],
  [/(?<= for )\d+s(?=,)/g, 'AGE'],
  [/(?<=kill -9 -)\d+/g, 'PID'],
  [/(?<= deleted) from \S+ namespace$/gm, ''],
];

const steady = (text) => VARYING.reduce((result, [pattern, name]) => result.replaceAll(pattern, name), text);

/** Each command of the page, with the lines that it is shown to print. A comment after a command is for the reader. */
export function stepsOf(page) {
  return codeBlocks(page, 'console')
    .flatMap((block) => `${block}\n`.split(/^\$ /m).slice(1))
    .map((step) => {
      const [line, ...shown] = step.split('\n');
      return { command: line.replace(/ +# .*/, ''), shown: shown.join('\n') };
    });
}

/** Whether a command printed what is shown. A line of "…" stands for any lines, and "…" within one for any words. */
export function isShown(printed, shown) {
  const pattern = steady(shown)
    .replaceAll(/[\\^$.*+?()[\]{}|]/g, '\\$&')
    .replaceAll(/^…\n/gm, '(?:.*\\n)*')
    .replaceAll('…', '.*');
  return new RegExp(`^${pattern}$`).test(steady(printed));
}

/**
 * Makes `folder` stand in for the root of a checkout, so that a command can write there, with `gracekeeper` and
 * `programs` on the PATH. Returns a function that runs a command line in it through `run`, and gives all that it printed.
 */
export function shellIn(folder, run, programs = {}) {
  const bin = join(folder, 'bin');
  mkdirSync(bin, { recursive: true });
  for (const name of ['charts', 'examples']) cpSync(join(ROOT, name), join(folder, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  for (const [name, path] of Object.entries(programs)) symlinkSync(path, join(bin, name));
  writeFileSync(join(bin, 'gracekeeper'), `#!/bin/sh\nexec '${process.execPath}' '${BIN}' "$@"\n`, { mode: 0o755 });
  const env = { ...process.env, HOME: folder, PATH: `${bin}:${process.env.PATH}` };
  return async (command) => {
    // Only what starts the shell writes to standard error, and then it is the cause of a failure.
    const { stdout, stderr } = await run(['sh', '-c', `exec 2>&1; ${command}`], { cwd: folder, env, mayFail: true });
    return stdout + stderr;
  };
}
