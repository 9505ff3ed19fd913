import { execFileSync } from 'node:child_process';
import { Counter, Registry } from 'prom-client';
import t from 'tap';
import { traceOf } from '#lib/daemon/error-trace.js';
import { serveMetrics } from '#lib/daemon/metrics.js';

t.test('buffered lines are written when the process exits, and quieter levels are left out', async (t) => {
  const script = `import { createLogger } from '#lib/daemon/logger.js';
    const log = createLogger('info'); log.debug('hidden'); log.info({ pod: 'a\\nb' }, 'shown'); process.exit();`;
  const output = execFileSync(process.execPath, ['--input-type=module', '-e', script], { encoding: 'utf8' });
  t.match(JSON.parse(output), { level: 'info', time: /^\d{4}-.*Z$/, pod: 'a\nb', msg: 'shown' });
});

t.test("an error's trace names its class and place, never its message", async (t) => {
  for (const message of ['hunter2', 'first\n    at hunter2 (file.js:1:1)', 'Error', '']) {
    const trace = traceOf(new RangeError(message));
    t.notMatch(JSON.stringify(trace), 'hunter2');
    t.equal(trace.type, 'RangeError');
    t.match(trace.frames[0], /^at .*telemetry\.test\.js/);
  }
  t.strictSame(traceOf('hunter2'), { type: 'string', frames: [] });
});

t.test('the metrics port serves /metrics and nothing else', async (t) => {
  const registry = new Registry();
  new Counter({ name: 'things_total', help: 'Things.', registers: [registry] }).inc(3);
  const { port, run } = await serveMetrics(registry, { host: '127.0.0.1', port: 0 });
  t.teardown(() => run(AbortSignal.abort()));

  const text = await (await fetch(`http://127.0.0.1:${port}/metrics?x=1`)).text();
  t.match(text, /^things_total 3$/m);
  t.match(text, /^process_resident_memory_bytes \d+$/m);
  t.equal((await fetch(`http://127.0.0.1:${port}/`)).status, 404);
  await t.rejects(serveMetrics(registry, { host: '127.0.0.1', port }), /cannot use --metrics-port \d+: .*EADDRINUSE/);
});
