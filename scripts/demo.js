// Installs the chart on a throwaway cluster, shows what it does, and takes the cluster down again.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { styleText } from 'node:util';
import { load } from 'js-yaml';
import { startCluster } from '../test/support/cluster.js';
import { podIn } from '../test/support/hooked-pod.js';
import { buildImages, releaseOn } from '../test/support/release.js';
import { obstacle } from '../test/support/tools.js';
import { waitFor } from '../test/support/wait.js';
import { nativeArchives } from './images/archives.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const HUNG = 'test/cases/origin-hung-poststart.yaml';
const PLAIN_WAIT_SECONDS = 15;
const hasColour = process.stdout.isTTY && !process.env.NO_COLOR;
const styled = (style, text) => (hasColour ? styleText(style, text) : text);
const heading = (text) => console.log(`\n${styled('bold', text)}`);
const prompt = (command) => console.log(styled('cyan', `$ ${command}`));

/** Runs kubectl in view of the audience. The demo stops unless the output is what it has promised. */
async function show(cluster, command, expected) {
  prompt(`kubectl ${command}`);
  const { stdout, stderr } = await cluster.kubectl(command.split(' '), { mayFail: true });
  process.stdout.write(stderr + stdout);
  if (!expected.test(stderr + stdout)) throw new Error(`expected output like ${expected}`);
}

async function install(cluster) {
  heading('1. Install the chart');
  for (const { file } of nativeArchives) await cluster.importImage(file);
  prompt('helm install gracekeeper charts/gracekeeper -n gracekeeper --create-namespace --wait');
  await releaseOn(cluster, 'helm4').install();
  await show(cluster, 'get pods -n gracekeeper', /Running/);
}

async function dryRuns(cluster) {
  heading('2. A dry run tells you what is wrong, and how to fix it');
  for (const file of ['test/cases/origin-grace-over-deadline.yaml', 'test/cases/origin-hour-of-grace.yaml', HUNG]) {
    await show(cluster, `apply --dry-run=server -f ${file}`, /^Warning: /);
  }
  heading('3. In enforce mode, an error is refused');
  await cluster.createNamespace('production');
  await show(cluster, 'label namespace production gracekeeper.dev/mode=enforce', /labeled/);
  await show(cluster, `apply --dry-run=server -n production -f ${HUNG}`, /denied the request/);
}

async function hungPostStart(cluster) {
  heading('4. Two pods whose postStart never returns. One has the label gracekeeper.dev/inject=enabled, and no more');
  const pod = load(readFileSync(HUNG, 'utf8'));
  for (const [name, labels] of Object.entries({ plain: {}, injected: { 'gracekeeper.dev/inject': 'enabled' } })) {
    await cluster.apply({ ...pod, metadata: { name, labels } });
    const processes = () => cluster.kubectl(['exec', name, '-c', 'app', '--', 'ps']);
    await waitFor(`the hook of ${name} to run`, async () => (await processes()).stdout.includes('/tmp/warm'));
  }
  const injected = podIn(cluster, 'injected');
  await injected.until('to run', ({ status }) => status.phase === 'Running');
  await show(cluster, 'get pods', /^injected +1\/2 +Running/m);
  await show(cluster, 'logs injected -c gracekeeper', /handed over/);

  heading('5. Delete both');
  await show(cluster, 'delete pod plain injected --wait=false', /deleted/);
  const deleted = performance.now();
  const secondsSince = () => Math.round((performance.now() - deleted) / 1000);
  await injected.gone();
  console.log(`The injected pod was gone after ${secondsSince()}s. Waiting ${PLAIN_WAIT_SECONDS}s more for the other.`);
  await sleep(PLAIN_WAIT_SECONDS * 1000);
  await show(cluster, 'get pods', /^plain .*Terminating/m);
  const grace = pod.spec.terminationGracePeriodSeconds;
  console.log(
    `The plain pod has a grace of ${grace}s, and is still there after ${secondsSince()}s. It stays for ever.\n`,
  );
}

let cluster;
try {
  if (obstacle([], { root: true })) throw new Error('a real kubelet needs root on Linux');
  spawnSync('bash', ['scripts/tools.sh'], { stdio: ['ignore', 2, 2] });
  console.log('Building the images, which takes a minute or two the first time.');
  await buildImages();
  console.log('Starting a one-node cluster in a network of its own.');
  cluster = await startCluster();
  for (const step of [install, dryRuns, hungPostStart]) await step(cluster);
} catch (error) {
  console.error(`demo: ${error.message}`);
  process.exitCode = 1;
} finally {
  await cluster?.stop();
  if (cluster) console.log('The cluster is gone.');
}
