import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run, whenAbandoned } from '../../test/support/processes.js';
import { tool } from '../../test/support/tools.js';

/** buildah with an empty store in a temporary folder, which goes at `close()` or when this process ends. */
export function scratchStore() {
  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-images-'));
  const dismissGuard = whenAbandoned(['sh', '-c', 'sleep 2; rm -rf "$0"', folder]);
  const store = [`--root=${folder}/store`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
  return {
    folder,
    buildah: async (...args) => (await run([tool('buildah'), ...store, ...args])).stdout.trim(),
    close() {
      rmSync(folder, { recursive: true, force: true });
      dismissGuard();
    },
  };
}
