import { stripVTControlCharacters } from 'node:util';
import t from 'tap';
import { renderStopsText, renderStopText } from '#lib/report/stops-text.js';
import { recordedStop, stoppedContainer } from '../support/recorded-stops.js';

const workload = { kind: 'Deployment', namespace: 'shop', name: 'web' };
const plain = { colour: false, columns: Infinity };
const linesOf = (stop, terminal = plain) => renderStopText(workload, stop, terminal).trimEnd().split('\n').slice(1);

t.test('each container is drawn against the grace that its pod had', async (t) => {
  const hooks = [{ hook: 'preStop', seconds: 5.04, outcome: 'succeeded' }];
  const containers = [
    stoppedContainer('app', 41, 'killed', { hooks, sigterm: 'unhandled' }),
    stoppedContainer('proxy', 10),
    stoppedContainer('log', 0, 'failed'),
  ];
  t.strictSame(linesOf(recordedStop('web-a', containers, { graceSeconds: 40, heldBy: 'app' })), [
    '  web-a  deleted 2026-03-01 09:30:00 UTC, grace 30s + 10s',
    '    app    ████████████████████████K    41s  killed',
    '           held the pod; preStop took 5s; PID 1 could not act on SIGTERM',
    '    proxy  ██████··················|    10s  clean',
    '    log    █·······················|     0s  failed',
    '           exit code 1',
  ]);
});

t.test('what is not known is not drawn', async (t) => {
  const forced = recordedStop('web-a', [stoppedContainer('app', null, 'unknown')], {
    graceSeconds: 0,
    shortened: true,
  });
  t.strictSame(linesOf(forced), [
    '  web-a  deleted 2026-03-01 09:30:00 UTC, with no grace',
    '    app  ?                              ?  unknown',
  ]);
  const evicted = recordedStop('web-a', [stoppedContainer('app', 2)], {
    cause: 'evicted',
    graceSeconds: null,
    shortened: true,
  });
  t.strictSame(linesOf(evicted), [
    '  web-a  evicted 2026-03-01 09:30:00 UTC, grace not known',
    '    app  ?                             2s  clean',
  ]);
});

t.test('the longest names fit 80 columns, and colour changes no character', async (t) => {
  const hooks = ['postStart', 'preStop'].map((hook) => ({ hook, seconds: 3599.5, outcome: 'interrupted' }));
  const container = stoppedContainer('c'.repeat(63), 86_400, 'out-of-memory', { hooks, sigterm: 'unhandled' });
  const recorded = [
    {
      workload: { ...workload, name: 'w'.repeat(57) },
      stops: Array(6).fill(recordedStop('p'.repeat(63), [container])),
    },
  ];
  const text = renderStopsText(recorded, true, plain);
  t.strictSame(
    text.split('\n').filter((line) => line.length > 80),
    [],
  );
  const coloured = renderStopsText(recorded, true, { ...plain, colour: true });
  t.not(coloured, text);
  t.equal(stripVTControlCharacters(coloured), text);
});

t.test('an overview counts every stop and draws the newest, and one workload is drawn whole', async (t) => {
  const stops = Array.from({ length: 7 }, (_, index) =>
    recordedStop(`web-${index}`, [stoppedContainer('app', 30, index === 0 ? 'killed' : 'clean')]),
  );
  const [overview, whole] = [true, false].map((isOverview) =>
    renderStopsText([{ workload, stops }], isOverview, plain),
  );
  t.equal(overview.split('\n')[0], 'Deployment shop/web  7 stops: 1 killed, 6 clean');
  t.strictSame(overview.match(/web-\d/g), ['web-2', 'web-3', 'web-4', 'web-5', 'web-6']);
  t.match(overview, 'For all stops of one workload');
  t.equal(whole.match(/web-\d/g).length, 7);
});
