// Images with real programs, for rehearsals. Their sh is dash, as on Debian. Node, Python and npm come with their
// libraries from this machine, in read-only host folders, which a copy keeps.
import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BIN } from '../../support/cli.js';
import { writeImage } from '../../support/image.js';
import { run } from '../../support/processes.js';
import { goEnvironment, tool } from '../../support/tools.js';

export const PROGRAM_TOOLS = ['go', 'celery', 'tini', 'dash'];

const SERVER = `
const answer = (request, response) => setTimeout(() => response.end('ok'), request.url === '/slow' ? 1500 : 0);
const server = require('node:http').createServer(answer).listen(8080);
if (process.argv[2] !== 'deaf') process.on('SIGTERM', () => server.close(() => process.exit(0)));`;

/** Its argument is how many seconds its task in hand still takes, or "deaf" for no handler. */
const WORKER = `
import signal, sys, time
def finish(*_):
    time.sleep(float(sys.argv[1]))
    sys.exit(0)
if sys.argv[1] != 'deaf':
    signal.signal(signal.SIGTERM, finish)
signal.pause()`;

/** It sends a last report to the helper on port 8080 as it stops, and carries on if that fails. */
const CLIENT = `
setInterval(() => {}, 1e6);
const report = () => fetch('http://127.0.0.1:8080/').finally(() => process.exit(0));
process.on('SIGTERM', () => setTimeout(report, 3000));`;

export const text = (content, mode = 0o644) => ({ content, mode });
export const script = (...lines) => text(['#!/bin/sh', ...lines, ''].join('\n'), 0o755);
export const environmentOf = (name) => dirname(dirname(realpathSync(tool(name))));
export const imageName = (name) => `localhost/${name}:1`;

/** The files and the config of an image that runs a command among the programs above. */
export function withShell(config, files = {}, environment = environmentOf('celery')) {
  const base = {
    '/bin/dash': tool('dash'),
    '/bin/sh': { symlink: 'dash' },
    '/sbin/tini': tool('tini'),
    '/shop/package.json': text(JSON.stringify({ scripts: { start: 'node server.js' } })),
    '/shop/server.js': text(SERVER),
    '/shop/worker.py': text(WORKER),
    '/shop/client.js': text(CLIENT),
    '/etc/passwd': text('root:x:0:0::/tmp:/bin/sh\nshop:x:1000:1000::/tmp:/bin/sh\n'),
    '/tmp/.keep': text(''),
  };
  const Env = [`PATH=/bin:/sbin:${environment}/bin:/usr/bin`, 'NO_UPDATE_NOTIFIER=1', 'CI=1'];
  return { files: { ...base, ...files }, config: { Env, WorkingDir: '/shop', ...config } };
}

/** Gives a function that describes an image of the Go server alone, with no shell. */
export async function buildGoServer(folder) {
  const binary = join(folder, 'go-server');
  const source = fileURLToPath(new URL('server.go', import.meta.url));
  await run([tool('go'), 'build', '-ldflags=-s -w', '-o', binary, source], { env: goEnvironment });
  return (...args) => ({ files: { '/server': binary }, config: { Entrypoint: ['/server', ...args], User: '1000' } });
}

/** Puts images on the node, and resolves with the path of each one's archive. */
export async function importImages(cluster, images) {
  const entries = Object.entries(images).map(async ([name, { files, config }]) => {
    const archive = await writeImage(cluster.folder, imageName(name), files, config);
    await cluster.importImage(archive);
    return [name, archive];
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** A pod's spec, with this machine's programs mounted in each container. */
export function withPrograms(spec, environment = environmentOf('celery')) {
  const folders = ['/usr', '/lib', '/lib64', environment].filter(existsSync);
  const mounts = folders.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true }));
  const mount = (container) => ({ ...container, volumeMounts: [...mounts, ...(container.volumeMounts ?? [])] });
  return {
    ...spec,
    containers: spec.containers.map(mount),
    ...(spec.initContainers && { initContainers: spec.initContainers.map(mount) }),
    volumes: [
      ...folders.map((path, index) => ({ name: `host-${index}`, hostPath: { path } })),
      ...(spec.volumes ?? []),
    ],
  };
}

/** A container that runs an image's own command. */
export const container = (image, fields = {}) => ({ name: 'app', image: imageName(image), ...fields });

export function deployment(name, spec, { replicas = 0, metadata = {} } = {}) {
  const labels = { app: name };
  const template = { metadata: { ...metadata, labels: { ...labels, ...metadata.labels } }, spec };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name },
    spec: { replicas, selector: { matchLabels: labels }, template },
  };
}

/** Runs `gracekeeper` in the cluster's network, and adds what it printed as `json` where that is JSON. */
export async function gracekeeper(cluster, args, options) {
  const result = await cluster.run(['--net', process.execPath, BIN, ...args], { mayFail: true, ...options });
  return { ...result, json: result.stdout.startsWith('{') ? JSON.parse(result.stdout) : undefined };
}

/** Maps items with only so many at work at once, since each rehearsal starts several containers. */
export async function inTurns(items, atOnce, work) {
  const queue = items.entries();
  const results = [];
  const worker = async () => {
    for (const [index, item] of queue) results[index] = await work(item);
  };
  await Promise.all(Array.from({ length: atOnce }, worker));
  return results;
}
