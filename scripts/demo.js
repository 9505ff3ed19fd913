// Plays the tutorial on a throwaway cluster, and takes the cluster down again.
import { styleText } from 'node:util';
import { startCluster } from '../test/support/cluster.js';
import { buildImages } from '../test/support/release.js';
import { obstacle, provide } from '../test/support/tools.js';
import { isShown } from '../test/support/transcript.js';
import { tutorialSteps } from '../test/support/tutorial.js';

const hasColour = process.stdout.isTTY && !process.env.NO_COLOR;

let cluster;
try {
  if (obstacle([], { root: true })) throw new Error('a real kubelet needs root on Linux');
  provide();
  console.log('Building the images, which takes a minute or two the first time.');
  await buildImages();
  console.log('Starting a one-node cluster in a network of its own. docs/tutorial.md explains each step.');
  cluster = await startCluster();
  for await (const { command, shown, run } of tutorialSteps(cluster)) {
    console.log(`\n${hasColour ? styleText('cyan', `$ ${command}`) : `$ ${command}`}`);
    const printed = await run();
    process.stdout.write(printed);
    if (!isShown(printed, shown)) throw new Error(`the tutorial shows something else:\n${shown}`);
  }
} catch (error) {
  console.error(`demo: ${error.message}`);
  process.exitCode = 1;
} finally {
  await cluster?.stop();
  if (cluster) console.log('\nThe cluster is gone.');
}
