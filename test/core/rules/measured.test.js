import t from 'tap';
import { oneLine } from '#lib/index.js';
import { clean, killed, ran, stopsOf } from '../../support/stop-history.js';
import { asKind, exec, findingsOf, pod, ruleTable, sh } from '../../support/workloads.js';

const deployment = (fields) => asKind('Deployment', pod(fields));
/** The last two columns of a row: a Deployment, and its stops, which were made by `then` if it has changed since. */
const after = (endings, fields, then = fields) => [deployment(fields), { stops: stopsOf(deployment(then), endings) }];
const times = (count, ending) => Array(count).fill(ending);

const drain = { preStop: exec('/drain') };
const shell = { container: { command: ['dash', '-c', 'prepare; webd'] } };
const withProxy = { spec: { initContainers: [{ name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' }] } };
const unknown = { seconds: null, exitCode: null, outcome: 'unknown' };
const [handled, unhandled] = [{ sigterm: 'handled' }, { sigterm: 'unhandled' }];
const hookRanOut = ran('preStop', 'timed-out', 30);

const causes = [
  ['no handler', /PID 1 does not act on SIGTERM.*will not help/, [killed(unhandled)], drain],
  ['no handler, whatever the hook did', /does not act on SIGTERM/, [killed({ ...unhandled, ...hookRanOut })], drain],
  ['an idle PID 1', /does not act on SIGTERM/, [killed()], { container: { command: ['sleep', 'infinity'] } }],
  ['a shell', /a shell keeps SIGTERM.*will not help/, [killed()], shell],
  ['a shell that may be dash', /its shell may keep/, [killed()], { container: { command: ['sh', '-c', 'a; webd'] } }],
  ['a hook that ran out its limit', /preStop took up the time/, [killed({ ...handled, ...hookRanOut })], drain],
  ['a hook that visibly takes it all', /preStop took up the time/, [killed()], { preStop: sh('sleep 29') }],
  ['a hook with a short limit', /catches SIGTERM/, [killed({ ...handled, ...ran('preStop', 'timed-out', 5) })], drain],
  [
    'a hook that waits for the app',
    /ignores SIGTERM or needs more time/,
    [killed(hookRanOut)],
    { preStop: sh('kill 1; sleep 99') },
  ],
  ['the record over the manifest', /catches SIGTERM/, [killed(handled)], shell],
  ['some stops in time', /2 of its last 3 stops: it sometimes needs more time/, [killed(), clean(4), killed()]],
  ['in time only before and after the kills', /Follow its log/, [clean(1), killed(), clean(1)]],
];

ruleTable(t, 'killed-at-end-of-grace', [
  ...causes.map(([name, text, ...input]) => [name, ['warning', text], ...after(...input)]),
  ['every time', ['warning', /^"web" was killed after 30s in 5 of its last 5 stops/], ...after(times(5, killed()))],
  ['beside stops that nobody saw', ['warning', /in its last stop:/], ...after([killed(), ...times(3, unknown)])],
  ['two clean stops ago', 'warning', ...after([killed(), ...times(2, clean(1))])],
  ['three clean stops ago', null, ...after([killed(), ...times(3, clean(1))])],
  ['under another image', 'warning', ...after([killed()], { container: { image: 'web:2' } }, {})],
  ['under another grace period', null, ...after([killed()], { grace: 60 }, {})],
  ['under another hook', null, ...after([killed()], drain, {})],
  ['under another command', null, ...after([killed()], {}, shell)],
  ['under a shortened grace period', null, ...after([killed({ stop: { shortened: true } })])],
  ['as its author asked', null, ...after([killed()], { grace: 0 })],
  ['out of memory', null, ...after([killed({ outcome: 'out-of-memory' })])],
  ['a native sidecar along with the app', ['warning', /^"web"/], ...after([killed()], withProxy)],
  ['a native sidecar alone', ['warning', /^"proxy"/], ...after([[killed(), clean(1)]], withProxy)],
  ['with no record', null, deployment()],
]);

const delayed = { labels: { 'gracekeeper.dev/inject': 'enabled', 'gracekeeper.dev/drain-delay': '10s' } };
const [slow, slowStops] = after([clean(28)]);

ruleTable(t, 'stop-near-grace', [
  ['four fifths', null, ...after([clean(24)])],
  ['a node that was away', null, ...after([clean(600)])],
  [
    'more',
    ['note', /took 25s .* grace is 30s. Set terminationGracePeriodSeconds to 42 /],
    ...after([clean(25), clean(3)]),
  ],
  ['a long grace period', ['note', /to 373 /], ...after([clean(290)], { grace: 300 })],
  ['only with the drain delay', null, ...after([clean(32, { stop: { graceSeconds: 40 } })], delayed)],
  ['before the drain delay came', ['note', /took 28s/], ...after([clean(28)], delayed)],
  ['a hook that ran out its limit', ['note', /may never have ended/], ...after([clean(31, hookRanOut)], drain)],
  ['a hook that the kubelet cut off', ['note', /may never have ended/], ...after([clean(30)], drain)],
  [
    'more than the policy allows',
    ['note', /Shorten the stop/],
    slow,
    { ...slowStops, policy: { maxGracePeriodSeconds: 30 } },
  ],
  ['while pods are killed', null, ...after([clean(28), killed()])],
  ['only the kills of long ago', null, ...after([killed(), ...times(3, clean(1))])],
  ['within the error of measurement', null, ...after([clean(2)], { grace: 2 })],
]);

const measured = (...input) => findingsOf(...after(...input)).filter(({ restsOn }) => restsOn === 'stops');

t.test('each cause and its advice fit whole in one warning', async (t) => {
  for (const [name, , endings, fields = {}] of causes) {
    const named = { ...fields, container: { ...fields.container, name: 'payments-worker' } };
    const [finding] = measured(
      [
        ...times(
          19,
          endings.find(({ outcome }) => outcome === 'killed'),
        ),
        ...endings,
      ].slice(-20),
      named,
    );
    t.equal(oneLine(finding), `${finding.rule}: ${finding.message} ${finding.fix}`, name);
  }
});

t.test('a finding stays the same while further stops tell nothing new', async (t) => {
  t.strictSame(measured([clean(28), clean(3), clean(26)]), measured([clean(28)]));
  t.strictSame(measured(times(20, killed({ seconds: 32, stop: { pod: 'other' } }))), measured(times(20, killed())));
});
