import { Registry } from 'prom-client';
import t from 'tap';
import { StopMetrics } from '#lib/commands/watch/metrics.js';
import { recordedStop, stoppedContainer } from '../support/recorded-stops.js';

const workload = { kind: 'Deployment', namespace: 'shop', name: 'web' };
const kill = recordedStop('web-a', [stoppedContainer('app', 31, 'killed')]);

async function samplesAfter(stops) {
  const registry = new Registry();
  const metrics = new StopMetrics(registry);
  for (const stop of stops) metrics.record({ workload, ...stop });
  const lines = (await registry.metrics()).split('\n').filter((line) => line.startsWith('gracekeeper_'));
  return lines.map((line) => line.slice('gracekeeper_'.length));
}
const counted = (samples) => samples.filter((line) => !/_bucket|^last_kill| 0$/.test(line));
const killedIn = (samples) => samples.flatMap((line) => /^last_kill.*namespace="(.*)"/.exec(line)?.[1] ?? []);

t.test('a stop is counted by its worst container, and each container and hook is timed', async (t) => {
  const hooks = [{ hook: 'preStop', seconds: 2.5, outcome: 'failed' }];
  const stop = recordedStop('web-a', [stoppedContainer('app', 15, 'failed', { hooks }), stoppedContainer('proxy', 3)]);
  t.strictSame(counted(await samplesAfter([{ stop }])), [
    'pod_stops_total{cause="deleted",outcome="failed",shortened="false"} 1',
    'pod_stop_grace_ratio_sum 0.5',
    'pod_stop_grace_ratio_count 1',
    'container_stop_duration_seconds_sum{outcome="failed"} 15',
    'container_stop_duration_seconds_count{outcome="failed"} 1',
    'container_stop_duration_seconds_sum{outcome="clean"} 3',
    'container_stop_duration_seconds_count{outcome="clean"} 1',
    'hook_duration_seconds_sum{hook="preStop",outcome="failed"} 2.5',
    'hook_duration_seconds_count{hook="preStop",outcome="failed"} 1',
  ]);
});

t.test('a time that is unknown is in no histogram', async (t) => {
  const stop = recordedStop('web-a', [stoppedContainer('app', null, 'unknown')]);
  t.strictSame(counted(await samplesAfter([{ stop }])), [
    'pod_stops_total{cause="deleted",outcome="unknown",shortened="false"} 1',
  ]);
});

t.test("only the kill of a workload's pod under its full grace is one to alert on", async (t) => {
  t.strictSame(killedIn(await samplesAfter([{ stop: kill }])), ['shop']);
  t.strictSame(killedIn(await samplesAfter([{ stop: { ...kill, shortened: true } }])), []);
  t.strictSame(killedIn(await samplesAfter([{ stop: kill, workload: { ...workload, kind: 'Pod' } }])), []);
});

t.test('no stop adds a series, except for the 200 namespaces with the latest kills', async (t) => {
  const namespaces = Array.from({ length: 1000 }, (_, index) => (index % 100 === 0 ? 'often' : `n${index}`));
  const samples = await samplesAfter(
    namespaces.map((namespace) => ({ stop: kill, workload: { ...workload, namespace } })),
  );
  t.strictSame(killedIn(samples).sort(), [...new Set(namespaces.slice(-201))].sort());
  t.equal(samples.length, (await samplesAfter([])).length + 200);
});
