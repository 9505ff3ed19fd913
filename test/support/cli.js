import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run } from './processes.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
// A bundle's source map counts code that never ran as covered, so coverage takes the unbundled way in.
export const BIN = join(ROOT, process.env.NODE_V8_COVERAGE ? 'dist/lib/commands/main.js' : 'dist/bin/gracekeeper.js');

/** Runs the command line as it is installed. Resolves with `{ code, stdout, stderr }`. */
export function gracekeeper(args, options = {}) {
  return run([process.execPath, BIN, ...args], { cwd: ROOT, mayFail: true, ...options });
}

export function example(name) {
  return readFileSync(join(ROOT, 'examples', `${name}.yaml`), 'utf8');
}

/** A folder outside the checkout that holds `files`, and goes when the test ends. */
export function folderWith(t, files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-cli-'));
  t.teardown(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return folder;
}
