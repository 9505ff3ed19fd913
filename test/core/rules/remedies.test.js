import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { applyEdits } from '#lib/core/index.js';
import { rules } from '#lib/index.js';
import { findingsOf, pod, sh } from '../../support/workloads.js';

const samples = [
  ...rules
    .filter(({ examples }) => examples)
    .map(({ id, examples }) => [`the example of ${id}`, examples.failing, examples.given?.facts]),
  ...readdirSync('test/cases').map((file) => [file, readFileSync(`test/cases/${file}`, 'utf8')]),
].map(([name, text, facts]) => [name, parse(text), facts]);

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
      t.strictSame(findingsOf(after, facts).filter(isAbout(finding)), [], `${name}: ${rule} is gone`);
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
