import t from 'tap';
import YAML from 'yaml';
import { buildPolicyReport, REPORT_APIS } from '#lib/report/policy-report.js';
import { gracekeeper } from '../support/cli.js';
import { exactLists } from '../support/lists.js';

const time = new Date(1_700_000_000_500);
const finding = (rule, severity, more) => ({
  rule,
  severity,
  message: 'It fails.',
  fix: 'Mend it.',
  path: [],
  ...more,
});
const owner = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web', uid: 'u-1' };
const workload = {
  ...owner,
  namespace: 'shop',
  findings: [
    finding('a', 'error', {
      container: 'web',
      path: ['spec', 'containers', 0],
      pods: ['web-x'],
      properties: { k: 'v' },
    }),
    finding('b', 'warning'),
    finding('b', 'note'),
  ],
};
const build = (changes, api = REPORT_APIS.wgpolicy) => buildPolicyReport({ ...workload, ...changes }, api, time);
const idsOf = (report) => report.results.map(({ properties }) => properties.resultID);

t.test('a report is owned by its workload, in the form that Policy Reporter reads', async (t) => {
  const report = build();
  t.match(report, { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport', metadata: { namespace: 'shop' } });
  t.strictSame(report.metadata.ownerReferences, [owner]);
  t.strictSame(report.scope, { ...owner, namespace: 'shop' });
  t.strictSame(report.summary, { pass: 0, fail: 1, warn: 2, error: 0, skip: 0 });
  t.strictSame(report.results[0], {
    source: 'gracekeeper',
    policy: 'a',
    category: 'Pod lifecycle',
    result: 'fail',
    severity: 'high',
    scored: true,
    message: 'It fails. Mend it.',
    timestamp: { seconds: 1_700_000_000, nanos: 0 },
    properties: { k: 'v', resultID: idsOf(report)[0], container: 'web', fieldPath: 'spec.containers[0]' },
  });
});

t.test('only OpenReports has a source at the top', async (t) => {
  t.notOk('source' in build());
  const open = { ...build(), apiVersion: 'openreports.io/v1alpha1', kind: 'Report', source: 'gracekeeper' };
  t.strictSame(build({}, REPORT_APIS.openreports), open);
});

t.test('results differ in id, and keep it when their wording changes', async (t) => {
  t.equal(new Set(idsOf(build())).size, 3);
  t.strictSame(
    idsOf(build({ findings: workload.findings.map((each) => ({ ...each, message: 'New.' })) })),
    idsOf(build()),
  );
});

t.test('the name is valid and its own, whatever the workload is called', async (t) => {
  const names = ['web', '', `${'x'.repeat(28)}.-${'y'.repeat(200)}`, 'Ünï code'].flatMap((name) =>
    ['u-1', 'u-2'].map((uid) => build({ name, uid }).metadata.name),
  );
  for (const name of names) t.match(name, /^[a-z][a-z0-9-]{0,61}[a-z0-9]$/);
  t.equal(new Set(names).size, names.length);
});

t.test('check prints one report for each workload with findings, with no owner', async (t) => {
  const { stdout } = await gracekeeper([
    'check',
    'examples/slow-drain.yaml',
    'examples/graceful.yaml',
    '--format=policy-report',
  ]);
  const reports = YAML.parseAllDocuments(stdout).map((document) => document.toJS());
  t.equal(reports.length, 1);
  t.match(
    reports[0],
    exactLists({
      scope: { apiVersion: 'apps/v1', name: 'storefront' },
      results: [{ policy: 'prestop-over-grace' }],
    }),
  );
  t.notOk(reports[0].metadata.ownerReferences);
});
