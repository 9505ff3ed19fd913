import t from 'tap';
import { MAX_CONTAINERS } from '#lib/core/workload/input-limits.js';
import { readWorkload } from '#lib/index.js';
import { formatPath } from '#lib/base/path.js';
import { asKind, exec, pod, read } from '../../support/workloads.js';
import { hasFields } from '../../support/lists.js';

t.test('what is no workload is passed over', async (t) => {
  const others = [
    null,
    'text',
    [],
    { kind: 'Pod' },
    { apiVersion: 'v1', kind: 'Service' },
    { apiVersion: 'v1', kind: 'constructor' },
    { apiVersion: 'batch.volcano.sh/v1alpha1', kind: 'Job', spec: {} },
    { apiVersion: 'argoproj.io/v1alpha1', kind: 'Rollout', spec: { workloadRef: {} } },
  ];
  for (const object of others) t.strictSame(readWorkload(object), { type: 'other' }, JSON.stringify(object));
});

t.test('a field of the wrong type is named with its cause, and its value is not', async (t) => {
  const many = Array.from({ length: MAX_CONTAINERS }, () => ({ name: 'a' }));
  const rows = [
    [
      asKind('Deployment', pod({ grace: '30' })),
      'spec.template.spec.terminationGracePeriodSeconds: expected a number, found a string: write a number without quotes',
    ],
    [pod({ grace: 1.5 }), 'spec.terminationGracePeriodSeconds: expected a whole number of seconds'],
    [
      pod({ preStop: exec('sleep', 5) }),
      'spec.containers[0].lifecycle.preStop.exec.command[1]: expected a string, found a number: put it in quotes',
    ],
    [
      pod({ preStop: { exec: { command: 'login s3cret' } } }),
      'spec.containers[0].lifecycle.preStop.exec.command: expected a list, found a string',
    ],
    [pod({ spec: { containers: { web: {} } } }), 'spec.containers: expected a list, found a mapping'],
    [{ apiVersion: 'apps/v1', kind: 'Deployment' }, 'spec.template: is missing'],
    [
      asKind('Job', pod(), { activeDeadlineSeconds: true }),
      'spec.activeDeadlineSeconds: expected a number, found a boolean',
    ],
    [
      pod({ container: { env: Array(100_000).fill(1) } }),
      'spec.containers[0].env[0]: expected a mapping, found a number',
    ],
    [pod({ others: many }), `spec.containers: more than ${MAX_CONTAINERS} containers`],
  ];
  for (const [object, expected] of rows) {
    t.strictSame(
      readWorkload(object).problems.map(({ path, message }) => `${formatPath(path)}: ${message}`),
      [expected],
    );
  }
});

t.test('empty fields, and slips in fields that no rule depends on, do not stop the reading', async (t) => {
  const container = {
    lifecycle: { preStop: null, postStart: {} },
    env: [{ name: 'PORT', value: 80 }],
    args: [80],
    ports: null,
  };
  const { containers } = read(
    pod({ container, labels: { canary: true }, spec: { initContainers: null, volumes: null } }),
  );
  hasFields(t, containers, [{ name: 'web', spec: { env: [{ value: '80' }] } }]);
  t.strictSame(containers[0].hooks, []);
});

t.test('containers come in start order, with their roles', async (t) => {
  const { containers } = read(
    pod({ spec: { initContainers: [{ name: 'a' }, { name: 'b', restartPolicy: 'Always' }] } }),
  );
  t.strictSame(
    containers.map(({ name, role }) => `${name} ${role}`),
    ['a init', 'b sidecar', 'web app'],
  );
});

t.test('a pod that is still to be named goes by its prefix, and only a controller counts as one', async (t) => {
  const owned = (controller) => ({ ...pod(), metadata: { generateName: 'shop-', ownerReferences: [{ controller }] } });
  t.hasStrict(read(owned(true)), { name: 'shop-', controlled: true });
  t.hasStrict(read(owned(false)), { controlled: false });
});
