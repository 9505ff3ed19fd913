import t from 'tap';
import { parse } from 'yaml';
import { applyEdits, rules } from '#lib/core/index.js';
import { faultySamples as samples } from '../../support/faulty-samples.js';
import { findingsOf, pod, sh } from '../../support/workloads.js';

const isAbout = (finding) => (other) => other.rule === finding.rule && other.container === finding.container;
const mended = (object, rule) =>
  applyEdits(object, findingsOf(object).find((found) => found.rule === rule).remedy.edits);

/** As a person pastes: labels and annotations join those that are there, and any other key is replaced. */
function pasteInto(object, { at, yaml }) {
  const copy = structuredClone(object);
  const mapping = at.reduce((value, step) => (value[step] ??= {}), copy);
  for (const [key, value] of Object.entries(parse(yaml)))
    mapping[key] = ['labels', 'annotations'].includes(key) ? { ...mapping[key], ...value } : value;
  return copy;
}

t.test('the edits of a remedy end its finding, and its paste is the same change', async (t) => {
  for (const [name, object, facts] of samples) {
    for (const finding of findingsOf(object, facts)) {
      const { rule, remedy, paste } = finding;
      if (remedy.kind === 'manual') {
        t.equal(paste, undefined, `${name}: ${rule} has nothing to paste`);
        continue;
      }
      const after = applyEdits(object, remedy.edits);
      const isNew = (found) => found.severity !== 'note' && !findingsOf(object, facts).some(isAbout(found));
      const left = findingsOf(after, facts).filter((found) => isAbout(finding)(found) || isNew(found));
      t.strictSame(left, [], `${name}: ${rule} is gone, and nothing has come`);
      if (paste) t.strictSame(pasteInto(object, paste), after);
    }
  }
});

t.test('only more time is safe', async (t) => {
  const safe = samples
    .flatMap(([, object, facts]) => findingsOf(object, facts))
    .filter(({ remedy }) => remedy.kind === 'safe');
  t.strictSame([...new Set(safe.map(({ rule }) => rule))].sort(), [
    'drain-over-grace',
    'no-drain-delay',
    'prestop-over-grace',
    'stop-near-grace',
    'zero-grace-stateful',
  ]);
});

t.test("opting in keeps the pod's other labels, and what the annotation says of other containers", async (t) => {
  const others = [{ name: 'db', image: 'db:1', lifecycle: { postStart: sh('timeout 500 migrate') } }];
  const annotations = { 'gracekeeper.dev/poststart-timeout': 'db=10m' };
  const object = pod({ postStart: sh('warm'), labels: { app: 'shop' }, annotations, others });
  const { metadata } = mended(object, 'poststart-unbounded');
  t.strictSame(metadata.labels, { app: 'shop', 'gracekeeper.dev/inject': 'enabled' });
  t.strictSame(metadata.annotations, { 'gracekeeper.dev/poststart-timeout': 'db=10m,web=300s' });
});

t.test('the limit that is offered is never below what the hook visibly needs', async (t) => {
  const { metadata } = mended(pod({ postStart: sh('sleep 600; warm') }), 'poststart-unbounded');
  t.strictSame(metadata.annotations, { 'gracekeeper.dev/poststart-timeout': '660s' });
});

t.test('no limit is offered that would only cut work short, or restart the container', async (t) => {
  const remedyOf = (object) => findingsOf(object).find(({ rule }) => rule === 'poststart-unbounded').remedy;
  const ollama = (script) => pod({ postStart: sh(script), container: { image: 'ollama/ollama' } });
  t.strictSame(remedyOf(ollama('until ollama list; do sleep 2; done; ollama pull big')), {
    kind: 'manual',
    advice: 'Limit the wait. A limit on the whole hook could cut its work short.',
  });
  t.match(remedyOf(ollama('ollama pull big')), { kind: 'manual', advice: /^Fix poststart-races-server first/ });
});

t.test('grace makes room for preStop and the drain after it', async (t) => {
  const object = pod({ preStop: sh('sleep 45'), container: { args: ['--shutdown-timeout=25s'] } });
  t.equal(mended(object, 'prestop-over-grace').spec.terminationGracePeriodSeconds, 80);
});

t.test('more grace than an autoscaler gives is a choice, which also keeps the node', async (t) => {
  const object = pod({ preStop: sh('sleep 3600') });
  t.equal(findingsOf(object)[0].remedy.kind, 'choice');
  t.hasStrict(mended(object, 'prestop-over-grace'), {
    metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'false' } },
    spec: { terminationGracePeriodSeconds: 3610 },
  });
});

t.test('a helper is moved whole, behind the init containers that are there', async (t) => {
  const object = parse(rules.find(({ id }) => id === 'sidecar-stops-first').examples.failing);
  const migrate = { name: 'migrate', image: 'migrate:1' };
  object.spec.initContainers = [migrate];
  const [web, proxy] = object.spec.containers;
  t.strictSame(mended(object, 'sidecar-stops-first').spec, {
    containers: [web],
    initContainers: [migrate, { ...proxy, restartPolicy: 'Always' }],
  });
});
