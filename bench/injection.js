// node bench/injection.js [--no-cluster]    what injection costs a hook and a pod, and how well the wrapper keeps time.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import jsonPatch from 'fast-json-patch';
import { inject, parsePolicy, readWorkload } from '#lib/index.js';
import { startCluster } from '../test/support/cluster.js';
import { createPod, hookedPod, isReady, shell } from '../test/support/hooked-pod.js';
import { run, start } from '../test/support/processes.js';
import { waitFor } from '../test/support/wait.js';
import { importWrapperImage } from '../test/support/webhook.js';

const HOOK_ROUNDS = 300;
const POD_ROUNDS = 8;
const inProject = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const binary = inProject('dist/gracekeeper-hook');
const volume = mkdtempSync(join(tmpdir(), 'gracekeeper-bench-'));
process.on('exit', () => rmSync(volume, { recursive: true, force: true }));

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];
const median = (values) => quantile(values, 0.5);

function row(what, value, unit, { under, note = '' } = {}) {
  const verdict = under === undefined ? '' : `under ${under}: ${value < under ? 'met' : 'MISSED'}`;
  console.log(`${what.padEnd(50)} ${value.toFixed(1).padStart(7)} ${unit.padEnd(4)} ${verdict.padEnd(19)} ${note}`);
}

function wrapped(flags, ...command) {
  return [binary, 'run', '--dir', volume, '--hook', 'postStart', ...flags.split(' '), '--', ...command];
}

function milliseconds([program, ...args], expectedCode = 0) {
  const began = performance.now();
  const { status, stderr } = spawnSync(program, args, { maxBuffer: Infinity });
  const elapsed = performance.now() - began;
  assert.equal(status, expectedCode, String(stderr.subarray(-500)));
  return elapsed;
}

function timeAddedToAHook(what) {
  const rounds = Array.from({ length: HOOK_ROUNDS }, () => ({
    bare: milliseconds(['true']),
    limited: milliseconds(wrapped('--timeout 60', 'true')),
  }));
  const added = rounds.map(({ bare, limited }) => limited - bare);
  const note = `p95 ${quantile(added, 0.95).toFixed(1)}; a bare hook takes ${median(rounds.map(({ bare }) => bare)).toFixed(1)}`;
  row(`added to a hook, ${what}`, median(added), 'ms', { under: 15, note });
}

function lateness(what, flags, script, { code = 124, killWait = 0 } = {}) {
  const runs = Array.from({ length: 5 }, () =>
    milliseconds(wrapped(`--timeout 500ms ${flags}`, 'sh', '-c', script), code),
  );
  row(`worst exit after the limit, ${what}`, Math.max(...runs) - 500, 'ms', { under: 500 + killWait });
}

const mebibytes = (status, field) =>
  [...status.matchAll(new RegExp(`^${field}:\\s*(\\d+)`, 'gm'))].reduce((sum, [, kib]) => sum + kib / 1024, 0);

/** The hook prints for 3 s and then reads the status of its supervisor and front. Shared pages count twice. */
async function memory(output) {
  const script = `timeout 3 yes 'a line of output' >&2
    read -r _ _ _ front _ </proc/$PPID/stat; cat /proc/$PPID/status /proc/$front/status`;
  const { stdout } = await run(wrapped(`--timeout 60 --output ${output}`, 'sh', '-c', script));
  assert.equal(stdout.match(/^Name:\tgracekeeper/gm).length, 2);
  const note = `${mebibytes(stdout, 'VmRSS').toFixed(1)} at the end, of which ${mebibytes(stdout, 'RssAnon').toFixed(1)} private`;
  row(`peak of front + supervisor, flood, output ${output}`, mebibytes(stdout, 'VmHWM'), 'MiB', { under: 12, note });
}

/** The /proc status of each process that runs our binary, other than the sidecar. */
async function wrapperProcesses(sidecar) {
  const { stdout } = await run(['pgrep', `--euid=${process.geteuid()}`, '^gracekeeper']);
  const runsWrapper = (pid) => statSync(`/proc/${pid}/exe`, { throwIfNoEntry: false })?.ino === statSync(binary).ino;
  return stdout
    .split('\n')
    .filter((pid) => pid !== '' && Number(pid) !== sidecar.pid && runsWrapper(pid))
    .map((pid) => readFileSync(`/proc/${pid}/status`, 'utf8'));
}

/**
 * All that the wrapper runs in a container while a hook waits for a server. The processes share one binary, so its
 * pages count once, as they do against a memory limit.
 */
async function memoryTogether(sidecar, handler, waiter) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  const asked = once(server, 'request');
  const [container, isHandedOver] = [`${handler}-${waiter}`, waiter === 'probe'];
  const hook =
    handler === 'exec'
      ? [process.execPath, '--eval', `http.get('http://127.0.0.1:${port}', () => process.exit())`]
      : [binary, 'http-get', JSON.stringify({ port })];
  const front = run(wrapped(`--timeout 60 --container ${container}${isHandedOver ? ' --hand-over' : ''}`, ...hook));
  const [, response] = await asked;
  if (isHandedOver) await front;
  const waiting = isHandedOver ? run([binary, 'await', '--dir', volume, '--container', container]) : front;
  await sleep(1000);
  const processes = await wrapperProcesses(sidecar);
  response.end();
  await waiting;
  server.close().closeAllConnections();

  assert.equal(processes.length, handler === 'exec' ? 2 : 3);
  const all = processes.join('');
  const together = mebibytes(all, 'RssAnon') + mebibytes(all, 'VmPTE') + statSync(binary).size / 2 ** 20;
  const note = `with the whole binary; their peak RSS adds up to ${mebibytes(all, 'VmHWM').toFixed(1)}`;
  row(`supervisor + ${waiter}${handler === 'exec' ? '' : ' + http-get'}`, together, 'MiB', { under: 16, note });
}

/** For 3 s, 100 clients send the sidecar reports, over-long lines and noise, and dial again when it hangs up. */
async function floodSocket() {
  const output = `${JSON.stringify({ event: 'output', hook: 'preStop', text: '\u0001'.repeat(512) })}\n`;
  const payloads = [output.repeat(50), 'x'.repeat(100_000), `${'['.repeat(4000)}\n`];
  const end = performance.now() + 3000;
  async function client(payload) {
    while (performance.now() < end) {
      const socket = connect(join(volume, 'sidecar.sock')).on('error', () => {});
      await new Promise((resolve) => socket.resume().end(payload).on('close', resolve));
    }
  }
  await Promise.all(Array.from({ length: 100 }, (_, index) => client(payloads[index % payloads.length])));
}

/** The pods whose starts are compared. Each is injected as a policy with these settings would have it, or not at all. */
const PODS = {
  plain: { seconds: 0 },
  init: { seconds: 0, injection: { delivery: 'init' } },
  blocking: { seconds: 0, injection: {}, settings: { 'poststart-hand-over': 'never' } },
  instant: { seconds: 0, injection: {}, isHandedOver: true },
  'slow-plain': { seconds: 4 },
  slow: { seconds: 4, injection: {}, isHandedOver: true },
};

async function timeToReady(cluster, name, { seconds, injection, settings, isHandedOver = false }) {
  const options = { settings: { 'poststart-timeout': '60s', ...settings } };
  const manifest = hookedPod(name, { postStart: shell(`sleep ${seconds}`) }, options);
  if (injection) {
    const { patch } = inject(readWorkload(manifest).workload, { policy: parsePolicy({ injection }) });
    jsonPatch.applyPatch(manifest, patch);
  }
  assert.equal('initContainers' in manifest.spec, injection !== undefined);
  assert.equal('startupProbe' in manifest.spec.containers[0], isHandedOver);
  const began = performance.now();
  const pod = await createPod(cluster, manifest);
  await waitFor(`${name} to be ready`, async () => isReady(await pod.get()), { intervalMs: 50 });
  return performance.now() - began;
}

/** The kubelet looks at its containers once a second, so a start takes whole ticks: the mean says more than the median. */
async function meanTimesToReady(cluster) {
  const pods = Object.entries(PODS);
  await Promise.all(pods.map(([name, pod]) => timeToReady(cluster, `${name}-warm-up`, { ...pod, seconds: 0 })));
  // Every kind of pod starts once at each of these evenly spread moments between two ticks.
  const means = pods.map(async ([name, pod], index) => {
    const rounds = Array.from({ length: POD_ROUNDS }, async (_, round) => {
      await sleep((round * pods.length + index) * (1000 + 3000 / POD_ROUNDS));
      return timeToReady(cluster, `${name}-${round}`, pod);
    });
    return [name, (await Promise.all(rounds)).reduce((sum, time) => sum + time) / POD_ROUNDS];
  });
  return Object.fromEntries(await Promise.all(means));
}

async function timeAddedToReady(cluster) {
  await importWrapperImage(cluster);
  const means = await meanTimesToReady(cluster);
  for (const [what, name, base, under] of [
    ['mean added to Ready, delivery sidecar, blocking', 'blocking', 'plain', 1000],
    ['mean added to Ready, delivery init', 'init', 'plain', 1000],
    ['mean added to Ready, handed over, instant hook', 'instant', 'plain', 2500],
    ['mean added to Ready, handed over, hook of 4 s', 'slow', 'slow-plain', 2500],
  ]) {
    const note = `${means[name].toFixed(0)} against ${means[base].toFixed(0)}`;
    row(what, means[name] - means[base], 'ms', { under, note });
  }
}

await run([process.execPath, inProject('scripts/build-wrapper.js')]);
timeAddedToAHook('no sidecar');

const sidecar = start([binary, 'sidecar', '--dir', volume]);
await waitFor('the sidecar', () => sidecar.output().includes('waiting'));
await memory('tail');
await memory('all');
for (const handler of ['exec', 'http-get']) {
  for (const waiter of ['front', 'probe']) await memoryTogether(sidecar, handler, waiter);
}
const sidecarPeak = () => mebibytes(readFileSync(`/proc/${sidecar.pid}/status`, 'utf8'), 'VmHWM');
row('peak of the sidecar', sidecarPeak(), 'MiB');
timeAddedToAHook('reporting to the sidecar');
lateness('kill', '--on-timeout kill', 'setsid sleep 5 & sleep 5');
lateness('kill, TERM ignored', '--on-timeout kill', 'trap "" TERM; sleep 5', { killWait: 1000 });
lateness('kill, flood', '--output all', 'timeout 5 yes');
lateness('detach', '--on-timeout detach', 'sleep 1', { code: 0 });
assert.match(await waitFor('the log', () => sidecar.output().includes('succeeded') && sidecar.output()), /dropped/);
await floodSocket();
// Its 32Mi limit also has to hold the copy of the binary.
row('peak of the sidecar, socket flooded', sidecarPeak(), 'MiB', { under: 24 });
await sidecar.stop();

if (!process.argv.includes('--no-cluster')) {
  const cluster = await startCluster();
  try {
    await timeAddedToReady(cluster);
  } finally {
    await cluster.stop();
  }
}
