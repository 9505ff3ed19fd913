// The rule budget-blocks-drain on files, where a budget's pods are counted from the workloads beside it.
import t from 'tap';
import { folderWith, gracekeeper } from '../support/cli.js';
import { asKind, pod } from '../support/workloads.js';

const workload = (kind, replicas, name = 'web') =>
  asKind(kind, pod({ labels: { app: 'web', track: name } }), { replicas, own: { name } });
const web = (replicas) => workload('Deployment', replicas);
const budget = (spec, name = 'web') => ({
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name },
  spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
});
const scaler = (kind, spec) => ({
  apiVersion: 'x/v1',
  kind,
  metadata: { name: 'web' },
  spec: { scaleTargetRef: { kind: 'Deployment', name: 'web' }, ...spec },
});
const autoscaler = (minReplicas, maxReplicas) => scaler('HorizontalPodAutoscaler', { minReplicas, maxReplicas });
const one = budget({ minAvailable: 1 });
const expression = (operator, values) => ({ selector: { matchExpressions: [{ key: 'app', operator, values }] } });

const ROWS = {
  'one replica of one': ['warning', web(1), one],
  'one by default': ['warning', web(), one],
  'more than there are': ['warning', workload('StatefulSet', 2), budget({ minAvailable: 3 })],
  'a share that rounds up to all': ['warning', web(3), budget({ minAvailable: '80%' })],
  'no pod unavailable': ['warning', web(9), budget({ maxUnavailable: 0 })],
  'no share unavailable': ['warning', web(), autoscaler(2, 9), budget({ maxUnavailable: '0%' })],
  'all available': ['warning', web(9), budget({ minAvailable: '100%' })],
  'two budgets': ['warning', web(9), one, budget({ maxUnavailable: 2, ...expression('Exists') }, 'all')],
  'an empty selector': ['warning', web(1), budget({ minAvailable: 1, selector: {} })],
  'an expression': ['warning', web(1), budget({ minAvailable: 1, ...expression('In', ['api', 'web']) })],
  'an autoscaler that cannot scale': ['warning', web(), autoscaler(1, 1), one],
  "at an autoscaler's minimum": ['note', web(), autoscaler(1, 5), one],
  'above it': [null, web(), autoscaler(2, 5), one],
  "above KEDA's": [null, web(), scaler('ScaledObject', { minReplicaCount: 2 }), one],
  'one to spare': [null, web(2), one],
  'a share that leaves one': [null, web(5), budget({ minAvailable: '80%' })],
  'a share that rounds up to one': [null, web(1), budget({ maxUnavailable: '10%' })],
  'none needed': [null, web(1), budget({ minAvailable: 0 })],
  'a canary beside it': [null, web(1), workload('Deployment', 1, 'canary'), one],
  'scaled to zero': [null, web(0), one],
  'a DaemonSet': [null, workload('DaemonSet'), budget({ maxUnavailable: 0 })],
  'a Job': [null, workload('Job'), one],
  'other pods': [null, web(1), budget({ minAvailable: 1, ...expression('NotIn', ['web']) })],
  'no selector': [null, web(1), budget({ minAvailable: 1, selector: null })],
  'a malformed budget': [null, web(1), budget({ minAvailable: 'one' })],
};

t.test('a budget is reported if it can allow no eviction', async (t) => {
  const rows = Object.entries(ROWS);
  const fileOf = ([, [, ...objects]], index) => {
    const items = objects.map((object) => ({
      ...object,
      metadata: { ...object.metadata, namespace: `case-${index}` },
    }));
    return [`${index}.json`, JSON.stringify({ apiVersion: 'v1', kind: 'List', items })];
  };
  const { stdout } = await gracekeeper(['check', '--format=json', folderWith(t, Object.fromEntries(rows.map(fileOf)))]);
  const findings = JSON.parse(stdout).findings.filter(({ rule }) => rule === 'budget-blocks-drain');
  rows.forEach(([name, [severity]], index) => {
    const found = findings.filter(({ workload }) => workload.namespace === `case-${index}`);
    t.strictSame(
      found.map((finding) => finding.severity),
      severity ? [severity] : [],
      name,
    );
  });
});
