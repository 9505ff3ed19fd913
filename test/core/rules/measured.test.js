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

const REHEARSE = /stops?\. To find the cause, run: gracekeeper rehearse deployment\/shop -n shop$/;
const crashed = (exitCode = 1) => clean(1, { exitCode, outcome: 'failed' });

const causes = [
  ['no handler', /PID 1 does not act on SIGTERM.*will not help/, [killed(unhandled)], drain],
  ['no handler, whatever the hook did', /does not act on SIGTERM/, [killed({ ...unhandled, ...hookRanOut })], drain],
  ['an idle PID 1', /does not act on SIGTERM/, [killed()], { container: { command: ['sleep', 'infinity'] } }],
  ['a shell', /a shell keeps SIGTERM.*Put exec/, [killed()], shell],
  [
    'a shell that may be dash',
    /a shell may keep.* run: gracekeeper rehearse/,
    [killed()],
    { container: { command: ['sh', '-c', 'a; webd'] } },
  ],
  ['a hook that ran out its limit', /preStop took up the time/, [killed({ ...handled, ...hookRanOut })], drain],
  ['a hook that visibly takes it all', /preStop took up the time/, [killed()], { preStop: sh('sleep 29') }],
  ['a hook with a short limit', REHEARSE, [killed({ ...handled, ...ran('preStop', 'timed-out', 5) })], drain],
  ['a hook that waits for the app', REHEARSE, [killed(hookRanOut)], { preStop: sh('kill 1; sleep 99') }],
  ['a signal mask, which proves nothing', REHEARSE, [killed(handled)]],
  [
    'a bare Node',
    /node is PID 1, and most likely has no handler/,
    [killed(handled)],
    { container: { command: ['node', 'a.js'] } },
  ],
  ['some stops in time', /2 of its last 3 stops: it sometimes needs more time/, [killed(), clean(4), killed()]],
  ['in time only before and after the kills', REHEARSE, [clean(1), killed(), clean(1)]],
];

ruleTable(t, 'killed-at-end-of-grace', [
  ...causes.map(([name, text, ...input]) => [name, ['warning', text], ...after(...input)]),
  ['every time', ['warning', /^"web" was killed after 30s in 5 of its last 5 stops/], ...after(times(5, killed()))],
  ['beside stops that nobody saw', ['warning', /in its last stop\./], ...after([killed(), ...times(3, unknown)])],
  ['two clean stops ago', 'warning', ...after([killed(), ...times(2, clean(1))])],
  ['three clean stops ago', null, ...after([killed(), ...times(3, clean(1))])],
  ['under another image', 'warning', ...after([killed()], { container: { image: 'web:2' } }, {})],
  ['before grace was raised', null, ...after([killed()], { grace: 60 }, {})],
  ['that have turned into crashes', 'warning', ...after([killed(), ...times(5, crashed())])],
  ['before a sleep was added', 'warning', ...after([killed()], { preStop: sh('sleep 5') }, {})],
  [
    'before a sleep was added, with grace for it',
    'warning',
    ...after([killed()], { preStop: sh('sleep 5'), grace: 35 }, {}),
  ],
  [
    'the same, as 0.2 recorded it',
    'warning',
    ...after([killed({ commandDigest: undefined })], { preStop: sh('sleep 5') }, {}),
  ],
  ['under a longer grace period', 'warning', ...after([killed()], { grace: 20 }, {})],
  ['before grace was raised for an app with no handler', 'warning', ...after([killed(unhandled)], { grace: 60 }, {})],
  ['before a hook that signals the app', null, ...after([killed()], { preStop: sh('nginx -s quit; sleep 9') }, {})],
  [
    'before its sleep was shortened',
    null,
    ...after([killed({ signalAfter: 25 })], { preStop: sh('sleep 5') }, { preStop: sh('sleep 25') }),
  ],
  ['before a hook that ran out was changed', null, ...after([killed(hookRanOut)], { preStop: exec('/flush') }, drain)],
  ['under another command', null, ...after([killed()], {}, shell)],
  ['under a shortened grace period', null, ...after([killed({ stop: { shortened: true } })])],
  ['as its author asked', null, ...after([killed()], { grace: 0 })],
  ['out of memory', null, ...after([killed({ outcome: 'out-of-memory' })])],
  ['a native sidecar along with the app', ['warning', /^"web"/], ...after([killed()], withProxy)],
  ['a native sidecar alone', ['warning', /^"proxy"/], ...after([[killed(), clean(1)]], withProxy)],
  ['with no record', null, deployment()],
]);

const hookFailed = clean(1, { preStopFailed: true });

ruleTable(t, 'fails-at-every-stop', [
  [
    'a crash',
    ['warning', /every recent stop: it exits with code 1\. .* gracekeeper rehearse/],
    ...after(times(2, crashed())),
  ],
  ['an inherited stop signal', ['warning', /code 131, as on SIGQUIT/], ...after([killed(), ...times(3, crashed(131))])],
  ['a preStop', ['warning', /its preStop hook fails/], ...after(times(2, hookFailed), drain)],
  ['a preStop, as 0.2 recorded it', 'warning', ...after(times(2, clean(1, ran('preStop', 'failed', 1))), drain)],
  ['once', null, ...after([crashed()])],
  ['now and then', null, ...after([crashed(), clean(1), crashed()])],
  ['before the hook was changed', null, ...after(times(3, hookFailed), { preStop: exec('/flush') }, drain)],
  ['a hook that the kill cut off', null, ...after(times(3, killed({ preStopFailed: true })), drain)],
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
