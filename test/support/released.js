// The real wrapper of 0.1.0, which users may still have pinned.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ROOT } from './cli.js';
import { run } from './processes.js';
import { requireTools, tool } from './tools.js';

const COMMIT = '4f68a96';

/**
 * Unpacks one folder of 0.1.0 into another. Where there is no history it resolves with false, after a visible skip, or
 * a failure when CI is set.
 */
export async function unpackReleased(t, folder, into) {
  if ((await run(['git', 'cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT, mayFail: true })).code !== 0) {
    const reason = `needs the commit ${COMMIT}: run git fetch --unshallow`;
    if (!t) throw new Error(`Gracekeeper 0.1.0 ${reason}`);
    if (process.env.CI) t.fail(reason);
    else t.pass(t.name, { skip: reason });
    return false;
  }
  await run(['git', 'archive', `--output=${into}/source.tar`, COMMIT, folder], { cwd: ROOT });
  await run(['tar', '-xf', 'source.tar'], { cwd: into });
  return true;
}

/**
 * Resolves with the path of 0.1.0's gracekeeper-hook, built from the repository's history and kept under .tools.
 * Resolves with undefined, after a visible skip, where there is no such history, as in a shallow clone. A script
 * passes no `t`, and gets an error instead.
 */
export async function releasedWrapper(t) {
  if (t && !requireTools(t, ['go'], { linux: true })) return undefined;
  const folder = resolve(ROOT, process.env.GRACEKEEPER_TOOLS ?? '.tools', 'gracekeeper-0.1.0');
  const binary = join(folder, 'gracekeeper-hook');
  if (existsSync(binary)) return binary;

  mkdirSync(folder, { recursive: true });
  const scratch = mkdtempSync(join(folder, 'build-'));
  try {
    if (!(await unpackReleased(t, 'wrapper', scratch))) return undefined;
    await run(['sh', 'wrapper/build.sh', 'built'], { cwd: scratch, env: { ...process.env, GO: tool('go') } });
    // Test files run side by side, and none may find half a binary.
    renameSync(join(scratch, 'built'), binary);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return binary;
}
