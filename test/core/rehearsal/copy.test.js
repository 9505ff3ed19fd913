import t from 'tap';
import { labelSelectorSchema } from '#lib/base/label-selector.js';
import { draftCopy, instrument, labelsOfCopy, ownAntiAffinity, whyOneMoreIsHarmful } from '#lib/core/index.js';
import { asKind, contextOf, exec, injected, KINDS, pod, read } from '../../support/workloads.js';
import { hasFields } from '../../support/lists.js';

const draft = (object, images = {}) => draftCopy(read(object), new Map(Object.entries(images)));
const mounting = (volume, readOnly) =>
  pod({
    container: { volumeMounts: [{ name: 'v', mountPath: '/v', readOnly }] },
    spec: { volumes: [{ name: 'v', ...volume }] },
  });

t.test("a copy cannot reach the original's storage", async (t) => {
  const empty = { emptyDir: {} };
  const rows = [
    [{ persistentVolumeClaim: { claimName: 'data' } }, true, empty],
    [{ nfs: { server: 'nas', path: '/' } }, true, empty],
    [{ csi: { driver: 'disk' } }, false, empty],
    [{ ephemeral: { volumeClaimTemplate: {} } }, false, empty],
    [{ typeOfTomorrow: {} }, false, empty],
    [{ hostPath: { path: '/srv' } }, false, empty],
    [{ hostPath: { path: '/var/run/app' } }, undefined, empty],
    [{ hostPath: { path: '/etc/ssl' } }, true],
    [{ configMap: { name: 'settings' } }],
    [{ secret: { secretName: 'key' } }],
    [{ projected: { sources: [] } }],
    [{ downwardAPI: { items: [] } }],
    [{ image: { reference: 'model:1' } }],
    [{ emptyDir: { medium: 'Memory' } }],
  ];
  for (const [volume, readOnly, expected = volume] of rows)
    t.strictSame(draft(mounting(volume, readOnly)).spec.volumes, [{ name: 'v', ...expected }], JSON.stringify(volume));

  const set = asKind('StatefulSet', pod(), { volumeClaimTemplates: [{ metadata: { name: 'data' } }] });
  t.strictSame(draft(set).spec.volumes, [{ name: 'data', ...empty }], "a StatefulSet's claim");
});

t.test('a copy of any kind loses what ties it to a node, a name or an owner', async (t) => {
  const original = pod({
    container: { ports: [{ containerPort: 80, hostPort: 80 }], volumeDevices: [{ name: 'disk', devicePath: '/d' }] },
    spec: { nodeName: 'n', hostname: 'h', subdomain: 's', priorityClassName: 'high', priority: 9 },
  });
  const own = { finalizers: ['example.com/hold'], ownerReferences: [{ controller: true }] };
  for (const kind of KINDS) {
    const { metadata, spec } = draft(asKind(kind, original, { own }), { web: 'web:2' });
    t.strictSame(spec, { containers: [{ name: 'web', image: 'web:2', ports: [{ containerPort: 80 }] }] }, kind);
    t.strictSame(Object.keys(metadata), ['generateName', 'labels', 'annotations'], kind);
  }
  t.throws(() => draft(original, { wbe: 'web:2' }), /has no container "wbe"/);
});

t.test('what cannot be copied safely is refused, with the reason', async (t) => {
  const privileged = { name: 'setup', securityContext: { privileged: true } };
  const rows = [
    [pod({ spec: { hostNetwork: true } }), /sets hostNetwork/],
    [pod({ spec: { hostPID: true } }), /sets hostPID/],
    [pod({ spec: { hostIPC: true } }), /sets hostIPC/],
    [pod({ others: [privileged] }), /"setup" is privileged/],
    [pod({ spec: { initContainers: [privileged] } }), /"setup" is privileged/],
    [pod({ spec: { os: { name: 'windows' } } }), /runs on Windows/],
    [pod({ preStop: { httpGet: { host: 'registry', port: 80 } } }), /to a host outside the pod/],
    [mounting({ hostPath: { path: '/srv/agent', type: 'Socket' } }), /a socket of its node/],
    [mounting({ hostPath: { path: '/var/run/docker.sock' } }), /a socket of its node/],
    ...['/', '/var', '/run/containerd', '//var/./run/', '/var/lib/kubelet/pods', '/dev'].map((path) => [
      mounting({ hostPath: { path } }, true),
      /a socket of its node/,
    ]),
  ];
  for (const [object, reason] of rows) t.throws(() => draft(asKind('DaemonSet', object)), reason);
});

t.test('one more pod is harmful to a Job, a CronJob, a StatefulSet and a Recreate workload', async (t) => {
  const harmful = KINDS.filter((kind) => whyOneMoreIsHarmful(asKind(kind, pod())));
  t.strictSame(harmful, ['StatefulSet', 'Job', 'CronJob']);
  t.match(whyOneMoreIsHarmful(asKind('Deployment', pod(), { strategy: { type: 'Recreate' } })), /Recreate/);
});

t.test('a copy loses only the labels that it must, and never its NetworkPolicies', async (t) => {
  const selector = (title, matchLabels, matchExpressions) => ({
    title,
    requirements: labelSelectorSchema.parse({ matchLabels, matchExpressions }),
  });
  const labels = { app: 'web', tier: 'front', 'pod-template-hash': 'a1' };
  const kept = (unwanted, policies = []) => Object.keys(labelsOfCopy(labels, unwanted, policies));
  const both = selector('DaemonSet web', { app: 'web', tier: 'front' });
  const policy = selector('NetworkPolicy shut', { app: 'web' });

  t.strictSame(kept([selector('ReplicaSet other', { app: 'db' })]), Object.keys(labels));
  t.strictSame(kept([selector('ReplicaSet web-a1', labels)]), ['app', 'tier']);
  t.strictSame(kept([both], [policy, selector('NetworkPolicy all', {})]), ['app', 'pod-template-hash']);
  t.throws(() => kept([selector('Service peers', { app: 'web' })], [policy]), /Service peers .* NetworkPolicy shut/);
  const allOthers = selector('ReplicaSet rest', {}, [{ key: 'app', operator: 'NotIn', values: ['db'] }]);
  t.throws(() => kept([allOthers]), /ReplicaSet rest would select the copy, and no label would prevent it/);
});

t.test('a copy is never ready, has a deadline, and waits for its postStart under a timeout', async (t) => {
  const admitted = read(injected(pod({ postStart: exec('/warm.sh'), preStop: { sleep: { seconds: 5 } } })));
  const instruments = { observed: ['web'], wrapperImage: 'hook:0.3.0', labels: {}, startSeconds: 60 };
  const { spec } = instrument(admitted, instruments, contextOf());
  const [web, witness] = spec.containers;
  hasFields(t, spec, { activeDeadlineSeconds: 70, readinessGates: [{ conditionType: 'gracekeeper.dev/never-ready' }] });
  t.match(web.lifecycle.postStart.exec.command.join(' '), / observe hook .* --timeout 60s -- \S+ run .* -- \/warm.sh$/);
  t.notOk(web.lifecycle.postStart.exec.command.includes('--hand-over'));
  t.equal(web.startupProbe, undefined);
  t.strictSame(web.lifecycle.preStop, { sleep: { seconds: 5 } });
  t.strictSame([witness.image, witness.lifecycle, witness.env], ['web:1', undefined, undefined]);
});

t.test("a copy escapes its workload's anti-affinity, and no other", async (t) => {
  const term = (app) => ({ topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } });
  const affinity = (...terms) => ({ podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } });
  const labels = { app: 'web', tier: 'front' };
  const original = pod({ labels, spec: { affinity: affinity(term('web'), term('db'), term('web')) } });
  t.strictSame(draft(original).spec.affinity, affinity(term('db')));
  const own = ownAntiAffinity(read(original));
  t.strictSame(labelsOfCopy(labels, [], [], own), { tier: 'front' });
  t.strictSame(labelsOfCopy(labels, [], own, own), labels, 'but keeps a label that a NetworkPolicy goes by');
});
