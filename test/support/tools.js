import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const script = fileURLToPath(new URL('../../scripts/tools.sh', import.meta.url));
const located = new Map();

/** Where a program is, or undefined. scripts/tools.sh knows the names; `npm test` has it install them. */
export function tool(name) {
  if (!located.has(name)) {
    const { status, stdout } = spawnSync('bash', [script, '--path', name], { encoding: 'utf8' });
    located.set(name, status === 0 ? stdout.trim() : undefined);
  }
  return located.get(name);
}

/** Installs these tools, or all that the tests need. One that cannot be had is left for `obstacle` to name. */
export function provide(...names) {
  spawnSync('bash', [script, ...names], { stdio: ['ignore', 2, 2] });
  located.clear();
}

/** Why these tools cannot be used here, or undefined if they can. */
export function obstacle(names, { linux = false, root = false } = {}) {
  if (linux && process.platform !== 'linux') return 'needs Linux';
  if (root && (process.platform !== 'linux' || process.getuid() !== 0)) return 'needs root on Linux';
  const missing = names.filter((name) => tool(name) === undefined);
  return missing.length > 0 ? `needs ${missing.join(', ')}: run scripts/tools.sh ${missing.join(' ')}` : undefined;
}

/** Whether a test can go on. If not, it has been given a visible skip, or a failure when CI is set. */
export function requireTools(t, names, options) {
  const reason = obstacle(names, options);
  if (reason === undefined) return true;
  if (process.env.CI) t.fail(reason);
  else t.pass(t.name, { skip: reason });
  return false;
}

/** The environment for `go`: it needs no C compiler, and downloads no other toolchain. */
export const goEnvironment = { ...process.env, CGO_ENABLED: '0', GOTOOLCHAIN: 'local' };
