// Two ways to run the webhook in a test: in this process, and as the real command over TLS.
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import https from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { createApp } from '#lib/commands/serve/app.js';
import { GracefulShutdown } from '#lib/commands/serve/graceful-shutdown.js';
import { Recorder } from '#lib/commands/serve/recorder.js';
import { parsePolicy } from '#lib/index.js';
import { createLogger } from '#lib/daemon/logger.js';
import { issue, LOOPBACK_NAMES } from '#lib/commands/serve/tls/issue.js';
import { BIN } from '../support/cli.js';
import { start } from '../support/processes.js';
import { waitFor } from '../support/wait.js';

/** Where the tests themselves run in a pod, `serve` must not find that cluster. */
export const OUTSIDE_A_POD = { ...process.env, KUBERNETES_SERVICE_HOST: '' };

export function appFor(t, { policy = {}, namespaceLabels, ...options } = {}) {
  const logs = [];
  const recorder = new Recorder(createLogger('debug', { write: (line) => logs.push(JSON.parse(line)) }));
  const app = createApp({
    policy: parsePolicy(policy),
    factsFor: async () => ({ namespaceLabels }),
    revisionsOf: async () => undefined,
    waitingFor: () => [],
    recorder,
    shutdown: new GracefulShutdown(),
    ...options,
  });
  t.teardown(() => app.close());
  const post = (url, payload, headers) => app.inject({ method: 'POST', url, payload, headers });
  const ask = async (url, review) => (await post(url, review)).json().response;
  return { app, post, ask, logs, metrics: () => recorder.registry.metrics() };
}

/** A script passes no `t`, and the folder then goes when it exits. */
export function temporaryFolder(t, prefix = 'gracekeeper-') {
  const folder = mkdtempSync(join(tmpdir(), prefix));
  const remove = () => rmSync(folder, { recursive: true, force: true });
  if (t) t.teardown(remove);
  else process.once('exit', remove);
  return folder;
}

/** Writes a new tls.crt, tls.key and ca.crt into the folder. */
export async function writeCertificate(folder, names = LOOPBACK_NAMES) {
  const pem = await issue({ names, lifetimeSeconds: 86400 });
  const files = { cert: join(folder, 'tls.crt'), key: join(folder, 'tls.key'), ca: join(folder, 'ca.crt') };
  for (const part of ['cert', 'key', 'ca']) writeFileSync(files[part], pem[part]);
  return { ...pem, files, flags: ['--tls-cert', files.cert, '--tls-key', files.key] };
}

/** Resolves with `{ status, headers, body, serial, reused }`. An object is sent as JSON, and JSON is parsed. */
export async function call({ port, path, body, ...options }) {
  const request = https.request({ host: '127.0.0.1', port, path, method: body ? 'POST' : 'GET', ...options });
  request.end(typeof body === 'object' ? JSON.stringify(body) : body);
  const [response] = await once(request, 'response');
  const { statusCode: status, headers, socket } = response;
  const serial = socket.getPeerCertificate()?.serialNumber;
  const answer = await text(response);
  const parsed = headers['content-type']?.includes('json') ? JSON.parse(answer) : answer;
  return { status, headers, body: parsed, serial, reused: request.reusedSocket };
}

/** Starts `gracekeeper serve` on free loopback ports, and resolves once it listens. */
export async function startServe(t, flags, { cwd } = {}) {
  const argv = [process.execPath, BIN, 'serve', '--port', '0', '--metrics-port', '0', ...flags];
  const child = start(argv, { cwd, env: OUTSIDE_A_POD });
  t?.teardown(() => child.stop());
  const logs = () => (child.output().match(/^\{.*\}$/gm) ?? []).map((line) => JSON.parse(line));
  const listening = () => logs().find(({ msg }) => msg === 'listening');
  await waitFor('serve to listen', () => child.exitCode !== null || listening(), { intervalMs: 50 });
  if (child.exitCode !== null) throw new Error(`serve exited: ${child.output()}`);

  const { port, metricsPort } = listening();
  // As the kubelet's probes do, this does not verify the certificate.
  const probe = (path) => call({ port, path, rejectUnauthorized: false, agent: false });
  return {
    child,
    port,
    logs,
    probe,
    ready: () => waitFor('serve to be ready', async () => (await probe('/readyz')).status === 200),
    async metric(series) {
      const lines = (await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`${series} `))?.slice(series.length));
    },
  };
}

/** Repeats `attempt` until `stop()`, which resolves with the number that were made and the errors of any that threw. */
export function keepTrying(t, attempt, { lanes = 2, pauseMs = 20 } = {}) {
  const tally = { attempts: 0, failures: [] };
  let stopped = false;
  const running = Array.from({ length: lanes }, async () => {
    while (!stopped) {
      tally.attempts++;
      await attempt().catch((error) => tally.failures.push(error.message));
      await new Promise((resolve) => setTimeout(resolve, pauseMs));
    }
  });
  const stop = () => ((stopped = true), Promise.all(running).then(() => tally));
  t.teardown(stop);
  return { stop, tally };
}
