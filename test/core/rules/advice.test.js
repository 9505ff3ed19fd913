// Advice on a lost signal must not end the finding and leave the app as badly off, or worse.
import t from 'tap';
import { noDrainDelay } from '#lib/core/rules/static/no-drain-delay.js';
import { DEBIAN, withImage } from '../../support/image-facts.js';
import { asKind, exec, findingsOf, pod, ruleTable } from '../../support/workloads.js';

const running = (...cmd) => withImage(DEBIAN, { cmd });
const inShell = (text) => running('/bin/sh', '-c', text);
const served = { ...inShell('webd'), ...noDrainDelay.examples.given.facts };
const yarnBehindScript = withImage(
  { ...DEBIAN, '/run.sh': '#!/bin/sh\nAPP="$@"\n. /secrets/env\n$APP\n' },
  { entrypoint: ['/run.sh'], cmd: ['yarn', 'start'] },
);
const deployment = (fields) => asKind('Deployment', pod(fields));

ruleTable(t, 'shell-swallows-sigterm', [
  ['node needs a handler', ['warning', /of CMD\. As PID 1, node ignores SIGTERM/], pod(), inShell('node web.js')],
  ['but not under an init', ['warning', /of CMD\.$/], pod(), running('tini', '--', 'sh', '-c', 'node web.js')],
  ['exec is not enough for yarn', ['warning', /Replace yarn with/], pod(), yarnBehindScript],
  ['a server needs a delay', ['warning', /of CMD\. Add a preStop sleep too/], deployment(), served],
  ['unless it has one', ['warning', /of CMD\.$/], deployment({ preStop: exec('sleep', '5') }), served],
]);

ruleTable(t, 'sigterm-lost', [
  ['node needs a handler', ['warning', /its file\. As PID 1, node ignores SIGTERM/], pod(), running('yarn', 'start')],
]);

const quits = { ...served, ...withImage(DEBIAN, { cmd: ['nginx'], stopSignal: 'SIGQUIT' }) };
ruleTable(t, 'no-drain-delay', [["the image's signal", ['warning', /^"web" gets SIGQUIT while/], deployment(), quits]]);

const FIRST = /Resolve shell-swallows-sigterm first, since a shell keeps SIGTERM from the app\. Set termination/;
const sleeper = pod({ preStop: exec('sleep', '60') });
const drainer = pod({ container: { env: [{ name: 'SHUTDOWN_TIMEOUT', value: '90s' }] } });

ruleTable(t, 'prestop-over-grace', [
  ['more grace comes second', ['error', FIRST], sleeper, inShell('webd')],
  ['or is all that it takes', ['error', /after SIGTERM\. Set termination/], sleeper, running('webd')],
]);

ruleTable(t, 'drain-over-grace', [['more grace comes second', ['warning', FIRST], drainer, inShell('webd')]]);

t.test('a shell that holds up the pod gives one finding', async (t) => {
  const object = pod();
  object.spec.containers.push({ name: 'proxy', image: 'proxy:1' });
  t.strictSame(
    findingsOf(object, inShell('webd')).map(({ rule }) => rule),
    ['shell-swallows-sigterm'],
  );
});
