// `why` on pods that are really stuck. Each command that it advises is run to the letter, and has to work.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import t from 'tap';
import { gracekeeper } from '../support/audit.js';
import { busybox, startCluster } from '../support/cluster.js';
import { hang, idling, isReady, shell, together } from '../support/hooked-pod.js';
import { populate } from '../support/objects.js';
import { installStopReports, reportWith, startWatcher } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { hasFields } from '../support/lists.js';

const INJECTED = { metadata: { labels: { 'gracekeeper.dev/inject': 'enabled' } } };
const container = (name, rest) => ({ name, image: busybox, command: idling(), ...rest });
const spec = (app, rest) => ({
  nodeName: 'node',
  terminationGracePeriodSeconds: 2,
  containers: [container('app', app)],
  ...rest,
});
const postStart = (hook) => ({ lifecycle: { postStart: hook } });
const causesIn = ({ findings }) => findings.map(({ severity, rule }) => `${severity} ${rule}`);
const commandIn = ({ fix }) => /^.*: ((?:kubectl|gracekeeper|crictl) .*)$/.exec(fix)[1];

t.test('why on a real kubelet', async (t) => {
  const cluster = await startCluster(t, { twoNodes: true });
  if (!cluster) return;
  await installStopReports(cluster);
  const [{ make, remove }] = await Promise.all([
    populate(cluster, 'shop'),
    startWebhook(cluster),
    startWatcher(cluster),
  ]);

  const sh = (script) =>
    cluster.run(['sh', '-c', `gracekeeper() { ${gracekeeper.join(' ')} "$@"; }; ${script}`], { mayFail: true });
  async function why(target, flags = '-n shop') {
    const { code, stdout, stderr } = await sh(`gracekeeper why ${target} ${flags} --format json`);
    if (stdout === '') throw new Error(stderr);
    return { code, ...JSON.parse(stdout) };
  }
  /** Resolves with the first answer in which a finding or a pod matches. */
  const whySays = (target, pattern, flags) =>
    waitFor(
      `why ${target} to say ${pattern}`,
      async () => {
        const answer = await why(target, flags);
        if (!pattern.test(JSON.stringify(answer))) throw new Error(JSON.stringify(answer));
        return answer;
      },
      { intervalMs: 3000 },
    );
  const get = (name) => cluster.get(`/api/v1/namespaces/shop/pods/${name}`);
  const until = (name, condition) =>
    waitFor(`pod ${name}`, async () => condition(await get(name)), { seconds: 180, intervalMs: 1000 });
  const gone = (name) => until(name, (pod) => !pod);
  const happened = (name, reason, namespace = 'shop') =>
    waitFor(
      `${reason} on ${name}`,
      async () => {
        const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events?fieldSelector=reason=${reason}`);
        return items.some(
          ({ involvedObject: on }) => on.name.startsWith(name) && !on.fieldPath?.includes('gracekeeper'),
        );
      },
      { intervalMs: 1000 },
    );
  async function viewerKubeconfig() {
    await sh(
      'kubectl create sa viewer -n shop; kubectl create rolebinding viewer -n shop --clusterrole view --serviceaccount shop:viewer',
    );
    const config = JSON.parse((await sh('kubectl config view --raw -o json')).stdout);
    config.users[0].user = { token: (await sh('kubectl create token viewer -n shop')).stdout.trim() };
    writeFileSync(join(cluster.folder, 'viewer'), JSON.stringify(config));
    return join(cluster.folder, 'viewer');
  }
  const follow = (finding) => sh(commandIn(finding));

  await together(t, 'causes', {
    async 'a lost node and a finalizer are both named, and the two commands remove the pod'(t) {
      const pod = await make('Pod', 'lost', spec({}, { nodeName: 'node2' }), {
        metadata: { finalizers: ['example.com/a'] },
      });
      await until('lost', isReady);
      await cluster.killNode2();
      await remove(pod);
      const isDown = async () =>
        (await cluster.get('/api/v1/nodes/node2')).status.conditions.at(-1).status === 'Unknown';
      await waitFor('the node to be given up', isDown, { seconds: 180, intervalMs: 1000 });
      const { findings } = await why('lost');
      t.strictSame(
        findings.map(({ message }) => message),
        [
          'Pod lost cannot go: its node node2 is not ready.',
          'Pod lost cannot go: the finalizer "example.com/a" holds it too.',
        ],
      );
      for (const finding of findings) t.hasStrict(await follow(finding), { code: 0 });
      await gone('lost');
    },

    async 'two hung hooks are ended one after the other, from the advice for the live pod on'(t) {
      const containers = [container('app', postStart(hang)), container('next', postStart(shell('sleep 999 &')))];
      await make('Pod', 'hung', spec({}, { containers }));
      await happened('hung', 'Started');
      const live = await whySays('hung', /"program":"sh"/);
      hasFields(t, live, { code: 1, pods: [{ state: 'starting', hooks: [{ container: 'app', outcome: 'running' }] }] });
      t.strictSame(causesIn(live), ['warning stuck-in-poststart', 'error poststart-unbounded']);
      t.match((await follow(live.findings[0])).stdout, /cannot go: the postStart hook of "app" holds it/);
      for (const name of ['app', 'next']) {
        const { findings } = await whySays('hung', new RegExp(`-c ${name} -- sh -c 'kill`));
        t.hasStrict(await follow(findings[0]), { code: 0 }, name);
      }
      await gone('hung');
    },

    async "an injected hook's output is shown on a terminal only, and release starts the pod"(t) {
      await make(
        'Pod',
        'warming',
        spec(postStart(shell('echo pass$((1+1))word; until [ -e /never ]; do sleep 1; done'))),
        INJECTED,
      );
      await until('warming', (pod) => pod.status.phase === 'Running');
      const answer = await whySays('warming', /"program":"sh"/);
      const command = `${gracekeeper.join(' ')} why warming -n shop`;
      await waitFor('the output', async () =>
        (await sh(`script -qc '${command}' /dev/null </dev/null`)).stdout.includes('| pass2word'),
      );
      t.notMatch([JSON.stringify(answer), (await sh(command)).stdout].join(), 'pass2word');

      const viewed = await why('warming', `-n shop --kubeconfig ${await viewerKubeconfig()}`);
      t.equal(viewed.findings[0].rule, 'stuck-in-poststart');
      t.match(viewed.pods[0].unseen.join('\n'), /you may not get nodes\n.* on pods\/exec$/);

      t.hasStrict(await follow(answer.findings[0]), { code: 0 });
      await until('warming', isReady);
      hasFields(t, await why('warming'), { code: 0, pods: [{ state: 'ready' }] });
    },

    async 'a deleted pod whose sidecar has no watcher to ask is freed by release'(t) {
      const startupProbe = shell('true');
      const pod = await make('Pod', 'blocked', spec({ ...postStart(hang), startupProbe }), INJECTED);
      await happened('blocked', 'Started');
      await remove(pod);
      const { findings } = await whySays('blocked', /gracekeeper release/);
      t.hasStrict(await follow(findings[0]), { code: 0 });
      await gone('blocked');
    },

    async 'a hook that exec cannot list is ended by stopping its container on the node'(t) {
      const pod = await make('Pod', 'shared', spec(postStart(hang), { shareProcessNamespace: true }));
      await happened('shared', 'Started');
      await remove(pod);
      const { findings, pods } = await whySays('shared', /has no shell, or shares its processes/);
      t.strictSame(pods[0].hooks, []);
      // The node has no crictl, so containerd's own client selects by the same labels.
      const filter = [...commandIn(findings[0]).matchAll(/--label ([\w.]+)=([\w-]+)/g)].map(
        ([, key, value]) => `labels."${key}"==${value}`,
      );
      const ctr = `ctr -a ${cluster.folder}/containerd.sock -n k8s.io`;
      t.hasStrict(await sh(`${ctr} tasks kill $(${ctr} containers ls -q '${filter.join()}')`), { code: 0 });
      await gone('shared');
    },

    async 'a handed-over hook that fails with no probe to notice it still reaches its owner'(t) {
      const input = {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'unprobed' },
        spec: spec(postStart(shell('sleep 5; /missing'))),
      };
      const injected = load((await cluster.run([...gracekeeper, 'inject', '-'], { input })).stdout).spec;
      // Kubelets from 1.35 can skip the probe after their own restart.
      delete injected.containers[0].startupProbe;
      await make('StatefulSet', 'unprobed', injected);
      await until('unprobed-0', (pod) => pod && isReady(pod));
      hasFields(t, await whySays('unprobed-0', /"rule":"hook-failed"/), { code: 1, pods: [{ state: 'ready' }] });
      await cluster.send('DELETE', '/api/v1/namespaces/shop/pods/unprobed-0');
      await happened('unprobed', 'HookFailed');
    },

    async 'a pod within its grace period is not at fault, and its preStop is shown'(t) {
      const app = { lifecycle: { preStop: shell('sleep 200') } };
      const pod = await make('Pod', 'draining', spec(app, { terminationGracePeriodSeconds: 300 }));
      await until('draining', isReady);
      await remove(pod);
      const { code, findings, pods } = await whySays('draining', /"hook":"preStop"/);
      t.strictSame([code, findings], [0, []]);
      t.match(
        pods[0].description,
        /^Pod draining has been terminating for \d+s, with \d+s left of its grace period of 300s\.$/,
      );
    },

    async 'a volume that will not unmount is told from a finalizer'(t) {
      const volumes = [{ name: 'data', emptyDir: {} }];
      const pod = await make(
        'Pod',
        'mounted',
        spec({ volumeMounts: [{ name: 'data', mountPath: '/data' }] }, { volumes }),
      );
      await until('mounted', isReady);
      const busy = `$(find /var/lib/kubelet ${cluster.folder} -maxdepth 4 -name ${pod.metadata.uid} -path '*/pods/*' | head -1)/volumes/kubernetes.io~empty-dir/data/busy`;
      t.hasStrict(await sh(`mkdir ${busy} && mount -t tmpfs none ${busy}`), { code: 0 });
      await remove(pod);
      await until('mounted', ({ status }) => status.phase !== 'Running');
      t.strictSame(causesIn(await whySays('mounted', /has not finished unmounting its volumes/)), [
        'error stuck-terminating',
      ]);
    },

    async 'an image, a volume and a crash each keep a pod from starting'(t) {
      const volumes = [{ name: 'key', secret: { secretName: 'missing' } }];
      const cases = [
        [
          'no-image',
          spec({ image: 'localhost/none:1', imagePullPolicy: 'Never' }),
          'ErrImageNeverPull',
          /cannot get the image of/,
        ],
        [
          'no-volume',
          spec({ ...postStart(hang), volumeMounts: [{ name: 'key', mountPath: '/key' }] }, { volumes }),
          'FailedMount',
          /FailedMount: .*missing/,
        ],
        [
          'no-node',
          spec({}, { nodeName: undefined, nodeSelector: { a: 'b' } }),
          'FailedScheduling',
          /nodes are available/,
        ],
        ['crashing', spec({ command: ['false'] }), 'BackOff', /exits with code 1/],
      ];
      await Promise.all(cases.map(([name, podSpec]) => make('Pod', name, podSpec)));
      for (const [name, , reason, pattern] of cases) {
        await happened(name, reason);
        t.strictSame(causesIn(await whySays(name, pattern)), ['error stuck-starting'], name);
      }
    },

    async 'an app that crashes under its hook is blamed, and not the hook'(t) {
      const app = { command: ['sh', '-c', 'echo no database; sleep 2; exit 3'], ...postStart(shell('sleep 60')) };
      await make('Pod', 'under-hook', spec(app));
      await happened('under-hook', 'BackOff');
      const { findings } = await whySays('under-hook', /exited while its postStart hook still ran/);
      const finding = findings.find(({ rule }) => rule === 'hook-failed');
      await waitFor('its log', async () => (await follow(finding)).stdout === 'no database\n', { intervalMs: 2000 });
      t.match(finding.message, /the fault is in the app/);
    },

    async 'a Job that a helper holds is ended without running its work again'(t) {
      const containers = [container('app', { command: ['true'] }), container('proxy')];
      await make('Job', 'export', spec({}, { containers }));
      await happened('export', 'Started');
      const answer = await whySays('job/export', /job-held-by-helper/);
      t.strictSame(causesIn(answer), ['warning job-held-by-helper']);
      t.hasStrict(await follow(answer.findings[0]), { code: 0 });
      await gone(answer.pods[0].name);
    },

    async 'a workload whose pods a quota refuses says so'(t) {
      const full = await populate(cluster, 'full');
      await cluster.kubectl(['create', 'quota', 'none', '--hard=pods=0', '-n', 'full']);
      await full.make('Deployment', 'web', spec());
      await happened('web', 'FailedCreate', 'full');
      const answer = await whySays('deploy/web', /cannot create a pod: .*quota/, '-n full');
      t.match((await follow(answer.findings[0])).stdout, /pods +0 +0/);
    },

    async "a workload's answer has its stops, and a preStop that failed is not clean"(t) {
      const app = { command: idling('trap "sleep 3; exit 0" TERM'), lifecycle: { preStop: shell('/missing') } };
      await make('StatefulSet', 'db', spec(app, { terminationGracePeriodSeconds: 20 }));
      await until('db-0', (pod) => pod && isReady(pod));
      await cluster.send('DELETE', '/api/v1/namespaces/shop/pods/db-0');
      await reportWith(cluster, 'shop', 'statefulset-db');
      await until('db-0', (pod) => pod && isReady(pod) && !pod.metadata.deletionTimestamp);
      const answer = await why('sts/db');
      t.strictSame([causesIn(answer), answer.stops[0].containers[0].verdict], [['warning hook-failed'], 'hook-failed']);
      t.match(await sh('gracekeeper why db-9 -n shop'), {
        code: 2,
        stderr: /there is no Pod db-9 .* gracekeeper stops pod\/db-9/,
      });
    },
  });
});
