import t from 'tap';
import { findingsOf, pod } from '../../support/workloads.js';

function about(rule, container, spec = {}) {
  const object = pod({});
  Object.assign(object.spec.containers[0], container);
  Object.assign(object.spec, { ...spec, containers: [...object.spec.containers, ...(spec.containers ?? [])] });
  return findingsOf(object).filter((finding) => finding.rule === rule);
}
const worker = ['celery', '-A', 'shop', 'worker'];
const other = { containers: [{ name: 'app', image: 'app:1' }] };

t.test('a launcher that loses SIGTERM is a warning', async (t) => {
  for (const [container, spec] of [
    [{ command: ['npm', 'run', 'serve'], image: 'node:20-bookworm' }],
    [{ command: ['/usr/local/bin/pnpm'], args: ['start'] }],
    [{ args: ['npm', 'start'] }],
    [{ command: ['sh', '-c', 'migrate && exec npm start'] }],
    [{ command: ['yarn', 'serve'], image: 'node:20-alpine' }],
    [{ command: ['dumb-init', '--'], args: worker }],
    [{ command: ['tini', '-g', '--', ...worker] }],
    [{ command: ['sleep', 'infinity'] }, other],
  ]) {
    t.equal(about('sigterm-lost', container, spec).length, 1, JSON.stringify(container));
  }
});

t.test('its harmless neighbours are not', async (t) => {
  for (const [container, spec] of [
    [{ command: ['npm', 'start'], image: 'node:20-alpine' }],
    [{ command: ['npm', 'run', 'migrate'] }, { restartPolicy: 'Never' }],
    [{ command: ['sh', '-c', 'npm run build && exec node server.js'] }],
    [{ command: ['dumb-init', '--', 'node', 'server.js'] }],
    [{ command: ['dumb-init', '--single-child', ...worker] }],
    [{ command: ['dumb-init', ...worker], env: [{ name: 'DUMB_INIT_SETSID', value: '0' }] }],
    [{ command: ['dumb-init', ...worker, '--pool=threads'] }],
    [{ command: ['tini', '--', ...worker] }],
    [{ command: ['sleep', 'infinity'] }],
    [{ command: ['sh', '-c', 'trap exit TERM; sleep infinity & wait'] }, other],
  ]) {
    t.strictSame(about('sigterm-lost', container, spec), [], JSON.stringify(container));
  }
});

t.test('exec is advised only where it would work', async (t) => {
  const adviceFor = (script) => about('shell-swallows-sigterm', { command: ['dash', '-c', script] })[0].fix;
  t.match(adviceFor('prepare; webd'), /^Put exec before/);
  t.match(adviceFor('webd | tee /log/webd'), /^Drop the pipe/);
  t.match(adviceFor('webd & exporter'), /^Trap TERM/);
  t.match(adviceFor('webd & wait'), /^Trap TERM/);
});

t.test('a shell in args counts as the command', async (t) => {
  t.match(about('shell-swallows-sigterm', { args: ['dash', '-c', 'prepare; webd'] }), [{ since: '0.2' }]);
  t.strictSame(about('shell-swallows-sigterm', { args: ['-c', 'prepare; webd'] }), []);
});
