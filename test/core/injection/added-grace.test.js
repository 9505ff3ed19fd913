import t from 'tap';
import { evaluate, inject } from '#lib/index.js';
import { applyPatch, contextOf, exec, findingsOf, injected, pod, read, sh, restore } from '../../support/workloads.js';

const RECORD = 'injected.gracekeeper.dev/grace';
const preStop = exec('/drain.sh');
const labels = { 'gracekeeper.dev/inject': 'enabled' };
const graceOf = ({ spec }) => spec.terminationGracePeriodSeconds;
const limitsOf = (object) =>
  read(object).containers.flatMap(({ hooks }) => hooks.map(({ wrapping }) => wrapping?.limit.seconds));
const outcome = (object) => [...limitsOf(object), graceOf(object)];

t.test('the hook keeps all of its time, and the reserve is added', async (t) => {
  for (const [grace, raised] of [
    [20, 25],
    [30, 35],
    [60, 70],
    [180, 210],
    [3600, 3630],
  ])
    t.strictSame(outcome(injected(pod({ preStop, grace }))), [grace, raised]);
  t.strictSame(outcome(injected(pod({ preStop }))), [30, 35], 'the default grace');
  const annotations = { 'gracekeeper.dev/prestop-timeout': '20s' };
  t.strictSame(
    outcome(injected(pod({ preStop, grace: 30, annotations }))),
    [20, 30],
    'an annotated limit raises nothing',
  );
});

t.test("a probe's longer grace is the limit, and gets the reserve too", async (t) => {
  const probed = (seconds) =>
    injected(pod({ preStop, container: { livenessProbe: { terminationGracePeriodSeconds: seconds } } }));
  const probeGrace = ({ spec }) => spec.containers[0].livenessProbe.terminationGracePeriodSeconds;
  t.strictSame([...outcome(probed(120)), probeGrace(probed(120))], [120, 35, 125]);
  t.strictSame([...outcome(probed(10)), probeGrace(probed(10))], [30, 35, 10]);
});

t.test('where grace may not be raised, the hook gets no default limit', async (t) => {
  const spot = (label, value) => ({ spec: { nodeSelector: { [label]: value } } });
  const rows = [
    ['addReserve: false', {}, { injection: { addReserve: false } }],
    ['maxGracePeriodSeconds', {}, { maxGracePeriodSeconds: 34 }],
    ['a spot node', spot('kubernetes.azure.com/scalesetpriority', 'spot')],
    ['Autopilot', { grace: 590 }, { provider: 'gke-autopilot' }],
  ];
  for (const [name, options, policy] of rows) {
    const { patch, plan } = inject(read(pod({ preStop, ...options })), contextOf({ policy }));
    t.strictSame([patch, plan.skips.map(({ reason }) => reason)], [[], ['grace-capped']], name);
  }
  t.equal(graceOf(injected(pod({ preStop }), { policy: { maxGracePeriodSeconds: 35 } })), 35, 'up to the cap itself');
  t.equal(graceOf(injected(pod({ preStop, ...spot('eks.amazonaws.com/capacityType', 'SPOT') }))), 35, 'a long notice');
});

t.test('grace is never raised twice', async (t) => {
  const once = injected(pod({ preStop, grace: 30 }));
  t.strictSame(injected(once), once);

  const withMore = structuredClone(once);
  withMore.spec.containers.push({ name: 'later', lifecycle: { preStop } });
  t.strictSame(outcome(injected(withMore)), [30, 30, 35], 'for a hook that a later webhook adds');
  delete withMore.metadata.annotations;
  t.strictSame(outcome(injected(withMore)), [30, undefined, 35], 'in a copy that has no annotations');
});

t.test('a grace that is changed after injection is taken as newly written', async (t) => {
  for (const grace of [600, 25]) {
    const changed = injected(pod({ preStop, grace: 60 }));
    changed.spec.terminationGracePeriodSeconds = grace;
    t.strictSame(injected(changed), injected(pod({ preStop, grace })));
  }
});

t.test('a restore into a cluster with a lower cap gives the reserve back', async (t) => {
  const restored = injected(injected(pod({ preStop, grace: 30 })), { policy: { maxGracePeriodSeconds: 30 } });
  t.strictSame(outcome(restored), [30, 30]);
});

t.test('a bare Pod can be applied again, and a real change is left for the API server to refuse', async (t) => {
  const old = injected(pod({ preStop, grace: 30 }));
  const applied = (grace) => ({ ...old, spec: { ...old.spec, terminationGracePeriodSeconds: grace } });
  t.strictSame(applyPatch(applied(30), restore(applied(30), old)), old);
  t.strictSame(restore(applied(60), old), []);
});

t.test("rules judge the author's grace, and the timeline shows the pod's", async (t) => {
  const object = pod({
    preStop: sh('while true; do sleep 1; done'),
    labels,
    grace: 60,
    spec: { activeDeadlineSeconds: 60 },
  });
  for (const [form, context] of [[object], [injected(object), { live: true }]]) {
    const { findings, timeline } = evaluate(read(form), contextOf(context));
    t.strictSame([findings, timeline.grace, timeline.stops[0].sigterm.least], [[], 70, 60]);
  }
});

t.test('maxGracePeriodSeconds is held against the field, whatever the record says', async (t) => {
  const annotations = { [RECORD]: '{"original":30,"reserve":86370,"delay":0}' };
  const findings = findingsOf(pod({ grace: 86400, annotations }), { policy: { maxGracePeriodSeconds: 600 } });
  t.strictSame(
    findings.map(({ severity, message }) => [severity, message]),
    [['error', 'grace is 86400s but the policy allows 600s.']],
  );
});

t.test('a record that cannot be read is no record', async (t) => {
  for (const text of ['', 'null', '{"original":-1,"reserve":36,"delay":0}', '{"original":"30"}'])
    t.strictSame(outcome(injected(pod({ preStop, grace: 35, annotations: { [RECORD]: text } }))), [35, 41], text);
});
