import fc from 'fast-check';
import { shell } from './reviews.js';

const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const rarely = (arbitrary) => fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, arbitrary);
const some = (...values) => fc.constantFrom(...values);

const script = some(
  '/app/hook hunter2',
  'sleep 2',
  'sleep 400',
  'until login hunter2; do sleep 1; done',
  'timeout 10 /app/hook',
  'nohup /app/daemon hunter2 &',
  'if "hunter2',
  'echo $(TOKEN) é\n\t$HOME',
);
const handler = fc.oneof(
  { weight: 4, arbitrary: script.map(shell) },
  fc.array(fc.string({ minLength: 1 }), { minLength: 1, maxLength: 3 }).map((command) => ({ exec: { command } })),
  fc.record({
    httpGet: fc.record({
      port: some(8080, 'http', 'absent'),
      path: maybe(some('/warm?token=hunter2', '/')),
      host: rarely(some('example.invalid')),
      httpHeaders: rarely(some([{ name: 'Token', value: 'hunter2' }])),
    }),
  }),
  some({ sleep: { seconds: 1 } }, { tcpSocket: { port: 8080 } }),
);

const guaranteed = { cpu: '500m', memory: '256Mi' };
const resources = some(
  undefined,
  { limits: guaranteed },
  { requests: guaranteed, limits: guaranteed },
  { requests: { cpu: '100m' } },
  { requests: { cpu: '0', memory: '0' } },
  { limits: { memory: '128Mi' } },
  { limits: { cpu: '200m', memory: '32Mi' } },
  { requests: { cpu: '100m', memory: '64Mi' }, limits: guaranteed },
  { requests: { 'ephemeral-storage': '1Gi' } },
);
const container = fc.record({
  image: some('example.invalid/web:1', 'gcr.io/distroless/static'),
  env: maybe(some([{ name: 'TOKEN', value: 'hunter2' }])),
  ports: rarely(some([{ name: 'http', containerPort: 8080 }])),
  resources,
  volumeMounts: maybe(some([{ name: 'data', mountPath: '/data' }], [{ name: 'data', mountPath: '/.gracekeeper' }])),
  lifecycle: fc.record({ postStart: maybe(handler), preStop: maybe(handler) }),
});
const initContainer = fc.oneof(
  container.map((spec) => ({ ...spec, restartPolicy: 'Always' })),
  container.map((spec) => ({ ...spec, lifecycle: undefined })),
);
const timeout = rarely(some('5', '90s,app0=5m', 'none', 'soon'));

const parts = fc.record({
  annotations: fc.record({
    'gracekeeper.dev/poststart-timeout': timeout,
    'gracekeeper.dev/prestop-timeout': timeout,
    'gracekeeper.dev/prestop-on-timeout': rarely(some('kill', 'detach')),
    'gracekeeper.dev/hook-output': rarely(some('all', 'none')),
  }),
  containers: fc.array(container, { minLength: 1, maxLength: 3 }),
  initContainers: fc.array(initContainer, { maxLength: 2 }),
  firstInitName: rarely(some('restore-wait', 'gracekeeper')),
  sameResources: maybe(resources),
  extraVolume: rarely(some('gracekeeper', 'cache')),
  spec: fc.record({
    terminationGracePeriodSeconds: maybe(some(1, 20, 30, 900)),
    activeDeadlineSeconds: rarely(some(10, 3600)),
    restartPolicy: maybe(some('Always', 'OnFailure', 'Never')),
    securityContext: rarely(some({ runAsUser: 0 }, { runAsNonRoot: true }, { runAsUser: 1000, fsGroup: 1000 })),
    os: rarely(some({ name: 'linux' })),
    imagePullSecrets: rarely(some([{ name: 'registry' }])),
    resources: rarely(some({ limits: { cpu: '4', memory: '4Gi' } })),
  }),
});

/** Pods that Kubernetes accepts, varied in all that injection has to take into account. */
export const validPods = parts.map(({ annotations, sameResources, firstInitName, extraVolume, spec, ...lists }) => {
  const named = (list, prefix) =>
    list.map((item, index) => ({ ...item, name: `${prefix}${index}`, resources: sameResources ?? item.resources }));
  const [containers, initContainers] = [named(lists.containers, 'app'), named(lists.initContainers, 'init')];
  if (firstInitName && initContainers[0]) initContainers[0].name = firstInitName;
  const isMounted = [...containers, ...initContainers].some(({ volumeMounts }) => volumeMounts);
  const volumes = [isMounted && 'data', extraVolume].filter(Boolean).map((name) => ({ name, emptyDir: {} }));
  const absentIfEmpty = (list) => (list.length > 0 ? list : undefined);
  const all = { ...spec, containers, initContainers: absentIfEmpty(initContainers), volumes: absentIfEmpty(volumes) };
  return JSON.parse(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p', annotations }, spec: all }));
});

const oddValue = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.string({ unit: 'binary' }),
  some(null, {}, [], [null], -1, 2 ** 63, 'x\n'.repeat(300), { toString: 1, valueOf: 1 }),
  some('{"__proto__": {"polluted": 1}}', '{"constructor": {"prototype": {"polluted": 1}}}').map(JSON.parse),
);

/** The values of `arbitrary`, with a few of their fields, at any depth, replaced by something odd. */
export function damaged(arbitrary) {
  return fc.tuple(arbitrary, fc.array(fc.tuple(fc.nat(), oddValue), { maxLength: 3 })).map(([original, changes]) => {
    const copy = JSON.parse(JSON.stringify(original));
    for (const [choice, value] of changes) {
      const fields = [...fieldsOf(copy)];
      const [parent, key] = fields[choice % fields.length];
      parent[key] = structuredClone(value);
    }
    return copy;
  });
}

function* fieldsOf(value) {
  if (typeof value !== 'object' || value === null) return;
  for (const key of Object.keys(value)) {
    yield [value, key];
    yield* fieldsOf(value[key]);
  }
}
