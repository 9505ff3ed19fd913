import t from 'tap';
import { analyse, isExemptNamespace, review, wayOut } from '#lib/core/index.js';
import { asKind, contextOf, pod, read, sh } from '../../support/workloads.js';
import { exactLists, hasFields } from '../../support/lists.js';

const RULE = 'prestop-over-grace';
const at = (time) => Date.parse(time) / 1000;
const NOW = at('2030-06-15T12:00:00Z');
const ignoring = (until, reason) => ({
  'gracekeeper.dev/ignore': RULE,
  ...(until !== undefined && { 'gracekeeper.dev/ignore-until': until }),
  ...(reason && { 'gracekeeper.dev/ignore-reason': reason }),
});
const faulty = (annotations, ofPod, fields) =>
  asKind('Deployment', pod({ preStop: sh('sleep 75'), annotations: ofPod }), { own: { annotations }, ...fields });
const analysisOf = (object, context) => analyse(read(object), contextOf({ now: NOW, ...context }));
const ids = (findings) => findings.map(({ rule }) => rule);
const sorted = (...input) => [ids(analysisOf(...input).findings), ids(analysisOf(...input).ignored)];

const HIDDEN = [[], [RULE]];
const COUNTS = [[RULE], []];

t.test('a namespace is exempt by its name or by a pattern', async (t) => {
  const rows = [
    ['shop', ['shop'], ['shop-1', 'my-shop', undefined]],
    ['preview-*', ['preview-1', 'preview-a-b'], ['preview', 'my-preview-1']],
    ['*-dev', ['shop-dev', 'a-dev-dev'], ['dev', 'shop-dev-1']],
    ['team-*-ci-*', ['team-a-ci-1', 'team-ci-ci-1'], ['team-ci-1', 'x-team-a-ci-1']],
    ['ab*ba', ['abba', 'abxba'], ['aba']],
    ['a.*', [], ['ab']],
    ['*', ['shop', undefined], []],
  ];
  for (const [pattern, covered, others] of rows) {
    const { policy } = contextOf({ policy: { exemptions: { namespaces: [pattern] } } });
    t.strictSame(
      [...covered, ...others].filter((name) => isExemptNamespace(name, policy)),
      covered,
      pattern,
    );
  }
  t.strictSame(sorted(faulty(), { policy: { exemptions: { namespaces: ['sh*'] } } }), [[], []]);
});

t.test('an ignored finding is kept, with its reason and its end date', async (t) => {
  const { ignored } = analysisOf(faulty(ignoring('2030-07-01', 'The drain moves\ninto the app.\n')));
  hasFields(t, ignored, [{ severity: 'error' }]);
  t.strictSame(ignored[0].ignore, { rule: RULE, reason: 'The drain moves into the app.', until: '2030-07-01' });
  t.equal(analysisOf(faulty(ignoring(undefined, 'x'.repeat(9999)))).ignored[0].ignore.reason.length, 256);
  t.strictSame(sorted(faulty(ignoring()), { policy: { rules: { [RULE]: 'disabled' } } }), [[], []], 'unless disabled');
});

t.test('a finding counts again from the day after its end date, and says why', async (t) => {
  const object = faulty(ignoring('2030-06-15'));
  t.strictSame(sorted(object, { now: at('2030-06-15T23:59:59Z') }), HIDDEN);
  t.strictSame(sorted(object, { now: at('2030-06-16T00:00:00Z') }), COUNTS);
  t.strictSame(sorted(object, { now: undefined }), HIDDEN, 'but not where the time is not known');
  t.strictSame(sorted(faulty(undefined, ignoring('2030-06-14'))), COUNTS, 'on the pod template');
  t.strictSame(sorted(faulty(ignoring('2030-06-15T13:00:00+02:00'))), COUNTS, 'a timestamp');
  t.strictSame(sorted(faulty(ignoring('2030-06-14'), ignoring())), HIDDEN, 'another annotation still holds');
  t.match(analysisOf(faulty(ignoring('2030-06-14'))).findings[0].message, / It was ignored until 2030-06-14\.$/);
});

t.test('an end date that is not understood ignores nothing, and is reported', async (t) => {
  for (const until of ['', 'never', '31.12.2031', '2031-02-30', '2031-1-5', '2031']) {
    const { findings } = analysisOf(faulty(ignoring(until)));
    t.strictSame(ids(findings), [RULE, 'invalid-setting'], `"${until}"`);
    t.match(findings, exactLists([{ message: /Its ignore-until is no date\.$/ }, { message: /are not ignored\.$/ }]));
  }
});

t.test('a reason or an end date with no ignore beside it is reported', async (t) => {
  for (const key of ['gracekeeper.dev/ignore-until', 'gracekeeper.dev/ignore-reason']) {
    const { findings } = analysisOf(faulty({ [key]: '2031-01-01' }, ignoring()));
    t.match(
      findings,
      exactLists([{ rule: 'invalid-setting', message: /has no effect without gracekeeper.dev\/ignore beside/ }]),
    );
  }
});

t.test('an ignore that has ended refuses a new workload, and nothing that runs', async (t) => {
  const ended = ignoring('2030-01-01');
  const context = contextOf({ now: NOW, policy: { mode: 'strict' } });
  const change = (object, old) => ({
    operation: old ? 'UPDATE' : 'CREATE',
    workload: read(object),
    oldWorkload: old && read(old),
    user: {},
  });
  const { denials } = review(change(faulty(ended)), context);
  t.strictSame(ids(denials), [RULE]);
  t.match(wayOut(denials, read(faulty(ended)), context.policy), 'or set a later date in gracekeeper.dev/ignore-until.');

  const warned = { allowed: true, warnings: [{ rule: RULE }] };
  t.hasStrict(review(change(faulty(ended, {}, { replicas: 9 }), faulty(ended)), context), warned, 'an update');
  const owned = pod({ preStop: sh('sleep 75'), annotations: ended });
  owned.metadata.ownerReferences = [{ controller: true }];
  t.hasStrict(review(change(owned), context), warned, "a controller's pod");
  const rollback = change(faulty(ended), asKind('Deployment', pod()));
  const revisions = { templates: [faulty().spec.template] };
  t.hasStrict(review(rollback, { ...context, revisions }), warned, 'a rollback');
});
