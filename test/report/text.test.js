import t from 'tap';
import { renderText } from '#lib/report/text.js';

const finding = (severity, rule, message) => ({
  severity,
  rule,
  message,
  fix: 'Fix it.',
  remedy: { kind: 'manual' },
  path: [],
  line: 7,
});
const job = (name, findings, more) => ({ kind: 'Job', name, file: `${name}.yaml`, findings, ...more });
const textOf = (workloads) =>
  renderText({ command: 'check', workloads, skipped: 0, problems: [] }, { colour: false, columns: Infinity });

t.test('a warning or a note that workloads share is one entry, and an error is never gathered', async (t) => {
  const shared = (name) => finding('note', 'shared', `"${name}" waits ${name.length}s.`);
  const both = [finding('error', 'grave', 'It fails.'), finding('warning', 'risky', 'It may fail.')];
  const text = textOf([
    job('a', [...both, shared('a')], { ignored: 2 }),
    job('bb', [...both, shared('bb'), finding('note', 'shared', 'It says something else.')]),
  ]);
  const entry = (heading, message) => [`    line 7  ${heading}`, `      ${message}`, '      Fix: Fix it.', ''];
  t.strictSame(text.split('\n'), [
    ...['a.yaml', '  Job a', ...entry('error  grave', 'It fails.')],
    ...['bb.yaml', '  Job bb', ...entry('error  grave', 'It fails.')],
    ...entry('note  shared', 'It says something else.'),
    'Repeated warnings',
    '    warning  risky  2 times, of which the first is:',
    ...['      It may fail.', '      Fix: Fix it.', '      a.yaml:7  Job a', '      bb.yaml:7  Job bb', ''],
    'Repeated notes',
    '    note  shared  2 times, of which the first is:',
    '      "a" waits 1s.',
    '      Fix: Fix it.',
    '      a.yaml:7  Job a',
    '      bb.yaml:7  Job bb',
    '',
    'To read more on a rule: gracekeeper rules grave',
    '2 errors, 2 warnings and 3 notes in 2 workloads. 2 findings ignored by an annotation or the policy.',
    '',
  ]);
});

t.test('a note that is repeated many times lists its first ten places', async (t) => {
  const jobs = Array.from({ length: 500 }, (_, index) => job(`j${index}`, [finding('note', 'shared', 'It waits.')]));
  t.match(textOf(jobs), /500 times[^]*j9.yaml:7 {2}Job j9\n {6}and 490 more, which --format json lists\n/);
});
