import t from 'tap';
import { failureIn, podEventSchema, podStateSchema, publishedFailure, summarise } from '#lib/core/index.js';
import { clean, killed, ran, stopsOf } from '../../../support/stop-history.js';
import {
  DAY,
  NOW,
  ago,
  analysisOf,
  app,
  event,
  exited,
  container,
  exec,
  injected,
  lifecycle,
  ofRule,
  pod,
  running,
  runningFor,
} from './pods.js';

const stopping = [container('app', { lifecycle: { preStop: exec('/drain') }, status: runningFor(900) })];

/** As 0.1.0 published it for the hook `/drain`. */
const published = { container: 'app', hook: 'preStop', hookDigest: '82542b', lastFailed: '2027-01-15' };

t.test('hook-failed lasts while the hook is the same, for 30 days', async (t) => {
  const daysOf = (results, now = NOW) => {
    const hookFailures = results.map((fields) => publishedFailure({ ...published, ...fields }));
    const found = ofRule('hook-failed', [pod({ containers: stopping })], { now, owner: { hookFailures } });
    return found.map(({ properties }) => properties.lastFailed);
  };
  t.strictSame(daysOf([{}], NOW + 30 * DAY), ['2027-01-15']);
  t.strictSame(daysOf([{}], NOW + 31 * DAY), []);
  t.strictSame(daysOf([{ hookDigest: 'other' }]), []);
  t.strictSame(daysOf([{}, { lastFailed: '2027-01-12' }]), ['2027-01-15']);
  t.strictSame(daysOf([{ container: 'istio-proxy', hookDigest: 'none' }]), ['2027-01-15'], 'another webhook added it');
  t.strictSame(daysOf([{ container: 'gracekeeper', hook: 'postStart', hookDigest: 'none' }]), [], 'it is our own');
});

t.test('hook-failed goes by the record where there is one', async (t) => {
  const [opaque, signals] = ['/drain', 'sleep 5; kill 1; sleep 60'];
  const APP_FIRST = 'warning exited while its preStop hook still ran';
  const doubled = { hook: 'postStart', outcome: 'succeeded', seconds: 310, kills: 1 };
  const preStop = (outcome, seconds = 6) => ran('preStop', outcome, seconds);
  for (const [name, script, endings, hasEvent, expected] of [
    ['an error', opaque, [clean(1, preStop('failed')), clean(1, preStop('succeeded'))], false, 'warning failed'],
    [
      'fixed in the image',
      opaque,
      [clean(1, preStop('failed')), ...Array(3).fill(clean(1, preStop('succeeded')))],
      false,
    ],
    ['at its timeout', opaque, [clean(31, preStop('timed-out'))], true, 'warning timed out'],
    ['ended with its container', opaque, [clean(6, preStop('interrupted'))], true, APP_FIRST],
    ['ended by the kubelet', opaque, [clean(31, preStop('interrupted', 30))], true, 'warning was cut off'],
    ['waiting for PID 1', '/drain; while kill -0 1; do sleep 1; done', [clean(6, preStop('interrupted'))], true],
    ['the same, with no record', 'touch /stop; while [ -d /proc/1 ]; do sleep 1; done', [], true],
    ['not wrapped, long after its event', opaque, [clean(1, { preStopFailed: true })], false, 'warning failed'],
    ['a postStart that needed a doubled timeout', opaque, [clean(1, { hooks: [doubled] })], false, 'warning timed out'],
    ['ended by the exit that it asked for', signals, [clean(6, preStop('interrupted'))], true],
    ['ended before it could ask', signals, [clean(2, preStop('interrupted', 2))], true, APP_FIRST],
    ['waiting for an app that was killed', signals, [killed(preStop('interrupted'))], true, 'warning was cut off'],
    ['the same, not wrapped', signals, [killed()], true, 'warning was cut off'],
    ['not wrapped, in a clean stop', signals, [clean(6)], true],
    ['the same, with a program that may fail', '/stop.sh; sleep 15', [clean(6)], true, 'note failed'],
    ['with no record, and no time to signal', 'sleep 45; kill 1', [], true, 'warning failed'],
    ['a postStart that failed', opaque, [clean(1, ran('postStart', 'failed', 2))], false, 'warning failed'],
    ['a postStart that a delete ended', opaque, [clean(1, ran('postStart', 'interrupted', 2))], false],
    ['a postStart that was released', opaque, [clean(1, ran('postStart', 'released', 2))], false],
  ]) {
    const object = pod({
      containers: [{ ...running, lifecycle: { ...lifecycle, preStop: exec('sh', '-c', script) } }],
    });
    const [{ preStop: digest }] = summarise(analysisOf(object)).digests;
    const hookFailures = hasEvent ? [{ container: 'app', hook: 'preStop', digest, lastAt: NOW }] : [];
    const found = ofRule('hook-failed', [object], { owner: { hookFailures, stops: stopsOf(object, endings, NOW) } });
    const verdicts = found.map(({ severity, message }) => `${severity} ${/" (.*), last on/.exec(message)[1]}`);
    t.strictSame(verdicts, expected ? [expected] : [], name);
  }
});

t.test('the owner hears that a default timeout doubles, also from a published report', async (t) => {
  const object = injected(pod());
  const [{ postStart: hookDigest }] = summarise(analysisOf(object)).digests;
  const failure = publishedFailure({ ...published, hook: 'postStart', hookDigest, how: 'timed-out' });
  const [{ message, properties }] = ofRule('hook-failed', [object], { owner: { hookFailures: [failure] } });
  t.match(message, /timed out, .* Each time, its next start gets twice as long, up to 2400s\.$/);
  t.strictSame(publishedFailure(properties), failure);
});

t.test('an event blames neither a postStart that a stop ended, nor one under which the app crashed', async (t) => {
  const failureOf = (fields) => {
    const failed = podEventSchema.parse(event('FailedPostStartHook', 100));
    const found = failureIn(failed, fields && podStateSchema.parse(pod(fields)));
    return found && (found.how ?? 'failed');
  };
  const deleted = (seconds) => ({ metadata: { deletionTimestamp: ago(seconds), deletionGracePeriodSeconds: 0 } });
  const ended = (...run) => ({ containers: [app({ status: exited(...run) })] });
  const pods = [{}, deleted(50), deleted(100), undefined, ended(110, 100, 3), ended(110, 100, 143), ended(110, 95, 3)];
  t.strictSame(pods.map(failureOf), ['failed', 'failed', undefined, undefined, 'app-exited', 'failed', 'failed']);
});

t.test('hook digests are those that 0.1.0 published, with the hook wrapped or not', async (t) => {
  const request = { path: '/', port: 80, scheme: 'HTTP', httpHeaders: [{ name: 'a', value: 'b' }] };
  const handlers = [exec('/drain'), { httpGet: request }, { sleep: { seconds: 5 } }, { tcpSocket: {} }];
  const object = pod({
    containers: handlers.map((postStart, at) => container(`c${at}`, { lifecycle: { postStart } })),
  });
  for (const form of [object, injected(object)]) {
    const { digests } = summarise(analysisOf(form));
    t.strictSame(
      digests.map(({ postStart }) => postStart),
      ['82542b', 'dc2854', 'ef2d12', '02d9bc'],
    );
  }
});
