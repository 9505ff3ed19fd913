import { readFileSync, symlinkSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { example, folderWith, ROOT } from '../support/cli.js';
import { freePorts, run, start } from '../support/processes.js';
import { waitFor } from '../support/wait.js';
import { copyWorkingTree, envOutsideCheckout as env } from '../support/working-tree.js';
import { testKubectlPlugin } from './kubectl-plugin.js';

t.setTimeout(900_000);

const PROGRAM = `
import { evaluate, parsePolicy, readWorkload, type Finding } from 'gracekeeper';

const read = readWorkload({
  apiVersion: 'v1',
  kind: 'Pod',
  spec: { containers: [{ name: 'web', lifecycle: { preStop: { sleep: { seconds: 45 } } } }] },
});
const findings: readonly Finding[] = read.type === 'workload' ? evaluate(read.workload, { policy: parsePolicy({}) }).findings : [];
// @ts-expect-error The types are real, not any.
const line: number | undefined = findings[0]?.rule;
console.log(line);
`;

/** The checkout's files as a fresh repository. */
async function cloneWorkingTree(t) {
  const clone = await copyWorkingTree(t);
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.test', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'Snapshot']]) {
    await run(['git', ...args], { cwd: clone });
  }
  return clone;
}

function statusOf(port) {
  return new Promise((resolve) => {
    const options = { host: '127.0.0.1', port, path: '/readyz', rejectUnauthorized: false, agent: false };
    get(options, (response) => resolve(response.resume().statusCode)).on('error', () => resolve(undefined));
  });
}

async function installAndUse(t, specifier) {
  const cwd = folderWith(t, {
    'package.json': '{"type": "module"}',
    'web.yaml': example('slow-drain'),
    'use.ts': PROGRAM,
  });
  await run(['npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', specifier], { cwd, env });
  const notices = readFileSync(join(cwd, 'node_modules/gracekeeper/dist/bin/THIRD-PARTY-NOTICES.txt'), 'utf8');
  t.match(notices, /^fastify \S+ \(MIT\)\n\n.*Permission is hereby granted/ms, 'the bundle carries its licences');
  const bin = join(cwd, 'node_modules/.bin/gracekeeper');
  t.match(await run([bin, 'check', 'web.yaml'], { cwd, env, mayFail: true }), {
    code: 1,
    stdout: /prestop-over-grace/,
  });

  const [port, metricsPort] = await freePorts(2);
  const outsideCluster = { ...env, KUBERNETES_SERVICE_HOST: undefined };
  const server = start([bin, 'serve', '--port', port, '--metrics-port', metricsPort].map(String), {
    cwd,
    env: outsideCluster,
  });
  t.teardown(() => server.stop());
  await waitFor('serve to be ready', async () => server.exitCode !== null || (await statusOf(port)) === 200, {
    seconds: 120,
  });
  t.equal(await statusOf(port), 200, 'serve answers', { output: server.output() });

  const tsc = [process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc')];
  await run([...tsc, '--strict', '--module', 'nodenext', '--skipLibCheck', 'use.ts'], { cwd, env }).catch((error) => {
    throw new Error(error.stdout);
  });
  t.equal((await run([process.execPath, 'use.js'], { cwd, env })).stdout, 'prestop-over-grace\n', 'the engine imports');
  return cwd;
}

t.test('it installs from a tarball', async (t) => {
  const clone = await copyWorkingTree(t);
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  await run(['npm', 'pack'], { cwd: clone, env });
  const { version } = JSON.parse(readFileSync(join(clone, 'package.json'), 'utf8'));
  const installedIn = await installAndUse(t, join(clone, `gracekeeper-${version}.tgz`));
  await t.test('and runs as kubectl gracekeeper', (t) => testKubectlPlugin(t, installedIn));
});

// This takes every step that a local install from git does, and those of scripts/prepare-global.js.
t.test('it installs globally from a git URL', async (t) => {
  const prefix = folderWith(t, { 'web.yaml': example('slow-drain') });
  const url = `git+${pathToFileURL(await cloneWorkingTree(t))}`;
  const options = { cwd: prefix, env };
  await run(
    ['npm', 'install', '--global', '--prefix', prefix, '--prefer-offline', '--no-audit', '--no-fund', url],
    options,
  );
  const checked = await run([join(prefix, 'bin/gracekeeper'), 'check', 'web.yaml'], { ...options, mayFail: true });
  t.match(checked, { code: 1, stdout: /prestop-over-grace/ });
});
