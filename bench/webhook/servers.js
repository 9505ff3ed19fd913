// Starts Gracekeeper and its peers on loopback. Each ends with the benchmark.
import assert from 'node:assert/strict';
import { existsSync, openSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import jsonPatch from 'fast-json-patch';
import { OUTSIDE_A_POD, temporaryFolder, writeCertificate } from '../../test/webhook/serve.js';
import { BIN } from '../../test/support/cli.js';
import { freePorts, run, start } from '../../test/support/processes.js';
import { waitFor } from '../../test/support/wait.js';
import { open } from './load.js';
import { PODS } from './pods.js';

const PEPR = 'pepr@1.1.4';
const at = (path) => fileURLToPath(new URL(path, import.meta.url));
const folder = temporaryFolder();
const { ca, files, flags } = await writeCertificate(folder);
// No proxy setting and no cluster of the user's gets through to a peer.
const peerEnv = { PATH: process.env.PATH, SSL_CERT_PATH: files.cert, SSL_KEY_PATH: files.key };

export async function ask(server, path, body) {
  const { post, close } = await open(server);
  return JSON.parse(await post(path, body).finally(close)).response;
}

async function launch(name, { args, env, port, prefix = (route) => route }) {
  // A file, as the container runtime would write, and not a pipe that the load generator would have to read.
  const log = join(folder, `${name}.log`);
  const output = openSync(log, 'a');
  const child = start([process.execPath, ...args], { env, stdio: ['ignore', output, output] });
  const server = {
    name,
    port,
    ca,
    pid: child.pid,
    pathOf: prefix,
    stop: child.stop,
    emptyLog: () => truncateSync(log),
  };
  await waitFor(`${name} to answer`, () => ask(server, prefix('/validate'), PODS.repeated()));
  return server;
}

/** With all rules, the default policy and default logging. */
export async function startGracekeeper(more = []) {
  const [port, metricsPort] = await freePorts(2);
  const args = [BIN, 'serve', '--port', port, '--metrics-port', metricsPort, ...flags, ...more];
  const server = await launch('Gracekeeper', { args, env: OUTSIDE_A_POD, port });
  const metrics = async () => (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
  const metric = async (name) => Number(new RegExp(`^${name} (.*)`, 'm').exec(await metrics())[1]);
  async function assertNoErrors() {
    const faults = (await metrics()).match(
      /^gracekeeper_(internal_errors.*|.*outcome="(unreadable|bad_request)".*)$/gm,
    );
    for (const line of faults) assert.match(line, / 0$/);
  }
  return { ...server, metric, assertNoErrors };
}

export async function startFloor(patch) {
  const [port] = await freePorts(1);
  const env = { ...peerEnv, PORT: port, PATCH: patch };
  return launch('bare fastify', { args: [at('../peers/floor.cjs')], env, port });
}

export async function startPepr() {
  const prefix = at('../../.tools/peers');
  if (!existsSync(join(prefix, 'node_modules/pepr'))) {
    await run(['npm', 'install', '--prefix', prefix, '--ignore-scripts', '--no-audit', '--no-fund', PEPR]);
  }
  const [port, apiPort] = await freePorts(2);
  const api = start([process.execPath, at('../peers/pepr-api.cjs')], { env: { ...peerEnv, PORT: apiPort } });
  const kubeconfig = {
    'current-context': 'mock',
    clusters: [
      { name: 'mock', cluster: { server: `https://127.0.0.1:${apiPort}`, 'certificate-authority': files.ca } },
    ],
    users: [{ name: 'mock', user: { token: 'dummy' } }],
    contexts: [{ name: 'mock', context: { cluster: 'mock', user: 'mock' } }],
  };
  const KUBECONFIG = join(folder, 'pepr.kubeconfig');
  writeFileSync(KUBECONFIG, JSON.stringify({ apiVersion: 'v1', kind: 'Config', ...kubeconfig }));
  const settings = { KUBECONFIG, PORT: port, PEPR_API_PATH: 'bench', LOG_LEVEL: 'error' };
  const env = { ...peerEnv, ...settings, NODE_PATH: join(prefix, 'node_modules') };
  const server = await launch('Pepr', { args: [at('../peers/pepr.cjs')], env, port, prefix: (to) => `${to}/bench` });
  return { ...server, stop: () => Promise.all([server.stop(), api.stop()]) };
}

/** What each server must say of every pod. */
export const WORK = {
  Gracekeeper: {
    says: ['grace-over-deadline', 'grace-over-limit', 'poststart-unbounded'],
    wrapper: /gracekeeper-hook$/,
  },
  Pepr: { says: ['activeDeadlineSeconds', '600s limit', 'has no timeout'], wrapper: /hookwrap/ },
};

/** Before any timing: the three findings are there, and the patch wraps both hooks and adds a container. */
export async function assertWork(server) {
  const { says, wrapper } = WORK[server.name];
  for (const next of Object.values(PODS)) {
    for (let variant = 0; variant < 6; variant++) {
      const body = next();
      const verdict = JSON.stringify(await ask(server, server.pathOf('/validate'), body));
      for (const words of says) assert.ok(verdict.includes(words), `${server.name} misses "${words}": ${verdict}`);
      const { patch } = await ask(server, server.pathOf('/mutate'), body);
      const { spec } = jsonPatch.applyPatch(JSON.parse(body).request.object, JSON.parse(atob(patch)), true).newDocument;
      assert.equal(spec.initContainers.length, 1);
      for (const { exec } of Object.values(spec.containers[0].lifecycle)) assert.match(exec.command[0], wrapper);
    }
  }
}
