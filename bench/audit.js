// Times `gracekeeper audit -A` beside `kubectl get pods -A -o json` on a real API server, empty, at a tenth of the
// size, and whole. Then it adds 35 CronJobs of the largest size that is read, and measures memory again.
//   node bench/audit.js [--workloads 2000] [--rounds 2]
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import { parseArgs } from 'node:util';
import { startApiServer } from '../test/support/apiserver.js';
import { foundOn, gracekeeper } from '../test/support/audit.js';
import { hugeSpec, populate } from '../test/support/objects.js';
import { tool } from '../test/support/tools.js';
import { addWorkload, makeSeeds, NAMESPACES, namespaceOf, PODS_EACH } from './large-cluster.js';

const MAX_MIB = 256;
const HUGE_WORKLOADS = 35;
const CHART_LIMIT_MIB = 512;
/** In a container V8 keeps its heap to half of the limit. With no limit it lets far more garbage pile up. */
const AS_IN_CONTAINER = [`--max-old-space-size=${CHART_LIMIT_MIB / 2}`];

const options = { workloads: { type: 'string', default: '2000' }, rounds: { type: 'string', default: '2' } };
const { values } = parseArgs({ options });
const [workloads, rounds] = [Number(values.workloads), Number(values.rounds)];
if (!(workloads % 40 === 0 && workloads > 0 && workloads <= 20_000 && rounds >= 1 && rounds <= 20)) {
  console.error('--workloads is a multiple of 40 up to 20000, and --rounds is from 1 to 20');
  process.exit(2);
}

async function timed([command, ...args], output) {
  const startedAt = performance.now();
  const child = spawn(command, args, { stdio: ['ignore', output, 'pipe'] });
  const [stdout, stderr, [code]] = await Promise.all([
    child.stdout && text(child.stdout),
    text(child.stderr),
    once(child, 'close'),
  ]);
  return { stdout, stderr, code, seconds: (performance.now() - startedAt) / 1000 };
}

async function timedAudit(api, nodeFlags = []) {
  const peak = 'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))';
  const [node, cli] = gracekeeper;
  const command = [cli, 'audit', '-A', '--format=json', `--kubeconfig=${api.kubeconfig}`];
  const audit = await timed([node, ...nodeFlags, `--import=${peak}`, ...command], 'pipe');
  return { ...audit, mib: Number(/\d+\n$/.exec(audit.stderr)) / 1024 };
}

async function measureHuge(api) {
  const { make } = await populate(api, 'huge');
  for (let index = 0; index < HUGE_WORKLOADS; index++) await make('CronJob', `huge-${index}`, hugeSpec());
  async function peakWith(nodeFlags) {
    const audit = await timedAudit(api, nodeFlags);
    assert.equal(audit.code, 1, audit.stderr);
    assert.equal(JSON.parse(audit.stdout).summary.workloads, workloads + HUGE_WORKLOADS);
    return audit.mib;
  }
  return { 'no limit': await peakWith([]), "the heap of the chart's container": await peakWith(AS_IN_CONTAINER) };
}

async function measure(api, size) {
  const kubeconfig = `--kubeconfig=${api.kubeconfig}`;
  const best = { kubectl: Infinity, audit: Infinity, mib: 0 };
  for (let round = 0; round < rounds; round++) {
    const peer = [tool('kubectl'), 'get', 'pods', '-A', '-o', 'json', kubeconfig, `--cache-dir=${api.folder}/cache`];
    const kubectl = await timed(peer, 'ignore');
    assert.equal(kubectl.code, 0, kubectl.stderr);
    const audit = await timedAudit(api);
    assert.equal(audit.code, size > 0 ? 1 : 0, audit.stderr);
    const result = JSON.parse(audit.stdout);
    assert.deepEqual([result.summary.workloads, foundOn(result, 'prestop-over-grace').length], [size, size / 4]);
    assert.equal(foundOn(result, 'not-injected').length > 0, size > 0);
    best.kubectl = Math.min(best.kubectl, kubectl.seconds);
    best.audit = Math.min(best.audit, audit.seconds);
    best.mib = Math.max(best.mib, audit.mib);
  }
  return best;
}

const api = await startApiServer();
const results = [];
let hugeMib;
try {
  const seeds = await makeSeeds(api);
  // A fifth of the namespaces ask for injection that their pods lack, which is the costliest thing to work out.
  for (let index = 0; index < NAMESPACES; index++) {
    await api.createNamespace(namespaceOf(index), index % 5 === 0 ? { 'gracekeeper.dev/inject': 'enabled' } : {});
  }
  let made = 0;
  for (const size of [0, workloads / 10, workloads]) {
    while (made < size) await addWorkload(api, seeds, made++);
    results.push({ size, ...(await measure(api, size)) });
  }
  hugeMib = await measureHuge(api);
} finally {
  await api.stop();
}

console.log(
  '| Pods | Workloads | kubectl | audit | audit / kubectl | Peak memory of audit |\n|---|---|---|---|---|---|',
);
for (const { size, kubectl, audit, mib } of results) {
  const times = `${kubectl.toFixed(2)} s | ${audit.toFixed(2)} s | ${(audit / kubectl).toFixed(2)}`;
  console.log(`| ${size * PODS_EACH} | ${size} | ${times} | ${mib.toFixed(0)} MiB |`);
}
const [empty, tenth, whole] = results;
const share = tenth.audit / whole.audit;
const netShare = (tenth.audit - empty.audit) / (whole.audit - empty.audit);
console.log('\n| Target | Measured | |\n|---|---|---|');
for (const [target, measured, met] of [
  ["At most twice kubectl's time", (whole.audit / whole.kubectl).toFixed(2), whole.audit <= 2 * whole.kubectl],
  [`Under ${MAX_MIB} MiB`, `${whole.mib.toFixed(0)} MiB`, whole.mib < MAX_MIB],
  ...Object.entries(hugeMib).map(([setting, mib]) => [
    `With ${HUGE_WORKLOADS} huge CronJobs and ${setting}, under ${CHART_LIMIT_MIB} MiB`,
    `${mib.toFixed(0)} MiB`,
    mib < CHART_LIMIT_MIB,
  ]),
  [
    'A tenth of the size in about a tenth of the time (0.05 to 0.2)',
    `${share.toFixed(2)}; ${netShare.toFixed(2)} less the time of an empty cluster`,
    share >= 0.05 && share <= 0.2,
  ],
]) {
  console.log(`| ${target} | ${measured} | ${met ? 'met' : 'missed'} |`);
}
