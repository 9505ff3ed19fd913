// What an image may decide, and how much of it is read.
import t from 'tap';
import { analyse, explain, followImages, review } from '#lib/core/index.js';
import { ALPINE, DEBIAN, imageOf, withImage } from '../../support/image-facts.js';
import { contextOf, exec, findingsOf, pod, read, sh } from '../../support/workloads.js';
import { entrypoint, FPM, hooked, onNode, script, shellForm, STOP, stopped, stopScript } from './pods-with-images.js';

t.test('each of these faults gives one finding, which depends on the image and quotes none of it', async (t) => {
  const secret = { env: { TOKEN: 'hunter2' } };
  for (const [rule, input] of [
    ['shell-swallows-sigterm', entrypoint(['yarn start --password hunter2 $TOKEN'], { config: secret })],
    ['stop-signal-mismatch', entrypoint(['trap hunter2 TERM', 'webd & wait'], { config: { stopSignal: 'hunter2 a' } })],
    ['hook-program-missing', stopScript(['until $TOKEN; do sleep 1; done'], {}, secret)],
  ]) {
    const findings = findingsOf(...input);
    t.strictSame(
      findings.map((each) => [each.rule, each.restsOn]),
      [[rule, 'images']],
    );
    t.notMatch(JSON.stringify(findings), /hunter2/i);
  }
});

t.test('an image neither causes a denial nor lifts one, and does not change injection', async (t) => {
  const denials = ([object, facts]) =>
    review(
      { operation: 'CREATE', workload: read(object), user: {} },
      contextOf({ policy: { mode: 'strict' }, ...facts }),
    ).denials.map(({ rule }) => rule);
  t.strictSame(denials(stopScript(['sleep 90'])), []);
  t.strictSame(denials(hooked(sh('sleep 90'), {})), ['prestop-over-grace']);
  const workload = read(pod({ postStart: exec('/wait.sh') }));
  const edits = (facts) => analyse(workload, contextOf(facts)).edits;
  t.strictSame(edits(withImage({ ...DEBIAN, '/wait.sh': script('true') })), edits());
});

t.test('an image is looked into only as far as the question needs', async (t) => {
  const lookups = (files, config) => {
    const image = imageOf({ ...DEBIAN, ...files }, config);
    const paths = new Set();
    const entryAt = (path) => paths.add(path) && image.entryAt(path);
    followImages(read(pod()), { images: new Map([['web:1', { ...image, entryAt }]]) });
    return [...paths];
  };
  t.strictSame(lookups({ '/run.sh': script('migrate', 'exec node a.js') }, { cmd: ['/run.sh'] }), ['/run.sh']);
  t.strictSame(lookups({}, { cmd: ['python', 'a.py'] }), []);
  t.strictSame(lookups({}, { cmd: ['npm', 'start'] }), [
    '/package.json',
    '/bin',
    '/usr',
    '/usr/bin',
    '/usr/bin/sh',
    '/usr/bin/dash',
  ]);
});

t.test('a layer that has not been read decides nothing', async (t) => {
  const { config } = imageOf({}, { cmd: ['/run.sh'] });
  const images = new Map([['web:1', { config, entryAt: () => 'unread' }]]);
  t.strictSame(findingsOf(pod({ preStop: STOP }), { images }), []);
});

t.test('explain says what PID 1 is, and which signal it gets', async (t) => {
  const shown = ([object, facts]) => {
    const [{ pid1, program, signal, signalFrom, obstacle }] = explain(read(object), contextOf(facts)).processes;
    return [pid1, program, signal, signalFrom, obstacle];
  };
  t.strictSame(shown(stopped(FPM)), ['php-fpm', 'php-fpm', 'SIGQUIT', 'image', undefined]);
  t.strictSame(shown(onNode(DEBIAN, ['--inspect', 'a.js'])), ['node', 'node', 'SIGTERM', 'default', undefined]);
  const appending = entrypoint(['set -Eeo pipefail', 'if debug; then set -- "$@" -v; fi', 'exec "$@"']);
  t.strictSame(shown(appending), ['webd', 'webd', 'SIGTERM', 'default', undefined]);
  t.strictSame(shown(shellForm(ALPINE, 'webd')), ['webd', 'webd', 'SIGTERM', 'default', undefined]);
  t.strictSame(shown(shellForm(DEBIAN, 'webd')), [
    'sh',
    'webd',
    'SIGTERM',
    'default',
    'a shell keeps SIGTERM from the app',
  ]);
  t.strictSame(shown([pod({ container: { command: ['tini', '--', 'webd'] } })]), [
    'tini',
    'webd',
    'SIGTERM',
    'assumed',
    undefined,
  ]);
  t.strictSame(shown([pod({ container: { args: ['webd'] } })]), [
    undefined,
    undefined,
    'SIGTERM',
    'assumed',
    undefined,
  ]);
});
