// The real 0.2.0, from the repository's history: its chart, its images, and the wrapper that users may still have pinned.
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { ROOT } from './cli.js';
import { run } from './processes.js';
import { requireTools, tool } from './tools.js';

const COMMIT = '77a32d2';
const TOOLS = resolve(ROOT, process.env.GRACEKEEPER_TOOLS ?? '.tools');
const CACHE = join(TOOLS, 'gracekeeper-0.2.0');

/**
 * Unpacks one folder of 0.2.0 into another. Where there is no history it resolves with false, after a visible skip, or
 * a failure when CI is set.
 */
export async function unpackReleased(t, folder, into) {
  if ((await run(['git', 'cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT, mayFail: true })).code !== 0) {
    const reason = `needs the commit ${COMMIT}: run git fetch --unshallow`;
    if (!t) throw new Error(`Gracekeeper 0.2.0 ${reason}`);
    if (process.env.CI) t.fail(reason);
    else t.pass(t.name, { skip: reason });
    return false;
  }
  await run(['git', 'archive', `--output=${into}/source.tar`, COMMIT, folder], { cwd: ROOT });
  await run(['tar', '-xf', 'source.tar'], { cwd: into });
  return true;
}

/**
 * Resolves with the paths of files that are built from one folder of 0.2.0 and then kept under .tools. `build` gets the
 * unpacked tree, and resolves with the folder in which it has left them.
 */
async function builtOnce(t, folder, names, build) {
  const files = names.map((name) => join(CACHE, name));
  if (files.every(existsSync)) return files;

  mkdirSync(CACHE, { recursive: true });
  const scratch = mkdtempSync(join(CACHE, 'build-'));
  try {
    if (!(await unpackReleased(t, folder, scratch))) return undefined;
    const built = await build(scratch);
    // Test files run side by side, and none may find half a file.
    for (const name of names) renameSync(join(built, name), join(CACHE, name));
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
  return files;
}

/**
 * Resolves with the path of 0.2.0's gracekeeper-hook, or with undefined where there is no history, as in a shallow
 * clone. A script passes no `t`, and gets an error instead.
 */
export async function releasedWrapper(t) {
  if (t && !requireTools(t, ['go'], { linux: true })) return undefined;
  const files = await builtOnce(t, 'wrapper', ['gracekeeper-hook'], async (cwd) => {
    await run(['sh', 'wrapper/build.sh', 'gracekeeper-hook'], { cwd, env: { ...process.env, GO: tool('go') } });
    return cwd;
  });
  return files?.[0];
}

/** As `releasedWrapper`, for the archives of both images. 0.2.0's own script builds them from its own Dockerfile. */
export function releasedImages(t) {
  return builtOnce(t, '.', ['gracekeeper.tar', 'gracekeeper-hook.tar'], async (cwd) => {
    // Only the script uses these modules. The image installs those of 0.2.0's lock file.
    symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
    const env = { ...process.env, GRACEKEEPER_TOOLS: TOOLS };
    await run([process.execPath, 'scripts/images.js', '--stand-ins'], { cwd, env });
    return join(cwd, 'dist/images');
  });
}
