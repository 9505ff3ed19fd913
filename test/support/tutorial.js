// Plays docs/tutorial.md on a real cluster, for its test and for `npm run demo`.
import { join } from 'node:path';
import { nativeArchives } from '../../scripts/images/archives.js';
import { busybox } from './cluster.js';
import { tool } from './tools.js';
import { isShown, shellIn, stepsOf } from './transcript.js';
import { waitFor } from './wait.js';

/** The commands that change nothing, which the page tells its reader to run again until the cluster has caught up. */
const ONLY_LOOKS = /^kubectl (get|logs) |^gracekeeper stops | -- ps |--dry-run=server/;

/** Does what the page asks before its first step. This cluster pulls nothing, so its busybox takes the public one's name. */
async function loadImages(cluster) {
  for (const { file } of nativeArchives) await cluster.importImage(file);
  const ctr = ['ctr', '--address', join(cluster.folder, 'containerd.sock'), '--namespace', 'k8s.io'];
  await cluster.run([...ctr, 'images', 'tag', busybox, 'docker.io/library/busybox:1.37']);
}

/** Yields each step as `{ command, shown, run }`. `run()` resolves with what the command printed. */
export async function* tutorialSteps(cluster) {
  await loadImages(cluster);
  const shell = shellIn(join(cluster.folder, 'checkout'), cluster.run, { helm: tool('helm4') });
  for (const { command, shown } of stepsOf('docs/tutorial.md')) {
    async function runUntilShown() {
      let printed;
      const isCaughtUp = async () => isShown((printed = await shell(command)), shown);
      // If it never is, the caller sees that from what was printed last.
      await waitFor(command, isCaughtUp, { seconds: 60, intervalMs: 1000 }).catch(() => {});
      return printed;
    }
    yield { command, shown, run: ONLY_LOOKS.test(command) ? runUntilShown : () => shell(command) };
  }
}
