import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { oneLine } from '#lib/index.js';
import { rules } from '#lib/core/index.js';
import { asKind, findingsOf, injected, KINDS, pod, sh } from '../../support/workloads.js';

const summary = (findings) => findings.map(({ rule, severity }) => `${rule} ${severity}`);

t.test('each rule fires on its failing example, and its passing one has nothing above a note', async (t) => {
  for (const { id, examples, severities } of rules.filter((rule) => rule.examples)) {
    const found = findingsOf(parse(examples.failing), examples.given?.facts).find(({ rule }) => rule === id);
    t.ok(severities.includes(found?.severity), `${id} fails`);
    const left = findingsOf(parse(examples.passing), examples.given?.facts).filter(
      ({ rule, severity }) => rule === id || severity !== 'note',
    );
    t.strictSame(summary(left), [], `${id} passes`);
  }
});

// Both are true of this case: the wait can never succeed, and it has no limit.
const ALSO_TRUE = { 'poststart-waits-for-later-container.yaml': ['poststart-unbounded error'] };

t.test('each case gets the finding on its first line, and no other error', async (t) => {
  for (const file of readdirSync('test/cases')) {
    const text = readFileSync(`test/cases/${file}`, 'utf8');
    const expected = /^# expect: (.*)/.exec(text)[1];
    const found = summary(findingsOf(parse(text)));
    t.ok(found.includes(expected), `${file}: ${expected}`);
    t.strictSame(
      found.filter((each) => each.endsWith(' error') && each !== expected),
      ALSO_TRUE[file] ?? [],
    );
  }
});

t.test('every kind gives the same findings, each at its own path', async (t) => {
  const faulty = pod({ preStop: sh('sleep 75') });
  for (const kind of KINDS) {
    const object = asKind(kind, faulty);
    const [finding, ...others] = findingsOf(object);
    t.strictSame([finding.rule, others], ['prestop-over-grace', []], kind);
    t.strictSame(
      finding.path.reduce((value, step) => value[step], object),
      sh('sleep 75'),
    );
  }
});

t.test("no finding holds a hook's text or an env value", async (t) => {
  const container = { env: [{ name: 'TOKEN', value: 's3cret' }] };
  const hooks = { postStart: sh('until login s3cret $(TOKEN); do sleep 1; done; s3cret &'), preStop: sh('s3cret "') };
  for (const object of [pod({ ...hooks, container }), injected(pod({ ...hooks, container }))]) {
    t.ok(findingsOf(object).length >= 3);
    t.notMatch(JSON.stringify(findingsOf(object)), /s3cret/);
  }
});

t.test('a line keeps its fix, however long and odd the names', async (t) => {
  const [finding] = findingsOf(pod({ preStop: sh('sleep 75'), container: { name: `a\n\u001b[2J${'b'.repeat(999)}` } }));
  t.match(
    oneLine({ ...finding, message: finding.message.repeat(9) }),
    /^prestop-over-grace: "a\\u000a\\u001b.{1,200}\.\.\. Set .* or more\.$/,
  );
});
