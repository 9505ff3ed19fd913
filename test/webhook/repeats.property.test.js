import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { mutate } from '#lib/webhook/mutate.js';
import { rememberingPods } from '#lib/webhook/repeats.js';
import { validate } from '#lib/webhook/validate.js';
import { readRequest } from '#lib/webhook/wire.js';
import { parsePolicy } from '#lib/index.js';
import { property } from '../support/property.js';
import { damaged, validPods } from './arbitraries.js';
import { OPAQUE, pod, reviewOf } from './reviews.js';

const policy = parsePolicy({ mode: 'enforce', exemptions: { users: ['exempt'], namespaces: ['exempt'] } });

function ask(decide, object, { context, ...request } = {}) {
  const body = Buffer.from(JSON.stringify(reviewOf(object, request)));
  return decide(readRequest(body), { policy, ...context }, body);
}

/** The pod as the API server sends one replica of it. */
function replica(template, suffix) {
  const { metadata, spec, ...rest } = structuredClone(template);
  const name = `kube-api-access-${suffix}`;
  spec.volumes = [...(spec.volumes ?? []), { name, projected: {} }];
  for (const container of [...spec.containers, ...(spec.initContainers ?? [])]) {
    const mountPath = '/var/run/secrets/kubernetes.io/serviceaccount';
    container.volumeMounts = [...(container.volumeMounts ?? []), { name, mountPath }];
  }
  const own = { name: `web-${suffix}`, uid: suffix, creationTimestamp: suffix, managedFields: [{ time: suffix }] };
  return { ...rest, metadata: { ...metadata, ...own }, spec };
}

const circumstances = fc.constantFrom(
  {},
  { namespace: 'exempt' },
  { userInfo: { username: 'exempt' } },
  { context: { policy: parsePolicy({ mode: 'audit', injection: { delivery: 'init' } }) } },
  { context: { namespaceLabels: { 'gracekeeper.dev/mode': 'warn' } } },
  { context: { kubernetesVersion: { major: 1, minor: 25 } } },
  { context: { limitRanges: [{ spec: { limits: [{ type: 'Container', min: { cpu: '90m', memory: '60Mi' } }] } }] } },
);

property(
  t,
  'remembering changes no decision, whatever differs from one pod to the next',
  fc.property(fc.constantFrom(validate, mutate), validPods, fc.gen(), (decide, template, draw) => {
    const remembering = rememberingPods(decide);
    const steps = [
      [replica(template, 'aaaaa')],
      [replica(template, 'bbbbb')],
      [replica(template, 'ccccc'), draw(() => circumstances)],
      [replica(template, 'ddddd')],
      [draw(damaged, fc.constant(replica(template, 'eeeee')))],
    ];
    for (const step of steps) assert.deepEqual(ask(remembering, ...step), ask(decide, ...step));
  }),
  { numRuns: 500 },
);

t.test('the pods of a rollout are decided once, and only so many rollouts are remembered', async (t) => {
  let decisions = 0;
  const remembering = rememberingPods((...args) => (decisions++, mutate(...args)));
  for (const suffix of ['aaaaa', 'bbbbb', 'ccccc']) ask(remembering, replica(pod(OPAQUE), suffix));
  t.equal(decisions, 1);
  for (let index = 0; index < 32; index++) ask(remembering, pod(OPAQUE, { container: { image: `other:${index}` } }));
  ask(remembering, replica(pod(OPAQUE), 'ddddd'));
  t.equal(decisions, 34);
});
