import t from 'tap';
import { inject } from '#lib/index.js';
import { parseKubernetesVersion } from '#lib/core/index.js';
import { applyPatch, contextOf, exec, injected, pod, read, restore } from '../../support/workloads.js';

const WRAPPER = '/.gracekeeper/gracekeeper-hook';
const postStart = exec('warm', '--all');
const sidecarOf = (object, context) =>
  injected(object, context).spec.initContainers?.find(({ name }) => name === 'gracekeeper');

// Running pods carry all of this, so a change here needs a way to go on reading the old form.
t.test('the injected pod', async (t) => {
  t.strictSame(injected(pod({ postStart })).spec, {
    containers: [
      {
        name: 'web',
        image: 'web:1',
        lifecycle: {
          postStart: exec(
            ...`${WRAPPER} run --hook postStart --timeout 300s --on-timeout kill --container web --output none --hand-over -- warm --all`.split(
              ' ',
            ),
          ),
        },
        startupProbe: {
          exec: { command: [WRAPPER, 'await', '--container', 'web'] },
          timeoutSeconds: 2410,
          periodSeconds: 1,
          failureThreshold: 1,
        },
        volumeMounts: [{ name: 'gracekeeper', mountPath: '/.gracekeeper', readOnly: true }],
      },
    ],
    volumes: [{ name: 'gracekeeper', emptyDir: { medium: 'Memory', sizeLimit: '16Mi' } }],
    initContainers: [
      {
        name: 'gracekeeper',
        image: contextOf().policy.injection.image,
        imagePullPolicy: 'IfNotPresent',
        command: ['/gracekeeper-hook', 'sidecar'],
        restartPolicy: 'Always',
        lifecycle: { postStart: exec('/gracekeeper-hook', 'install') },
        env: [
          { name: 'GRACEKEEPER_DOUBLE_TIMEOUT', value: 'web' },
          { name: 'GRACEKEEPER_KEEP_OUTPUT', value: 'true' },
          ...['namespace', 'name', 'uid'].map((field) => ({
            name: `GRACEKEEPER_POD_${field.toUpperCase()}`,
            valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: `metadata.${field}` } },
          })),
        ],
        resources: {},
        securityContext: {
          allowPrivilegeEscalation: false,
          capabilities: { drop: ['ALL'] },
          readOnlyRootFilesystem: true,
          runAsNonRoot: true,
          seccompProfile: { type: 'RuntimeDefault' },
        },
        volumeMounts: [
          { name: 'gracekeeper', mountPath: '/.gracekeeper' },
          { name: 'gracekeeper', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
        ],
      },
    ],
  });
});

t.test('an httpGet becomes a command that carries it whole, with its port resolved', async (t) => {
  const httpGet = { port: 'http', path: '/warm?all', httpHeaders: [{ name: 'Host', value: 'a' }] };
  const object = injected(
    pod({ postStart: { httpGet }, container: { ports: [{ name: 'http', containerPort: 8080 }] } }),
  );
  const handler = object.spec.containers[0].lifecycle.postStart;
  t.strictSame(Object.keys(handler), ['exec']);
  t.strictSame(handler.exec.command.slice(-5, -1), [WRAPPER, 'http-get', '--port', '8080']);
  t.strictSame(JSON.parse(handler.exec.command.at(-1)), httpGet);
});

t.test('an init container makes the copy when asked to, and where there are no native sidecars', async (t) => {
  for (const context of [
    { policy: { injection: { delivery: 'init' } } },
    { kubernetesVersion: parseKubernetesVersion('1.28') },
  ]) {
    const { command, restartPolicy, lifecycle } = sidecarOf(pod({ postStart }), context);
    t.strictSame([command, restartPolicy, lifecycle], [['/gracekeeper-hook', 'install'], undefined, undefined]);
  }
});

t.test("the sidecar is first, but behind Velero's restore-wait", async (t) => {
  const order = (...names) =>
    injected(pod({ postStart, spec: { initContainers: names.map((name) => ({ name })) } })).spec.initContainers.map(
      ({ name }) => name,
    );
  t.strictSame(order('migrate'), ['gracekeeper', 'migrate']);
  t.strictSame(order('restore-wait', 'migrate'), ['restore-wait', 'gracekeeper', 'migrate']);
});

t.test("the sidecar's security context suits the pod", async (t) => {
  t.equal(sidecarOf(pod({ postStart, spec: { securityContext: { runAsUser: 0 } } })).securityContext.runAsUser, 65532);
  t.notOk(sidecarOf(pod({ postStart }), { policy: { provider: 'openshift' } }).securityContext.seccompProfile);
  const idsBeside = (...contexts) => {
    const [own, ...others] = contexts.map((securityContext, index) => ({ name: `c${index}`, securityContext }));
    const { runAsUser, runAsGroup } = sidecarOf(pod({ postStart, container: own, others })).securityContext;
    return [runAsUser, runAsGroup];
  };
  t.strictSame(idsBeside({ runAsUser: 0, runAsGroup: 7 }, { runAsUser: 1000, runAsGroup: 7 }), [1000, 7]);
  t.strictSame(idsBeside({ runAsUser: 1000 }, {}), [undefined, undefined], 'only ids that all the others set');
  t.strictSame(idsBeside({ runAsUser: 0, runAsGroup: 0 }), [undefined, undefined], 'and never root');
});

t.test("Velero does not back up the wrapper's volume, and a restored pod is still ours", async (t) => {
  const excludes = 'backup.velero.io/backup-volumes-excludes';
  const excludedBy = (annotations) => injected(pod({ postStart, annotations })).metadata.annotations[excludes];
  t.equal(excludedBy({}), 'gracekeeper');
  t.equal(excludedBy({ [excludes]: 'cache' }), 'cache,gracekeeper');
  const restored = injected(pod({ postStart }));
  const volumeMounts = [{ name: 'gracekeeper', mountPath: '/restores/gracekeeper' }];
  restored.spec.initContainers.unshift({ name: 'restore-wait', volumeMounts });
  t.strictSame(inject(read(restored), contextOf()).plan.skips, []);
  t.strictSame(injected(restored), restored);
});

const PULL = { policy: { injection: { imagePullSecrets: ['ours', 'shared'] } } };

t.test("the policy's pull secrets are added once", async (t) => {
  const { spec } = injected(pod({ postStart, spec: { imagePullSecrets: [{ name: 'shared' }] } }), PULL);
  t.strictSame(spec.imagePullSecrets, [{ name: 'shared' }, { name: 'ours' }]);
});

t.test('the sidecar sets what all the other containers set', async (t) => {
  const sized = (resources, spec, others) => pod({ postStart, container: { resources }, spec, others });
  const ranges = (...limits) => ({ limitRanges: [{ spec: { limits } }] });
  const burstable = { requests: { cpu: '1', memory: '1Gi' }, limits: { cpu: '2', memory: '1Gi' } };
  const small = { cpu: '100m', memory: '32Mi' };
  const noCpu = { requests: { cpu: '0', memory: '16Mi' }, limits: { cpu: '0', memory: '32Mi' } };
  const zeros = { requests: { cpu: '0', memory: '0' }, limits: { cpu: '0', memory: '0' } };
  const quota = (names, spec) => ({
    resourceQuotas: [{ spec: { hard: Object.fromEntries(names.map((name) => [name, '100'])), ...spec } }],
  });
  const ofClass = (operator, values) =>
    quota(['cpu'], { scopeSelector: { matchExpressions: [{ scopeName: 'PriorityClass', operator, values }] } });
  const fixed = (spec) => sized({ limits: { cpu: '1', memory: '1Gi' } }, spec);
  const disk = (amount) => ({ 'ephemeral-storage': amount });
  const guaranteed = (cpu) => ({ requests: { ...small, cpu }, limits: { ...small, cpu } });
  const defaults = { type: 'Container', default: burstable.limits, defaultRequest: burstable.requests };
  const rows = [
    [
      'Guaranteed',
      sized({ limits: { cpu: 0.5, memory: '1G' }, requests: { cpu: '500m', memory: '1e9' } }),
      guaranteed('25m'),
    ],
    ...Object.entries({ '100m': '25m', 1: '50m', 8: '100m' }).map(([cpu, own]) => [
      `Guaranteed with ${cpu}, whose utilization the sidecar must not water down`,
      sized({ limits: { cpu, memory: '1Gi' } }),
      guaranteed(own),
    ]),
    ['Burstable', sized(burstable), noCpu],
    ['a CPU limit alone', sized({ limits: { cpu: '1' } }), { requests: { cpu: '0' }, limits: { cpu: '0' } }],
    [
      'not set on all',
      sized(burstable, {}, [{ name: 'b', resources: { requests: { cpu: '1' } } }]),
      { requests: { cpu: '0' } },
    ],
    [
      'requests that only an ordinary init container lacks, as an autoscaler needs',
      sized(burstable, { initContainers: [{ name: 'migrate' }] }),
      { requests: noCpu.requests },
    ],
    [
      'nothing that a native sidecar lacks',
      sized(burstable, { initContainers: [{ name: 'a', restartPolicy: 'Always' }] }),
      {},
    ],
    ['BestEffort with zeros', sized({ requests: { cpu: '0' } }), { requests: { cpu: '0' } }],
    ['pod-level resources', sized(burstable, { resources: burstable }), {}],
    ...Object.entries({
      'a pod-level limit that 1.37 would sum up, and the class with it': ['1', undefined, '1.37'],
      'a limit to keep that sum, where it stays within the request': [
        '2',
        { requests: { cpu: '0' }, limits: { cpu: '100m' } },
        '1.37',
      ],
      'nothing before 1.37, where the sum is made before admission': ['1', {}, '1.36'],
    }).map(([name, [cpu, expected, version]]) => [
      name,
      sized({ limits: { cpu: '1' } }, { resources: { requests: { cpu } } }),
      expected,
      { kubernetesVersion: parseKubernetesVersion(version) },
    ]),
    [
      'minimums',
      sized(burstable),
      { requests: { cpu: '250m', memory: '100000000' }, limits: { cpu: '250m', memory: '100000000' } },
      ranges({ type: 'Container', min: { cpu: '0.25', memory: '100M' } }),
    ],
    [
      'a ratio',
      sized(burstable),
      { requests: { cpu: '50m', memory: '32Mi' }, limits: small },
      ranges({ type: 'Container', maxLimitRequestRatio: { cpu: '2', memory: '1' } }),
    ],
    [
      'a ratio in a small pod',
      sized({ requests: { cpu: '400m' }, limits: { cpu: '800m' } }),
      { requests: { cpu: '20m' }, limits: { cpu: '40m' } },
      ranges({ type: 'Container', maxLimitRequestRatio: { cpu: '2' } }),
    ],
    [
      'a low CPU maximum',
      sized({ limits: { cpu: '50m' } }),
      { requests: { cpu: '0' }, limits: { cpu: '0' } },
      ranges({ type: 'Container', max: { cpu: '50m' } }),
    ],
    ['a pod at its maximum', sized(burstable), undefined, ranges({ type: 'Pod', max: { memory: '1Gi' } })],
    ['a pod at its maximum of CPU', sized(burstable), noCpu, ranges({ type: 'Pod', max: { cpu: '2', memory: '2Gi' } })],
    [
      'the class that defaults give',
      sized({}),
      guaranteed('50m'),
      ranges({ type: 'Container', default: { cpu: '1', memory: '1Gi' } }),
    ],
    [
      'a quota on requests',
      sized(burstable),
      { ...noCpu, requests: zeros.requests },
      quota(['cpu', 'requests.memory']),
    ],
    ['a quota on limits, which no request may exceed', sized(burstable), zeros, quota(['limits.memory'])],
    ['a quota whose defaults we cannot see', sized({}), { requests: { memory: '0' } }, quota(['memory'])],
    ['a quota on objects', fixed(), guaranteed('50m'), quota(['pods', 'requests.storage'])],
    ['Guaranteed under a quota', fixed(), undefined, quota(['limits.cpu'])],
    [
      'the same with an init container, which adds nothing',
      fixed(),
      guaranteed('50m'),
      { ...quota(['cpu']), policy: { injection: { delivery: 'init' } } },
    ],
    [
      'a minimum under a quota',
      sized(burstable),
      undefined,
      { ...quota(['memory']), ...ranges({ type: 'Container', min: { memory: '4Mi' } }) },
    ],
    [
      'Autopilot under a quota',
      sized(burstable),
      undefined,
      { ...quota(['cpu']), policy: { provider: 'gke-autopilot' } },
    ],
    [
      'a quota that counts the pod-level amounts',
      sized({}, { resources: burstable }),
      {},
      quota(['cpu', 'limits.memory']),
    ],
    ['a quota for pods with a deadline', fixed(), guaranteed('50m'), quota(['cpu'], { scopes: ['Terminating'] })],
    [
      'and a pod with one',
      fixed({ activeDeadlineSeconds: 600 }),
      undefined,
      quota(['cpu'], { scopes: ['Terminating'] }),
    ],
    ['a quota for another class', fixed({ priorityClassName: 'low' }), guaranteed('50m'), ofClass('In', ['high'])],
    ['a quota for its class', fixed({ priorityClassName: 'high' }), undefined, ofClass('In', ['high'])],
    ['a quota for all other classes', fixed(), undefined, ofClass('NotIn', ['high'])],
    ['a quota for any class', fixed(), guaranteed('50m'), ofClass('Exists')],
    ['a limit on disk', sized({ limits: disk('1Gi') }), { requests: disk('0'), limits: disk('1024Mi') }],
    [
      'under a quota',
      sized({ limits: disk('1Gi') }),
      { requests: disk('0'), limits: disk('0') },
      quota(['limits.ephemeral-storage']),
    ],
    ["no zero that would be the pod's whole limit on disk", sized({}), {}, quota(['limits.ephemeral-storage'])],
    [
      'defaults that pod-level resources have no room for',
      sized(burstable, { resources: burstable }),
      undefined,
      ranges(defaults),
    ],
  ];
  for (const [name, object, expected, context] of rows) {
    t.strictSame(sidecarOf(object, context)?.resources, expected, name);
    if (!expected) t.strictSame(inject(read(object), contextOf(context)).plan.skips, [{ reason: 'no-room' }]);
  }
});

t.test('each missing part is put back', async (t) => {
  const whole = injected(pod({ postStart }));
  const losses = {
    hook: ({ containers: [web] }) => (web.lifecycle = { postStart }),
    mount: ({ containers: [web] }) => delete web.volumeMounts,
    probe: ({ containers: [web] }) => delete web.startupProbe,
    volume: (spec) => (spec.volumes = null),
    sidecar: (spec) => (spec.initContainers = []),
  };
  for (const [part, lose] of Object.entries(losses)) {
    const damaged = structuredClone(whole);
    lose(damaged.spec);
    t.strictSame(injected(damaged), whole, part);
  }
});

t.test('the sidecar follows when a later webhook gives the other containers resources', async (t) => {
  const requests = { cpu: '1', memory: '1Gi' };
  const afterwards = (before, after, own) => {
    const object = injected(pod({ postStart, container: { resources: before } }));
    object.spec.containers[0].resources = after;
    if (own !== undefined) object.spec.initContainers[0].resources = own;
    return sidecarOf(object).resources;
  };
  const small = { cpu: '0', memory: '16Mi' };
  const equal = { cpu: '50m', memory: '32Mi' };
  t.strictSame(afterwards({}, { requests }), { requests: small });
  t.strictSame(afterwards({}, { requests }, null), { requests: small });
  t.strictSame(afterwards({ limits: { cpu: '1' } }, { limits: requests }), { requests: equal, limits: equal });
  const storage = { 'ephemeral-storage': '1Gi' };
  t.strictSame(afterwards({}, { requests }, { requests: storage }), { requests: { ...storage, ...small } });
  t.strictSame(afterwards({}, { requests }, { limits: requests }), { limits: requests }, 'unless it got some too');
});

t.test('an update of a Pod', async (t) => {
  const annotations = { 'gracekeeper.dev/prestop-timeout': '9s' };
  const original = pod({
    postStart,
    preStop: { httpGet: { port: 80 } },
    annotations,
    spec: { initContainers: [{ name: 'a' }] },
  });
  const old = injected(original, PULL);
  const restored = (object) => applyPatch(object, restore(object, old, ['ours', 'shared']));

  t.strictSame(restore(old, old), [], 'is left alone when nothing was lost');
  t.strictSame(restore(original, original), [], 'is not injected');
  t.strictSame(restored(original), old, 'gets back all that a replace took away');

  const merged = structuredClone(old);
  const { lifecycle } = merged.spec.containers[0];
  lifecycle.postStart = postStart;
  lifecycle.preStop.httpGet = { port: 80, path: '/', scheme: 'HTTP' };
  t.strictSame(restored(merged), old, 'gets back the hooks that an apply merged over');

  lifecycle.postStart = exec('other');
  t.strictSame(
    restored(merged).spec.containers[0].lifecycle.postStart,
    exec('other'),
    'keeps a real change, for the API server to refuse',
  );
});

const withContainers = (...containers) =>
  pod({ spec: { containers: containers.map((fields, index) => ({ name: `c${index}`, image: 'web:1', ...fields })) } });
const hooked = { lifecycle: { postStart } };

t.test('the sidecar has the SELinux level that the containers with hooks share', async (t) => {
  const at = (level) => ({ securityContext: { seLinuxOptions: { level, type: 'spc_t' } } });
  for (const [containers, expected] of [
    [[{ ...hooked, ...at('s0:c1,c2') }, at('s0:c3,c4'), {}], { level: 's0:c1,c2' }],
    [[{ ...hooked, ...at('s0:c1,c2') }, hooked], undefined],
    [[hooked, at('s0:c1,c2')], undefined],
  ]) {
    t.strictSame(sidecarOf(withContainers(...containers)).securityContext.seLinuxOptions, expected);
  }
});

t.test("on GKE Autopilot the sidecar leaves no request to Autopilot's defaults", async (t) => {
  const autopilot = { policy: { provider: 'gke-autopilot' } };
  const requests = { 'ephemeral-storage': '100Mi', cpu: '10m', memory: '16Mi' };
  const disk = (amount) => ({ resources: { requests: { 'ephemeral-storage': amount } } });
  for (const [name, containers, expected] of [
    ['no request', [hooked], { requests }],
    ['room on disk', [{ ...hooked, ...disk('9Gi') }], { requests }],
    ['the most disk that a pod may have', [{ ...hooked, ...disk('10Gi') }], undefined],
    ['as much with the default of another container', [{ ...hooked, ...disk('9Gi') }, {}], undefined],
    ['a class with more disk', [{ ...hooked, ...disk('100Gi') }], { requests }],
  ]) {
    t.strictSame(sidecarOf(withContainers(...containers), autopilot)?.resources, expected, name);
  }
  const once = injected(withContainers(hooked), autopilot);
  t.strictSame(injected(once, autopilot), once, 'a second injection changes nothing');
  t.strictSame(
    sidecarOf(withContainers({ ...hooked, ...disk('10Gi') }), { policy: { provider: 'gke' } }).resources,
    {},
  );
});
