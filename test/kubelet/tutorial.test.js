import t from 'tap';
import { startCluster } from '../support/cluster.js';
import { buildImages, buildNeeds } from '../support/release.js';
import { requireTools } from '../support/tools.js';
import { isShown } from '../support/transcript.js';
import { tutorialSteps } from '../support/tutorial.js';

t.test('each command of the tutorial prints what the page shows', async (t) => {
  if (!requireTools(t, [...buildNeeds, 'helm4'], { root: true })) return;
  await buildImages();
  const cluster = await startCluster(t);
  if (!cluster) return;

  for await (const { command, shown, run } of tutorialSteps(cluster)) {
    const printed = await run();
    // Each step builds on those before it.
    if (!t.ok(isShown(printed, shown), command, { printed, shown })) return;
  }
});
