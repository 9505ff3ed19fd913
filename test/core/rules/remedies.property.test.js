import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { applyEdits, rules } from '#lib/core/index.js';
import { workload } from '../../support/arbitrary-pods.js';
import { property } from '../../support/property.js';
import { asKind, exec, findingsOf, pod, read, sh } from '../../support/workloads.js';

const maybe = (...values) => fc.constantFrom(undefined, ...values);
const preStop = maybe(
  sh('sleep 10'),
  sh('sleep 29'),
  sh('sleep 75'),
  sh('sleep 700'),
  exec('ctl', 'drain', '--timeout=90s'),
);
const args = maybe(['--shutdown-timeout=25s'], ['--shutdown-timeout=1h']);
const served = rules.find(({ id }) => id === 'no-drain-delay').examples.given.facts;

/** Workloads in which grace, hooks, drains, deadlines and caps all bear on each other. */
const tangled = fc
  .record({
    kind: fc.constantFrom('Pod', 'Deployment', 'StatefulSet', 'Job'),
    grace: maybe(0, 20, 80, 600, 900),
    preStop,
    args,
    other: fc.option(fc.record({ preStop, args })),
    deadline: maybe(20, 76, 1000),
    jobDeadline: maybe(50),
    nodeSelector: maybe({ 'eks.amazonaws.com/capacityType': 'SPOT' }),
    labels: maybe({ 'gracekeeper.dev/inject': 'enabled' }),
    context: maybe({ policy: { maxGracePeriodSeconds: 100 } }, served),
  })
  .map(({ kind, args, other, deadline, jobDeadline, nodeSelector, context, ...fields }) => {
    const container = { args, ports: [{ containerPort: 8080 }] };
    const others = other ? [{ name: 'other', args: other.args, lifecycle: { preStop: other.preStop } }] : [];
    const spec = { nodeSelector, activeDeadlineSeconds: deadline };
    const own = { replicas: 2, activeDeadlineSeconds: jobDeadline, volumeClaimTemplates: [{}] };
    return [JSON.parse(JSON.stringify(asKind(kind, pod({ ...fields, container, others, spec }), own))), context];
  });
const anything = fc.oneof(
  tangled,
  workload.map((object) => [object]),
);

/** A fault of these rules is there all along, but costs nothing until the pod has grace to use. */
const SILENT_WITH_NO_GRACE = ['shell-swallows-sigterm', 'sigterm-lost'];
const keyOf = ({ rule, container, severity }) => `${rule} ${container} ${severity}`;
const count = (findings, like) => findings.filter((finding) => keyOf(finding) === keyOf(like)).length;

property(
  t,
  'a remedy ends its finding, and brings no new error or warning',
  fc.property(anything, ([object, context]) => {
    const before = findingsOf(object, context);
    const wasHidden = ({ rule }) =>
      SILENT_WITH_NO_GRACE.includes(rule) && read(object).template.spec.terminationGracePeriodSeconds <= 2;
    for (const finding of before.filter(({ remedy }) => remedy.kind !== 'manual')) {
      const after = findingsOf(applyEdits(object, finding.remedy.edits), context);
      assert.ok(count(after, finding) < count(before, finding), `${finding.rule} is gone`);
      const isKnown = (found) =>
        before.some(({ rule, container }) => rule === found.rule && container === found.container);
      const added = after.filter((found) => found.severity !== 'note' && !isKnown(found) && !wasHidden(found));
      assert.deepEqual(added.map(keyOf), [], `after ${finding.rule}`);
    }
  }),
  { numRuns: 600 },
);

property(
  t,
  'the remedies of one workload have one value for grace',
  fc.property(anything, ([object, context]) => {
    const values = findingsOf(object, context)
      .flatMap(({ remedy }) => remedy.edits ?? [])
      .filter(({ path }) => path.at(-1) === 'terminationGracePeriodSeconds' && path.at(-2) === 'spec')
      .map(({ value }) => value);
    assert.ok(new Set(values).size <= 1, `they are ${values.join(' and ')}`);
  }),
  { numRuns: 600 },
);
