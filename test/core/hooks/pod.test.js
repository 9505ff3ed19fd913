import t from 'tap';
import { analysePod } from '#lib/core/hooks/pod.js';
import { readWorkload } from '#lib/index.js';

function analysed(container) {
  const spec = { containers: [{ name: 'web', image: 'debian', ...container }] };
  return analysePod(readWorkload({ apiVersion: 'v1', kind: 'Pod', spec }).workload).containers[0];
}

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
