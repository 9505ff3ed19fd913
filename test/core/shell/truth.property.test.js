import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { analyseCommand } from '#lib/core/container/command.js';
import { property } from '../../support/property.js';
import { requireTools, tool } from '../../support/tools.js';
import { trueDuration } from './truth/clock.js';
import { countedScripts, scripts } from './truth/scripts.js';

// `sh` may be any of the three, so what the analysis says of `sh -c` has to hold under each.
const shells = [
  { name: 'dash', program: 'dash', flags: [], calledAs: 'sh' },
  { name: 'busybox sh', program: 'busybox', flags: ['sh'], calledAs: 'sh' },
  { name: 'bash as sh', program: 'bash', flags: ['--posix'], calledAs: 'sh' },
  { name: 'bash', program: 'bash', flags: [], calledAs: 'bash' },
];
const env = { DELAY: '7' };

/** `declared` says whether the manifest shows the environment, or it comes from the image. */
async function compare({ program, flags, calledAs }, { text, traced }, declared) {
  const visible = new Map(declared ? Object.entries(env) : []);
  const { behaviour } = analyseCommand([calledAs, '-c', text], { readEnv: (name) => visible.get(name) });
  const { least, greatest } = behaviour.untilOutputCloses;
  const { seconds, cut } = await trueDuration([tool(program), ...flags], traced, env);
  const verdict = `took ${cut ? 'at least ' : ''}${seconds}s, against ${least} to ${greatest}: ${JSON.stringify(text)}`;
  assert.equal(behaviour.mistake, undefined, `was called malformed: ${JSON.stringify(text)}`);
  return { least, greatest, seconds, cut, verdict };
}

for (const shell of shells) {
  t.test(`under ${shell.name}`, async (t) => {
    if (!requireTools(t, [shell.program])) return;

    await property(
      t,
      'a script takes a time within its bounds',
      fc.asyncProperty(scripts({ bash: shell.calledAs === 'bash' }), fc.boolean(), async (script, declared) => {
        const { least, greatest, seconds, cut, verdict } = await compare(shell, script, declared);
        assert.ok(seconds <= greatest && (cut || least <= seconds), verdict);
      }),
      { numRuns: 300 },
    );

    // Bounds of 0 and Infinity would satisfy the first property.
    await property(
      t,
      'sleeps in counted loops get both bounds exactly right',
      fc.asyncProperty(countedScripts(), async (script) => {
        const { least, greatest, seconds, cut, verdict } = await compare(shell, script, true);
        fc.pre(!cut);
        assert.ok(least === seconds && greatest === seconds, verdict);
      }),
      { numRuns: 50 },
    );
  });
}
