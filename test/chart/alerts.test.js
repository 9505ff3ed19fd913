import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { load } from 'js-yaml';
import t from 'tap';
import { chart, render } from '../support/chart.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';

// Series in promtool's notation, one sample a minute for the two hours after the epoch.
const day = 86_400;
const webhook = (name, labels = '') => `${name}{namespace="gracekeeper",job="gracekeeper",${labels}}`;
const audit = (name, labels = '') => `${name}{namespace="gracekeeper",job="gracekeeper-audit",${labels}}`;
const bucket = (le) => webhook('gracekeeper_admission_duration_seconds_bucket', `le="${le}"`);
const series = {
  first: webhook('up', 'pod="first"'),
  second: webhook('up', 'pod="second"'),
  errors: webhook('gracekeeper_internal_errors_total', 'route="mutate"'),
  history: webhook('gracekeeper_admission_history_lookups_total', 'outcome="unreadable"'),
  quick: bucket('0.01'),
  slow: bucket('1'),
  all: bucket('+Inf'),
  sync: webhook('gracekeeper_sync_failures_total', 'source="certificate"'),
  expiry: webhook('gracekeeper_certificate_expiry_timestamp_seconds'),
  scanned: audit('gracekeeper_audit_last_success_timestamp_seconds'),
  stuck: audit('gracekeeper_audit_findings', 'rule="stuck-terminating",severity="error"'),
  other: audit('gracekeeper_audit_findings', 'rule="hook-malformed",severity="error"'),
  missed: audit('gracekeeper_audit_findings', 'rule="not-injected",severity="warning"'),
  killed: 'gracekeeper_last_kill_timestamp_seconds{namespace="shop",job="gracekeeper-audit"}',
};
const healthy = {
  first: '1+0x120',
  second: '1+0x120',
  errors: '3+0x120',
  history: '1+0x120',
  quick: '0+60x120',
  slow: '0+60x120',
  all: '0+60x120',
  sync: '0+0x120',
  expiry: `${200 * day}+0x120`,
  scanned: '0+60x120',
  stuck: '0+0x120',
  other: '7+0x120',
  missed: '0+0x120',
  killed: '_x120',
};

// Each row: what differs from a healthy install, and the one alert that fires at the end, if any.
const situations = [
  ['a healthy install', {}],
  ['one replica down', { first: '0+0x120' }],
  ['a short API server outage', { sync: '0+0x116 5+0x4' }],
  ['both replicas down', { first: '0+0x120', second: '0+0x120' }, 'GracekeeperDown'],
  ['no replica at all', { first: '1', second: '1' }, 'GracekeeperDown'],
  ['one internal error', { errors: '0+0x114 1+0x6' }, 'GracekeeperInternalErrors'],
  ['a history that could not be read', { history: '0+0x100 1+0x20' }, 'GracekeeperHistoryUnreadable'],
  ['slow answers', { quick: '0+50x120' }, 'GracekeeperSlow'],
  ['a sync that keeps failing', { sync: '0+2x120' }, 'GracekeeperOutOfSync'],
  ['a certificate with ten days left', { expiry: `${10 * day}+0x120` }, 'GracekeeperCertificateExpiring'],
  ['an audit that stopped finishing', { scanned: '60+0x120' }, 'GracekeeperAuditFailing'],
  ['an audit that is gone', { scanned: '0' }, 'GracekeeperAuditFailing'],
  ['stuck pods', { stuck: '2+0x120' }, 'GracekeeperPodsStuck'],
  ['pods that are replaced soon after an opt-in', { missed: '0+0x90 3+0x30' }],
  ['pods that stay without injection', { missed: '3+0x120' }, 'GracekeeperPodsNotInjected'],
  ["a namespace's first kill", { killed: '_x119 7100+0x1' }, 'GracekeeperPodsKilled'],
  ['a kill that the restarted watcher has forgotten', { killed: '_x90 5400+0x2 stale' }, 'GracekeeperPodsKilled'],
  ['a kill over an hour ago', { killed: '_x50 3000+0x70' }],
];

t.test('each alert fires on its fault, and on nothing else', { timeout: 300_000 }, async (t) => {
  if (!requireTools(t, ['helm4', 'promtool'])) return;
  const { spec } = (await render({ metrics: { prometheusRule: { enabled: true } } })).named('PrometheusRule');
  const shipped = spec.groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  t.strictSame(new Set(shipped), new Set(situations.flatMap(([, , alert]) => alert ?? [])), 'every alert is tried');

  const files = situations.map(([, changes, alert], index) => {
    const samples = Object.entries({ ...healthy, ...changes });
    const firing = {
      expr: 'count by (alertname) (ALERTS{alertstate="firing"})',
      eval_time: '2h',
      exp_samples: alert ? [{ labels: `{alertname="${alert}"}`, value: 1 }] : [],
    };
    const input = samples.map(([name, values]) => ({ series: series[name], values }));
    const tests = [{ interval: '1m', input_series: input, promql_expr_test: [firing] }];
    return [`${index}.json`, JSON.stringify({ rule_files: ['rules.json'], tests })];
  });
  const folder = t.testdir({ 'rules.json': JSON.stringify(spec), ...Object.fromEntries(files) });
  for (const [index, [name]] of situations.entries()) {
    const result = await run([tool('promtool'), 'test', 'rules', join(folder, `${index}.json`)], { mayFail: true });
    t.equal(result.code, 0, name, { output: result.stdout + result.stderr });
  }
});

t.test('an alert is left out with what it rests on', async (t) => {
  if (!requireTools(t, ['helm4'])) return;
  const aboutPods = async (values) => {
    const { spec } = (await render({ ...values, metrics: { prometheusRule: { enabled: true } } })).named(
      'PrometheusRule',
    );
    return spec.groups[0].rules.map(({ alert }) => alert).filter((alert) => alert.includes('Pods'));
  };
  t.strictSame(await aboutPods({ watcher: { enabled: false } }), [
    'GracekeeperPodsStuck',
    'GracekeeperPodsNotInjected',
  ]);
  t.strictSame(await aboutPods({ audit: { enabled: false } }), []);
});

t.test('the dashboard is there when asked for, also without the defaults of this release', async (t) => {
  if (!requireTools(t, ['helm3', 'helm4'])) return;
  const source = load(readFileSync(join(chart, 'files/dashboard.yaml'), 'utf8'));
  for (const helm of ['helm3', 'helm4']) {
    const rendered = async (dashboard) =>
      (await render({ metrics: { dashboard } }, { helm })).named('ConfigMap', 'gracekeeper-dashboard');
    t.equal(await rendered({}), undefined);
    // A null removes a default, and so gives the values that `helm upgrade --reuse-values` has from 0.1.0.
    t.equal(await rendered(null), undefined);
    const { metadata, data } = await rendered({ enabled: true, namespace: null, labels: null, annotations: null });
    t.hasStrict(metadata, { namespace: 'gracekeeper', labels: { grafana_dashboard: '1' } });
    // Helm reads YAML 1.1, in which a bare `y` is true, and gives an error in place of what it cannot read.
    t.strictSame(JSON.parse(data['gracekeeper.json']), source);

    const placed = { namespace: 'grafana', labels: { boards: 'yes' }, annotations: { grafana_folder: 'Platform' } };
    const moved = await rendered({ enabled: true, ...placed });
    t.hasStrict(moved.metadata, placed);
    t.equal(moved.metadata.labels.grafana_dashboard, undefined);
  }
});
