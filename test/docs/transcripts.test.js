// The transcripts that need no cluster. test/kubelet/tutorial.test.js runs the tutorial's.
import t from 'tap';
import { folderWith } from '../support/cli.js';
import { pages } from '../support/markdown.js';
import { run } from '../support/processes.js';
import { isShown, shellIn, stepsOf } from '../support/transcript.js';

t.test('a transcript is held to every line that it shows, and to no pod name, age or time', async (t) => {
  const cases = [
    [true, 'a\nb\nc\n', '…\nb\n…\n'],
    [true, 'a (b) c\n', 'a (b) …\n'],
    [true, 'web-7d9c5b6f4-x2x4q   Running   1m5s\n', 'web-cc7947bcb-clwpr   Running   4s\n'],
    [false, 'a\nb\n', 'a\n'],
    [false, 'a\nb\n', 'a…\n'],
    [false, 'a\nb\n', '…\nb\n…\na\n'],
    [false, 'error\n', ''],
    [false, 'grace is 55s\n', 'grace is 30s\n'],
  ];
  for (const [expected, printed, shown] of cases) t.equal(isShown(printed, shown), expected, JSON.stringify(shown));
});

t.test('each command on the examples prints what its page shows', async (t) => {
  const shell = shellIn(folderWith(t), run);
  const steps = pages.flatMap((page) => stepsOf(page).map((step) => ({ page, ...step })));
  const onExamples = steps.filter(({ command }) => /^(gracekeeper \w+|node) examples\b/.test(command));
  t.ok(onExamples.length > 0, 'there are such commands');
  for (const { page, command, shown } of onExamples) {
    const printed = await shell(command);
    t.ok(isShown(printed, shown), `${page}: ${command}`, { printed, shown });
  }
});

t.test("the README's transcript is an excerpt of the tutorial", async (t) => {
  let rest = stepsOf('docs/tutorial.md');
  for (const { command, shown } of stepsOf('README.md')) {
    const index = rest.findIndex((step) => step.command === command && isShown(step.shown, shown));
    t.not(index, -1, command);
    rest = rest.slice(index + 1);
  }
});
