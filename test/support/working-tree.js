import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { folderWith, ROOT } from './cli.js';
import { run } from './processes.js';

/** npm's own settings for the run of the tests, such as its prefix, must not reach an npm that runs elsewhere. */
export const envOutsideCheckout = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local_prefix)|NODE_OPTIONS)/.test(name),
  ),
);

/** The checkout's files in a folder of their own. Packing builds, and other tests are using this checkout's dist. */
export async function copyWorkingTree(t) {
  const copy = folderWith(t);
  const { stdout } = await run(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const file of stdout.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, file), join(copy, file));
  }
  return copy;
}
