import { readFileSync } from 'node:fs';
import t from 'tap';
import { unwrap, wrap } from '#lib/core/workload/wrapped-hook.js';

// The wrapper's own tests parse the same file.
const contract = JSON.parse(readFileSync(new URL('../../../wrapper/testdata/arguments.json', import.meta.url), 'utf8'));

for (const { name, command, hook, container, timeoutSeconds, onTimeout, output, delaySeconds, handOver } of contract) {
  t.test(name, async (t) => {
    const { handler, wrapping } = unwrap({ type: 'exec', command });
    const limit = { seconds: timeoutSeconds ?? Infinity, onTimeout };
    t.strictSame(wrapping, { limit, output, injected: true, delaySeconds, handedOver: handOver });
    t.strictSame(
      wrap(
        { name: container, spec: { ports: [{ name: 'http', containerPort: 8080 }] } },
        { name: hook, handler },
        wrapping,
      ),
      command,
    );
  });
}
