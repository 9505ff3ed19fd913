// Pods that work without injection work the same with it.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { startCluster } from '../support/cluster.js';
import { createPod, hookedPod, podIn, runJob, shell, together, withServer } from '../support/hooked-pod.js';
import { releasedWrapper } from '../support/released.js';
import { tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { importWrapper, startWebhook } from '../support/webhook.js';
import { pinnedWrapperCases } from './injection/pinned-wrapper.js';
import { exactLists } from '../support/lists.js';

// Without an annotation, a hook that visibly ends by itself would be left alone.
const settings = { 'poststart-timeout': '60s' };
const marking = { postStart: shell('touch /tmp/ran') };
const bareImage = 'localhost/bare:test';

let cluster;

async function namespaceWith(name, resource, spec) {
  await cluster.createNamespace(name);
  await cluster.send('POST', `/api/v1/namespaces/${name}/${resource}`, { metadata: { name }, spec });
  return name;
}

/** Resolves with the ready pod, having seen that its hook was wrapped and ran. */
async function runsWrapped(t, pod) {
  const ready = await pod.ready();
  t.equal(ready.spec.containers[0].lifecycle.postStart.exec.command[0], '/.gracekeeper/gracekeeper-hook');
  await t.resolves(pod.exec('app', ['ls', '/tmp/ran']), 'the hook ran');
  return ready;
}

const eitherDelivery = (delivery) => ({
  async 'no shell, no libc, not root, a read-only root, Pod Security restricted'(t) {
    const namespace = `restricted-${delivery}`;
    await cluster.createNamespace(namespace, { 'pod-security.kubernetes.io/enforce': 'restricted' });
    const securityContext = {
      runAsNonRoot: true,
      runAsUser: 4321,
      readOnlyRootFilesystem: true,
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'] },
      seccompProfile: { type: 'RuntimeDefault' },
    };
    const manifest = hookedPod(
      'bare',
      { postStart: { exec: { command: ['/sleep', '3600'] } } },
      {
        settings: { 'poststart-timeout': '1s', 'poststart-on-timeout': 'detach' },
        app: { image: bareImage, command: ['/sleep', '7200'], securityContext },
      },
    );
    const pod = await createPod(cluster, manifest, namespace);
    const { spec, status } = await pod.ready();
    t.equal(status.containerStatuses[0].restartCount, 0, 'ready, though its hook takes an hour');
    t.equal(spec.initContainers[0].restartPolicy, delivery === 'sidecar' ? 'Always' : undefined);
    if (delivery === 'sidecar') t.match(await pod.log(), 'postStart timed out after 1s and was left running');
  },

  async 'a LimitRange with minimums'(t) {
    const limits = [{ type: 'Container', min: { cpu: '50m', memory: '64Mi' } }];
    const namespace = await namespaceWith(`minimums-${delivery}`, 'limitranges', { limits });
    const resources = { requests: { cpu: '50m', memory: '64Mi' } };
    // The webhook learns of the LimitRange through a watch.
    const manifest = hookedPod('small', marking, { settings, app: { resources } });
    const pod = await waitFor('the pod to be admitted', () => createPod(cluster, manifest, namespace), { seconds: 20 });
    t.equal((await runsWrapped(t, pod)).status.qosClass, 'Burstable');
  },

  async 'a limits.cpu quota and no LimitRange'(t) {
    const namespace = await namespaceWith(`quota-${delivery}`, 'resourcequotas', { hard: { 'limits.cpu': '2' } });
    const quota = `/api/v1/namespaces/${namespace}/resourcequotas/${namespace}`;
    await waitFor('the quota to be in force', async () => (await cluster.get(quota)).status.used);
    await t.rejects(createPod(cluster, hookedPod('unlimited', marking), namespace), /must specify limits.cpu/);
    const resources = { requests: { cpu: '10m' }, limits: { cpu: '500m' } };
    await runsWrapped(
      t,
      await createPod(cluster, hookedPod('limited', marking, { settings, app: { resources } }), namespace),
    );
  },

  async 'a Job completes'(t) {
    const app = { command: ['sh', '-c', 'until [ -e /tmp/ran ]; do sleep 0.1; done; sleep 3'] };
    const { status, pod } = await runJob(cluster, hookedPod(`job-${delivery}`, marking, { settings, app }));
    t.equal(status.succeeded, 1);
    t.match((await pod.get()).status.initContainerStatuses, exactLists([{ state: { terminated: { exitCode: 0 } } }]));
  },

  async 'a bare Pod can be applied twice'(t) {
    const lifecycle = { ...marking, preStop: { httpGet: { port: 8080 } } };
    const manifest = hookedPod(`twice-${delivery}`, lifecycle, { settings: { ...settings, 'prestop-timeout': '2s' } });
    await cluster.apply(manifest);
    const pod = podIn(cluster, manifest.metadata.name);
    const before = await runsWrapped(t, pod);
    await cluster.apply(manifest);
    await cluster.apply(manifest, { args: ['--server-side', '--force-conflicts'] });
    t.strictSame((await pod.get()).spec, before.spec);
  },
});

/** What a pod's hook leaves in /tmp/seen, by whether it was injected. */
async function compare(name, container, manifestFor) {
  const [injected, plain] = await Promise.all(
    [true, false].map(async (inject) => {
      const pod = await createPod(cluster, manifestFor(`${name}-${inject}`, inject));
      const { spec, status } = await pod.ready();
      const wrapped = spec.containers.at(-1).lifecycle.postStart.exec?.command[1] === 'run';
      if (wrapped !== inject) throw new Error(`${name}: wrapped is ${wrapped}`);
      return (await pod.exec(container, ['cat', '/tmp/seen'])).stdout.replaceAll(status.podIP, 'POD_IP');
    }),
  );
  return { injected, plain };
}

async function sameProcess(t) {
  const probe = `{ env; id; pwd; umask; cat /proc/self/limits /proc/self/oom_score_adj; ls /proc/self/fd
    grep -E '^(Sig(Blk|Ign)|Cap|NoNewPrivs|Seccomp)' /proc/self/status; echo "$0"; } >/tmp/seen`;
  const lifecycle = { postStart: { exec: { command: ['sh', '-c', probe, '$(GOMEMLIMIT) --'] } } };
  const env = [{ name: 'GOMEMLIMIT', value: '512Mi' }];
  const app = { env, workingDir: '/etc', securityContext: { runAsUser: 1234, runAsGroup: 5678 } };
  const spec = { hostname: 'same', securityContext: { supplementalGroups: [42] } };
  const { injected, plain } = await compare('process', 'app', (name, inject) =>
    hookedPod(name, lifecycle, { inject, settings, app, spec }),
  );
  t.match(plain, 'GOMEMLIMIT=512Mi');
  // runc orders the environment as it likes.
  t.strictSame(injected.split('\n').sort(), plain.split('\n').sort());
}

function sameRequest(name, volumeMounts) {
  return async (t) => {
    const httpHeaders = [
      { name: 'x-token', value: 'a "b"' },
      { name: 'Accept', value: '' },
    ];
    const lifecycle = { postStart: { httpGet: { port: 'admin', path: 'cgi-bin/hook/a b?c=%20&d', httpHeaders } } };
    const env = [{ name: 'HTTP_PROXY', value: 'http://127.0.0.1:9' }];
    const app = { ports: [{ name: 'admin', containerPort: 8080 }], env, volumeMounts };
    const spec = {
      volumes: [
        { name: 'hosts', downwardAPI: { items: [{ path: 'hosts', fieldRef: { fieldPath: 'metadata.name' } }] } },
      ],
    };
    const record = `env | grep -E '^(HTTP_|REQUEST_|QUERY_|SERVER_PROTOCOL)' >/tmp/seen; printf 'Status: 500\\r\\n\\r\\n'`;
    const { injected, plain } = await compare(name, 'server', (podName, inject) =>
      withServer(hookedPod(podName, lifecycle, { inject, app, spec }), record),
    );
    t.match(plain, 'HTTP_HOST=POD_IP:8080');
    t.equal(injected, plain.replace(/kube-lifecycle\/\S+/, 'kube-lifecycle/1.0'), "but for the kubelet's version");
  };
}

async function floodInLittleMemory(t) {
  const resources = { limits: { cpu: '500m', memory: '64Mi' } };
  const lifecycle = { postStart: shell('yes "a line of output" | head -c 200000000; touch /tmp/ran') };
  const options = { settings: { ...settings, 'hook-output': 'all' }, app: { resources } };
  const pod = await createPod(cluster, hookedPod('flood', lifecycle, options));
  const { spec, status } = await runsWrapped(t, pod);
  t.equal(status.qosClass, 'Guaranteed');
  t.equal(spec.initContainers[0].resources.limits.memory, '32Mi');
  t.match(
    [...status.initContainerStatuses, ...status.containerStatuses],
    exactLists([{ restartCount: 0 }, { restartCount: 0 }]),
  );
  t.match(await pod.logged('postStart succeeded'), 'earlier lines dropped');
}

async function sidecarAsksForLittle(t) {
  const pod = await createPod(
    cluster,
    hookedPod('little', marking, { settings, spec: { securityContext: { runAsUser: 0 } } }),
  );
  const { spec, status } = await runsWrapped(t, pod);
  const [sidecar] = spec.initContainers;
  t.strictSame([sidecar.startupProbe, sidecar.resources], [undefined, {}], 'no probe or CPU limit to slow the start');
  t.equal(status.qosClass, 'BestEffort');
  t.strictSame([...new Set(sidecar.volumeMounts.map(({ name }) => name))], ['gracekeeper'], 'no token');
  t.match(await pod.exec('app', ['touch', '/.gracekeeper/x'], { mayFail: true }), { stderr: /Read-only/ });
}

async function fullQuota(t) {
  const namespace = await cluster.createNamespace('full', { 'gracekeeper.dev/inject': 'enabled' });
  const manifest = readFileSync(new URL('injection/full-quota.yaml', import.meta.url), 'utf8');
  await cluster.apply(manifest, { args: ['--namespace', namespace] });
  const path = `/api/v1/namespaces/${namespace}`;
  const { spec, status } = await waitFor('a ready pod', async () =>
    (await cluster.get(`${path}/pods`)).items.find(({ status }) => status.containerStatuses?.[0].ready),
  );
  t.equal(status.qosClass, 'Burstable');
  // An autoscaler takes a request of zero as given, and fails on one that is missing.
  t.strictSame(spec.initContainers[0].resources, { requests: { cpu: '0', memory: '0' } });
  const quota = await waitFor('the pod to be counted', async () => {
    const { status } = await cluster.get(`${path}/resourcequotas/q`);
    return status.used['requests.cpu'] !== '0' && status;
  });
  t.strictSame(quota.used, quota.hard);
}

async function guaranteedUnderQuota(t) {
  const namespace = await namespaceWith('no-room', 'resourcequotas', { hard: { 'limits.memory': '1Gi' } });
  const limits = { cpu: '100m', memory: '64Mi' };
  const podWith = (name, requests) => hookedPod(name, marking, { settings, app: { resources: { requests, limits } } });
  const pods = `/api/v1/namespaces/${namespace}/pods`;
  const { body, warnings } = await waitFor('the quota to be heeded', async () => {
    const answer = await cluster.request('POST', `${pods}?dryRun=All`, podWith('guaranteed', limits));
    return answer.status === 201 && !answer.body.spec.initContainers && answer;
  });
  t.equal(body.status.qosClass, 'Guaranteed');
  t.match(body.metadata.annotations['injected.gracekeeper.dev/skipped'], /^no-room: a ResourceQuota/);
  t.match(warnings.join(), /did not inject this pod \(no-room/);
  const { spec } = await runsWrapped(t, await createPod(cluster, podWith('burstable', { cpu: '99m' }), namespace));
  const zeros = { cpu: '0', memory: '0' };
  t.strictSame(spec.initContainers[0].resources, { requests: zeros, limits: zeros }, 'a limit of zero is no limit');
}

async function missingImage(t) {
  const pods = '/api/v1/namespaces/default/pods';
  const { spec } = await cluster.send('POST', `${pods}?dryRun=All`, hookedPod('no-image', marking, { settings }));
  spec.initContainers[0].image = 'localhost/absent:test';
  const pod = await createPod(cluster, { metadata: { name: 'no-image' }, spec });
  const failing = ({ status }) => /Image/.test(status.initContainerStatuses?.[0].state.waiting?.reason);
  t.equal((await pod.until('to fail its pull', failing)).status.phase, 'Pending');
  await pod.delete();
  await t.resolves(pod.gone());
  const unasked = await cluster.send(
    'POST',
    `${pods}?dryRun=All`,
    hookedPod('unasked', marking, { settings, inject: false }),
  );
  t.equal(unasked.spec.initContainers, undefined, 'which is why a pod that does not ask is not injected');
}

t.test('injected pods, on a real kubelet', async (t) => {
  cluster = await startCluster(t);
  if (!cluster) return;
  await cluster.imageFromFiles(bareImage, { '/sleep': tool('busybox') }, {});
  const first = await startWebhook(cluster, { policy: { injection: { delivery: 'init' } } });
  await together(t, 'delivered by an init container', eitherDelivery('init'));
  await first.stop();

  const second = await startWebhook(cluster);
  await together(t, 'delivered by the sidecar', eitherDelivery('sidecar'));
  await together(t, 'only the limit changes', {
    'an exec hook is the same process': sameProcess,
    "an httpGet hook is the kubelet's request": sameRequest('request'),
    'also where the pod brings its own /etc/hosts': sameRequest('hosts', [
      { name: 'hosts', mountPath: '/etc/hosts', subPath: 'hosts' },
    ]),
    'a flood of output fits the memory limits': floodInLittleMemory,
    'the sidecar asks for little': sidecarAsksForLittle,
    'a workload that fills its quota has its pod': fullQuota,
    'a Guaranteed pod under a quota is left as it is, and says so': guaranteedUnderQuota,
    "a pod waits for the sidecar's image": missingImage,
  });
  await second.stop();

  const released = await releasedWrapper(t);
  if (!released) return;
  const image = 'localhost/gracekeeper-hook:0.2.0';
  await importWrapper(cluster, image, released);
  const metadata = { name: 'watcher' };
  await cluster.send('POST', '/api/v1/namespaces/default/secrets', { metadata });
  await cluster.send('POST', '/api/v1/namespaces/default/services', { metadata, spec: { ports: [{ port: 80 }] } });
  await startWebhook(cluster, { policy: { injection: { image } }, args: ['--watcher=watcher'] });
  await together(t, 'with the wrapper of 0.2.0 pinned', pinnedWrapperCases(cluster));
});
