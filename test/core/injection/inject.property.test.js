import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { pod, workload } from '../../support/arbitrary-pods.js';
import { property } from '../../support/property.js';
import { applyPatch, findingsOf, injected, read, restore } from '../../support/workloads.js';

property(
  t,
  'every patch applies, and injecting twice equals injecting once',
  fc.property(workload, (object) => {
    const once = injected(object);
    assert.deepEqual(injected(once), once);
  }),
  { numRuns: 1000 },
);

property(
  t,
  'a copy that has lost its annotations keeps its grace',
  fc.property(pod, (object) => {
    const copy = injected({ ...object, metadata: { ...object.metadata, annotations: undefined } });
    delete copy.metadata.annotations;
    assert.equal(injected(copy).spec.terminationGracePeriodSeconds, copy.spec.terminationGracePeriodSeconds);
  }),
  { numRuns: 500 },
);

const hooksOf = (object) =>
  read(object).containers.map(({ name, hooks }) => [name, hooks.map((hook) => [hook.name, hook.handler])]);

property(
  t,
  'reading an injected workload back gives the original hooks',
  fc.property(workload, (object) => {
    assert.deepEqual(hooksOf(injected(object)), hooksOf(object));
  }),
);

const UNITS = { '': 1, m: 0.001, Mi: 1, Gi: 1024 };
const amountOf = (quantity = 0) => parseFloat(quantity) * UNITS[String(quantity).replace(/[\d.]+/, '')];

function qosOf({ spec }) {
  const pairs = [...spec.containers, ...(spec.initContainers ?? [])].flatMap(
    ({ resources: { requests, limits } = {} }) =>
      ['cpu', 'memory'].map((name) => [amountOf(requests?.[name] ?? limits?.[name]), amountOf(limits?.[name])]),
  );
  assert.ok(!pairs.flat().includes(NaN));
  if (pairs.flat().every((amount) => amount === 0)) return 'BestEffort';
  return pairs.every(([request, limit]) => limit > 0 && request === limit) ? 'Guaranteed' : 'Burstable';
}

property(
  t,
  'QoS never changes',
  fc.property(pod, (object) => {
    assert.equal(qosOf(injected(object)), qosOf(object));
  }),
  { numRuns: 500 },
);

property(
  t,
  'sending the original pod as an update gives the injected one again',
  fc.property(pod, (object) => {
    const old = injected(object);
    assert.deepEqual(applyPatch(object, restore(object, old)), old);
  }),
);

property(
  t,
  'a template that asks for injection gets the errors of the pod that it becomes',
  fc.property(pod, (object) => {
    const everywhere = { policy: { injection: { everywhere: true } } };
    // Only a file can show a misplaced field, since the API server drops it.
    const errors = (findings) =>
      findings
        .filter(({ rule, severity }) => severity === 'error' && rule !== 'misplaced-field')
        .map(({ rule, container }) => [rule, container]);
    assert.deepEqual(
      errors(findingsOf(injected(object), { ...everywhere, live: true })),
      errors(findingsOf(object, everywhere)),
    );
  }),
);
