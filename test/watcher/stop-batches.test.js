import t from 'tap';
import { StopBatches } from '#lib/commands/watch/stop-batches.js';

const stopIn = (namespace, workload, pod, outcome = 'clean') => ({
  workload: { namespace, uid: `workload-${workload}` },
  stop: {
    uid: `pod-${pod}`,
    began: new Date(pod * 1000).toISOString(),
    containers: [{ seconds: 1, outcome, hooks: [] }],
  },
});

function batchesThatNote() {
  const [written, dropped] = [[], []];
  const write = async ({ workload, stops }) => void written.push(...stops.map(({ uid }) => [workload.namespace, uid]));
  const onError = (_, { namespace }) => dropped.push(namespace);
  return { batches: new StopBatches({ workers: 4, write, onError }), written, dropped };
}

t.test('one namespace cannot take all the room', async (t) => {
  const { batches, written, dropped } = batchesThatNote();
  for (let pod = 0; pod < 10_002; pod++) batches.add(stopIn('noisy', Math.floor(pod / 20), pod));
  batches.add(stopIn('quiet', 0, 0));
  await batches.flush();
  const countIn = (place) => written.filter(([namespace]) => namespace === place).length;
  t.strictSame([countIn('noisy'), countIn('quiet'), dropped], [10_000, 1, ['noisy', 'noisy']]);
});

t.test('a kill is written, however many clean stops follow it first', async (t) => {
  const { batches, written } = batchesThatNote();
  for (let pod = 0; pod < 100; pod++) batches.add(stopIn('shop', 0, pod, pod === 0 ? 'killed' : 'clean'));
  await batches.flush();
  t.strictSame([written.length, written[0][1], written.at(-1)[1]], [20, 'pod-0', 'pod-99']);
});
