// Workloads for a drain of node2. Each shape says whether its drain finishes, and which rules the forecast names.
import { busybox } from '../../support/cluster.js';
import { hang, idling, shell } from '../../support/hooked-pod.js';

/** An extended resource, of which node2 has ten and the first node two. */
export const SEAT = 'example.com/seat';

const HOST = 'kubernetes.io/hostname';
const selector = (shape) => ({ matchLabels: { shape } });
const sleeping = (seconds) => ({ lifecycle: { preStop: { sleep: { seconds } } } });
const probe = (script, rest) => ({
  readinessProbe: { ...shell(script), periodSeconds: 2, timeoutSeconds: 30, ...rest },
});

function template(shape, { app, spec, metadata } = {}) {
  const containers = [{ name: 'app', image: busybox, command: idling(), ...app }];
  return {
    metadata: { labels: { shape }, ...metadata },
    spec: { terminationGracePeriodSeconds: 10, containers, ...spec },
  };
}

const object = (apiVersion, kind, name, spec) => ({ apiVersion, kind, metadata: { name }, spec });

const workload = (kind, replicas, pod, rest) => (shape) =>
  object('apps/v1', kind, shape, { replicas, selector: selector(shape), template: template(shape, pod), ...rest });
const deployment = (replicas, pod) => workload('Deployment', replicas, pod);
const budget =
  (spec, suffix = '') =>
  (shape) =>
    object('policy/v1', 'PodDisruptionBudget', shape + suffix, { selector: selector(shape), ...spec });
const job = (pod, rest) => (shape) =>
  object('batch/v1', 'Job', `${shape}-job`, {
    template: template(shape, { ...pod, spec: { restartPolicy: 'Never' } }),
    ...rest,
  });
const barePod =
  (pod, suffix = '') =>
  (shape) => {
    const { metadata, spec } = template(shape, pod);
    return { apiVersion: 'v1', kind: 'Pod', metadata: { name: shape + suffix, ...metadata }, spec };
  };

const agent = (shape) => {
  const labels = { shape, role: 'agent' };
  return workload('DaemonSet', undefined, { metadata: { labels } }, { selector: { matchLabels: labels } })(shape);
};

/** A budget whose selector is wider than the workload's own. */
const sharedBudget = (minAvailable) => (shape) =>
  budget({
    minAvailable,
    selector: { matchExpressions: [{ key: 'shape', operator: 'In', values: [shape, 'other'] }] },
  })(shape);
const onFirstNode = { spec: { nodeName: 'node' } };
const injectedAndHung = (shape, app) =>
  deployment(1, {
    app: { lifecycle: { postStart: hang }, ...app },
    metadata: { labels: { shape, 'gracekeeper.dev/inject': 'enabled' } },
  });
const oneAtATime = budget({ maxUnavailable: 1 });
const seated = { app: { resources: { limits: { [SEAT]: '1' } } } };
const keptApart = {
  requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: HOST, labelSelector: selector('rival') }],
};
const spread = { maxSkew: 1, topologyKey: HOST, whenUnsatisfiable: 'DoNotSchedule', labelSelector: selector('spread') };
const BUDGET = 'budget-blocks-drain';
const ALL_REPLICAS = 'loses-only-replica';

const pinned = { nodeSelector: { [HOST]: 'node2' } };
const fieldOfPods = (shape, path) => ['pods', `--selector=shape=${shape}`, `--output=jsonpath={.items[*]${path}}`];

/**
 * `ready` is the number of pods that become ready, and `least` and `greatest` say how sharp the forecast must be.
 * `leaves` is the arguments of a `kubectl get`, and what that comes to print after the drain.
 */
export const SHAPES = {
  quick: { objects: [deployment(1)], ready: 1, finishes: true, rules: [ALL_REPLICAS] },
  prestop: {
    objects: [deployment(1, { app: sleeping(5) })],
    ready: 1,
    finishes: true,
    least: 5,
    rules: [ALL_REPLICAS],
  },
  killed: {
    objects: [deployment(1, { app: { command: ['sh', '-c', 'sleep 3600; echo'] } })],
    ready: 1,
    finishes: true,
    least: 10,
    rules: [ALL_REPLICAS, 'killed-at-end-of-grace'],
  },
  'in-turn': {
    objects: [deployment(3, { app: { ...sleeping(2), ...probe(':', { initialDelaySeconds: 6 }) } }), oneAtATime],
    ready: 3,
    finishes: true,
    least: 22,
    rules: [],
  },
  stateful: {
    objects: [workload('StatefulSet', 2, { app: sleeping(6) }), oneAtATime],
    ready: 2,
    finishes: true,
    least: 16,
    rules: [],
  },
  destructive: {
    objects: [barePod({ spec: { volumes: [{ name: 'scratch', emptyDir: {} }] } }), job(), agent],
    ready: 4,
    finishes: true,
    rules: ['emptydir-deleted', 'job-starts-again', 'pod-not-replaced'],
  },
  'last-try': {
    objects: [job({ app: sleeping(3) }, { backoffLimit: 0 })],
    ready: 1,
    finishes: true,
    rules: ['job-fails'],
    leaves: [['job/last-try-job', '--output=jsonpath={.status.conditions[0].reason}'], 'BackoffLimitExceeded'],
  },
  homeless: {
    objects: [deployment(1, { spec: pinned })],
    ready: 1,
    finishes: true,
    rules: ['no-other-node'],
    says: /stays Pending/,
    leaves: [fieldOfPods('homeless', '.status.conditions[0].reason'), 'Unschedulable'],
  },
  returning: {
    objects: [deployment(1, { spec: { ...pinned, tolerations: [{ operator: 'Exists' }] } })],
    ready: 1,
    finishes: true,
    rules: ['no-other-node'],
    says: /comes back/,
    leaves: [fieldOfPods('returning', '.spec.nodeName'), 'node2'],
  },
  'handed-over': { objects: [injectedAndHung('handed-over')], ready: 0, finishes: true, rules: [] },
  // A startup probe of its own makes the hook block the kubelet, until the sidecar hears of the eviction from the watcher.
  freed: {
    objects: [injectedAndHung('freed', { startupProbe: shell(':') })],
    ready: 0,
    finishes: true,
    greatest: 25,
    rules: [],
  },
  'room-for-one': { objects: [deployment(2, seated), oneAtATime], ready: 2, finishes: true, least: 5, rules: [] },
  'unready-may-go': {
    objects: [
      deployment(1, { app: probe('false') }),
      budget({ minAvailable: 1, unhealthyPodEvictionPolicy: 'AlwaysAllow' }),
    ],
    ready: 0,
    finishes: true,
    rules: [],
  },

  closed: {
    objects: [deployment(1), budget({ minAvailable: 1 })],
    ready: 1,
    finishes: false,
    rules: [BUDGET],
    says: /needs all/,
  },
  'two-budgets': {
    objects: [deployment(2), oneAtATime, budget({ minAvailable: 1 }, '-too')],
    ready: 2,
    finishes: false,
    rules: [BUDGET],
    says: /same pods/,
  },
  uncountable: {
    objects: [job(), oneAtATime],
    ready: 1,
    finishes: false,
    rules: [BUDGET, 'job-starts-again'],
    says: /no scale/,
  },
  'job-under-budget': {
    objects: [job(), budget({ minAvailable: 1 })],
    ready: 1,
    finishes: false,
    rules: [BUDGET, 'job-starts-again'],
    says: /Leave such pods out/,
  },
  'bare-under-budget': {
    objects: [barePod(), oneAtATime],
    ready: 1,
    finishes: false,
    rules: [BUDGET, 'pod-not-replaced'],
    says: /no controller\. Leave such pods out/,
  },
  spent: {
    objects: [
      deployment(1),
      barePod({ app: { image: 'localhost/absent:test', imagePullPolicy: 'Never' }, ...onFirstNode }, '-broken'),
      sharedBudget(1),
    ],
    ready: 1,
    finishes: false,
    rules: [BUDGET],
    says: /while pod spent-broken is not ready/,
  },
  crashing: {
    objects: [deployment(1, { app: { command: ['false'], ...probe(':') } }), oneAtATime],
    ready: 0,
    finishes: false,
    rules: [BUDGET],
    says: /AlwaysAllow/,
  },
  pinned: {
    objects: [deployment(2, { spec: pinned }), oneAtATime],
    ready: 2,
    finishes: false,
    rules: [BUDGET],
    says: /node does not match the pod's node selector; node2 will be cordoned/,
  },
  'no-room': {
    objects: [deployment(2, { app: { resources: { limits: { [SEAT]: '3' } } } }), oneAtATime],
    ready: 2,
    finishes: false,
    rules: [BUDGET],
    says: /node has no room left/,
  },
  apart: {
    objects: [
      deployment(2, { spec: { affinity: { podAntiAffinity: keptApart } } }),
      oneAtATime,
      () => barePod(onFirstNode)('rival'),
    ],
    ready: 2,
    finishes: false,
    rules: [BUDGET],
    says: /node has a pod that it must not be beside/,
  },
  spread: {
    objects: [
      barePod(onFirstNode, '-a'),
      barePod(onFirstNode, '-b'),
      deployment(2, { spec: { topologySpreadConstraints: [spread] } }),
      sharedBudget(3),
    ],
    ready: 4,
    finishes: false,
    rules: [BUDGET],
    says: /topology spread/,
  },
  hung: {
    objects: [barePod({ app: { lifecycle: { postStart: shell('while true; do sleep 1; done') } } })],
    ready: 0,
    finishes: false,
    rules: ['pod-not-replaced', 'stuck-in-poststart'],
  },
  // Nothing in the cluster says whether a controller will remove a finalizer. None does here.
  finalizer: {
    objects: [barePod({ metadata: { finalizers: ['example.com/keep'] }, spec: { terminationGracePeriodSeconds: 2 } })],
    ready: 1,
    finishes: null,
    rules: ['pod-not-replaced', 'stuck-terminating'],
  },
  // This is drained first, while its hook still runs.
  'slow-poststart': {
    objects: [barePod({ app: { lifecycle: { postStart: shell('sleep 60') } } })],
    ready: 0,
    finishes: true,
    rules: ['pod-not-replaced'],
  },
};
