// For each fault that only an image shows: the kubelet pulls and runs the very image that `check --images` has read.
// The shells are the real dash and busybox. Node, Yarn and their libraries are mounted from this machine.
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { BIN, folderWith } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';
import { Blobs, link, privateEnv } from '../support/images.js';
import { skopeoCommand, startRegistry } from '../support/loopback-registry.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { witness } from '../support/witness.js';

const PODS = '/api/v1/namespaces/default/pods';
const SERVER = `
const fs = require('node:fs');
const pipe = fs.openSync('/witness/pipe', 'w');
process.on('SIGTERM', () => setTimeout(() => process.exit(fs.writeSync(pipe, 'flushed\\n') && 0), 2500));
fs.writeSync(pipe, 'started\\n');
setInterval(() => {}, 1000);`;
const APP = { 'shop/server.js': SERVER, 'shop/package.json': '{"scripts":{"start":"node server.js"}}', 'tmp/': '' };
/** Yarn's own start script needs all but the first. */
const APPLETS = ['sleep', 'sed', 'dirname', 'readlink', 'uname'];
const NODE = ['node', 'server.js'];
const SAY_DONE = 'echo done >/witness/pipe';

const hook = (name, ...command) => ({ lifecycle: { [name]: { exec: { command } } } });
const script = (...lines) => ['#!/bin/sh', ...lines, ''].join('\n');
const entrypoint = (last) => ({ files: { 'run.sh': script('set -e', last) }, config: { Entrypoint: ['/run.sh'] } });
const stopScript = (...lines) => ({ files: { 'stop.sh': script(...lines) }, container: hook('preStop', '/stop.sh') });
const startScript = (loop) => ({ files: { 'warm.sh': script(loop) }, container: hook('postStart', '/warm.sh') });
const shellForm = (command, shell) => ({ shell, config: { Cmd: ['/bin/sh', '-c', command] } });
const behindEntrypoint = (Cmd) => ({ ...entrypoint('exec "$@"'), config: { Entrypoint: ['/run.sh'], Cmd } });
const worker = (StopSignal, more) => ({
  config: { Cmd: ['php-fpm'], StopSignal },
  container: { command: NODE, ...more },
});

// A pod works once it has said `word`, or where that is `running`, once it runs. `at` is the place that the finding names.
const DEMONSTRATIONS = [
  {
    rule: 'shell-swallows-sigterm',
    fault: 'an entrypoint script has no exec',
    at: '/run.sh, line 3',
    faulty: entrypoint('"$@"'),
    fixed: [entrypoint('exec "$@"')],
  },
  {
    rule: 'shell-swallows-sigterm',
    fault: "a shell-form CMD runs on dash, and not on busybox's shell",
    at: 'CMD in the image',
    faulty: shellForm('node server.js'),
    fixed: [shellForm('exec node server.js'), shellForm('node server.js', 'busybox')],
  },
  {
    rule: 'sigterm-lost',
    fault: 'a package manager runs behind an entrypoint',
    at: 'CMD in the image',
    faulty: behindEntrypoint(['yarn', 'start']),
    fixed: [behindEntrypoint(NODE)],
  },
  {
    rule: 'stop-signal-mismatch',
    fault: "a worker inherits php-fpm's STOPSIGNAL",
    at: 'STOPSIGNAL in the image',
    faulty: worker('SIGQUIT'),
    fixed: [
      worker('SIGTERM'),
      worker('SIGQUIT', hook('preStop', 'sh', '-c', 'kill -TERM 1; while kill -0 1; do sleep 1; done')),
    ],
  },
  {
    rule: 'hook-program-missing',
    fault: "a hook's program is missing",
    word: 'done',
    faulty: stopScript('set -e', 'cat /shop/package.json', SAY_DONE),
    at: '/stop.sh, line 3',
    fixed: [{ ...stopScript('set -e', 'cat /shop/package.json', SAY_DONE), applets: ['cat'] }],
  },
  {
    rule: 'hook-program-missing',
    fault: "a hook's shell is missing",
    word: 'done',
    at: 'bash',
    faulty: { container: hook('preStop', 'bash', '-c', SAY_DONE) },
    fixed: [{ container: hook('preStop', 'sh', '-c', SAY_DONE) }],
  },
  {
    rule: 'prestop-over-grace',
    fault: "a hook's script sleeps past the grace period",
    word: 'done',
    at: '/stop.sh, line 2',
    faulty: { ...stopScript('sleep 12', SAY_DONE), grace: 2 },
    fixed: [{ ...stopScript('sleep 12', SAY_DONE), grace: 22 }],
  },
  {
    rule: 'poststart-unbounded',
    fault: "a hook's script waits for ever",
    word: 'running',
    at: '/warm.sh, line 2',
    faulty: startScript('until [ -e /tmp/ready ]; do sleep 1; done'),
    fixed: [startScript('for try in 1 2; do [ -e /tmp/ready ] && break; sleep 1; done')],
  },
];

/** A node with a registry on its loopback. */
async function startSite(t) {
  const cluster = await startCluster(t);
  if (!cluster) return undefined;
  const { host } = await startRegistry(t, folderWith(t), { spawn: cluster.spawn });
  const env = privateEnv(t);
  const launchers = dirname(dirname(realpathSync(tool('yarn'))));
  const shells = { 'bin/busybox': readFileSync(tool('busybox')), 'bin/dash': readFileSync(tool('dash')) };
  const mounted = ['/lib', '/lib64', launchers].filter(existsSync);

  async function push(name, { shell = 'dash', applets = [], files, config }) {
    const links = Object.fromEntries([...APPLETS, ...applets].map((applet) => [`bin/${applet}`, link('busybox')]));
    for (const program of ['node', 'yarn']) links[`bin/${program}`] = link(`${launchers}/bin/${program}`);
    const own = { 'bin/sh': link(shell), 'usr/bin/env': link('/bin/busybox'), ...links, ...APP, ...files };
    const blobs = new Blobs();
    const image = await blobs.addImage([shells, own], {
      architecture: process.arch === 'x64' ? 'amd64' : process.arch,
      config: { Env: ['PATH=/bin:/usr/bin', 'HOME=/tmp'], WorkingDir: '/shop', Cmd: NODE, ...config },
    });
    await cluster.run(skopeoCommand(`oci:${folderWith(t, blobs.layout({ image }))}`, `docker://${host}/shop:${name}`));
  }

  async function findingsOf(args, input) {
    const argv = [process.execPath, BIN, ...args, '--images', '--format=json'];
    const { stdout, stderr } = await cluster.run(argv, { env, input, mayFail: true });
    if (stderr) throw new Error(stderr);
    return JSON.parse(stdout).findings;
  }

  async function launch(name, { container, grace = 12, ...image }) {
    await push(name, image);
    const volumeMounts = mounted.map((mountPath, index) => ({ name: `host-${index}`, mountPath, readOnly: true }));
    const volumes = mounted.map((path, index) => ({ name: `host-${index}`, hostPath: { path } }));
    const app = { name: 'app', image: `${host}/shop:${name}`, volumeMounts, ...container };
    const spec = { containers: [app], volumes, terminationGracePeriodSeconds: grace };
    const { manifest, containers } = witness(cluster, { apiVersion: 'v1', kind: 'Pod', metadata: { name }, spec });
    await cluster.send('POST', PODS, manifest);
    const isRunning = async () => (await cluster.get(`${PODS}/${name}`)).status.phase === 'Running';
    return { name, manifest, app: containers.app, isRunning };
  }

  async function stop({ name, app, isRunning }) {
    await app.until('started', { seconds: 60 });
    await waitFor(`${name} to run`, isRunning);
    await cluster.send('DELETE', `${PODS}/${name}`);
    await app.until('ended');
  }

  return { cluster, push, findingsOf, launch, stop };
}

t.setTimeout(600_000);
t.test('what is said of an image holds on a real kubelet', async (t) => {
  t.setTimeout(600_000);
  const site = requireTools(t, ['skopeo', 'docker-registry', 'yarn', 'dash']) && (await startSite(t));
  if (!site) return;

  await t.test('audit reads the build that the pods run, and check the one that the tag names now', async (t) => {
    const pod = await site.launch('moved', entrypoint('"$@"'));
    const { containers, volumes } = pod.manifest.spec;
    const template = { metadata: { labels: { app: 'web' } }, spec: { containers, volumes } };
    const spec = { selector: { matchLabels: template.metadata.labels }, template };
    const deployment = { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web' }, spec };
    await site.cluster.apply([deployment]);
    const running = async () => (await site.cluster.get(`${PODS}?fieldSelector=status.phase=Running`)).items;
    await waitFor('both pods to run', async () => (await running()).length === 2);
    await site.push('moved', entrypoint('exec "$@"'));
    const found = await site.findingsOf(['audit', `--kubeconfig=${site.cluster.kubeconfig}`, '--namespace=default']);
    t.strictSame(found.map(({ workload, rule }) => `${workload.name} ${rule}`).sort(), [
      'moved shell-swallows-sigterm',
      'web shell-swallows-sigterm',
    ]);
    t.strictSame(await site.findingsOf(['check', '-'], deployment), []);
  });

  t.jobs = DEMONSTRATIONS.length;
  for (const [index, { rule, fault, word = 'flushed', at, ...variants }] of DEMONSTRATIONS.entries()) {
    t.test(`${rule}: ${fault}`, { timeout: 600_000 }, async (t) => {
      const pods = await Promise.all(
        [variants.faulty, ...variants.fixed].map((each, number) => site.launch(`pod-${index}-${number}`, each)),
      );
      const [faulty, ...fixed] = pods;
      const items = pods.map(({ manifest }) => manifest);
      const found = await site.findingsOf(['check', '-'], { apiVersion: 'v1', kind: 'List', items });
      const serious = found.filter(({ severity }) => severity !== 'note');
      t.strictSame(
        serious.map((finding) => [finding.workload.name, finding.rule]),
        [[faulty.name, rule]],
      );
      t.match(serious[0]?.message, at);
      t.comment(`${serious[0]?.message} ${serious[0]?.fix}`);

      if (word === 'running') {
        await Promise.all([faulty.app.until('started'), ...fixed.map((pod) => waitFor('it to run', pod.isRunning))]);
        // For a pod that hangs, there is only time to go by.
        await sleep(10_000);
        t.notOk(await faulty.isRunning(), 'the faulty pod is still starting');
        return;
      }
      await Promise.all(pods.map(site.stop));
      t.strictSame(
        pods.map(({ app }) => app.lines.includes(word)),
        [false, ...fixed.map(() => true)],
        `only a fixed pod says "${word}"`,
      );
    });
  }
});
