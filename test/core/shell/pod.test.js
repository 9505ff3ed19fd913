import t from 'tap';
import { analysePod } from '#lib/core/container/pod.js';
import { evaluate, inject, parsePolicy, readWorkload } from '#lib/index.js';

function workloadOf(container, ...others) {
  const spec = { containers: [{ name: 'web', image: 'debian', ...container }, ...others] };
  return readWorkload({ apiVersion: 'v1', kind: 'Pod', spec }).workload;
}

const analysed = (container) => analysePod(workloadOf(container)).containers[0];

t.test('a shell handles the stop signal only if it traps that one', async (t) => {
  const rows = [
    ['TERM', undefined, 'unknown'],
    ['HUP', undefined, 'swallows'],
    // The image may have a STOPSIGNAL.
    ['QUIT', undefined, 'unknown'],
    ['QUIT', 'SIGTERM', 'swallows'],
    ['TERM', 'SIGQUIT', 'swallows'],
    ['15', 'SIGQUIT', 'swallows'],
    ['TERM quit', 'SIGQUIT', 'unknown'],
    ['3', 'SIGQUIT', 'unknown'],
    ['SIGUSR1', 'SIGUSR1', 'unknown'],
    ['10', 'SIGUSR1', 'unknown'],
    ['EXIT', 'SIGHUP', 'unknown'],
    ['$SIGNALS', 'SIGQUIT', 'unknown'],
    ['TERM', 'SIGKILL', 'unknown'],
  ];
  for (const [trapped, stopSignal, response] of rows) {
    const command = ['sh', '-c', `trap 'kill $!' ${trapped}; webd & wait`];
    const container = analysed({ command, lifecycle: { stopSignal } });
    t.strictSame(
      [container.stopSignal, container.onSigterm],
      [stopSignal ?? 'SIGTERM', response],
      `trap on ${trapped}, stopped with ${stopSignal}`,
    );
  }
});

t.test("a hook that Istio has rewritten is the user's own, and its port is not held against it", async (t) => {
  const context = { policy: parsePolicy({}) };
  const lifecycle = { postStart: { httpGet: { port: 15020, path: '/app-lifecycle/web/poststartz' } } };
  const proxy = { name: 'istio-proxy', image: 'proxyv2', ports: [{ containerPort: 15020 }] };
  for (const workload of [workloadOf({ lifecycle }), workloadOf({ lifecycle }, proxy)]) {
    t.strictSame(
      evaluate(workload, context).findings.map(({ rule }) => rule),
      ['poststart-unbounded'],
    );
    t.strictSame(
      inject(workload, context).plan.hooks.map(({ limit }) => limit.seconds),
      [300],
    );
  }
});
