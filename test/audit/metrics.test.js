import t from 'tap';
import { AuditMetrics } from '#lib/commands/audit/metrics.js';
import { hasFields } from '../support/lists.js';

const finding = { rule: 'hook-failed', severity: 'warning' };
const scanOf = (workloads) => ({ workloads, problems: [], published: {} });
const series = async (metrics, name) =>
  (await metrics.registry.getSingleMetric(`gracekeeper_audit_${name}`).get()).values;

t.test('the namespaces with the most findings get a series, and the rest share one', async (t) => {
  const metrics = new AuditMetrics();
  metrics.showGauges();
  const workloads = Array.from({ length: 1000 }, (_, index) => ({ namespace: `n${index}`, findings: [finding] }));
  metrics.recordScan(scanOf([...workloads, { namespace: 'worst', findings: [finding, finding] }]));
  const warnings = (await series(metrics, 'namespace_findings')).filter(({ labels }) => labels.severity === 'warning');
  t.equal(warnings.length, 201);
  t.hasStrict(Object.fromEntries(warnings.map(({ labels, value }) => [labels.namespace, value])), {
    worst: 2,
    '(other)': 801,
  });
});

t.test('a finding that was fixed leaves a zero, and its namespace no series', async (t) => {
  const metrics = new AuditMetrics();
  metrics.showGauges();
  metrics.recordScan(scanOf([{ namespace: 'shop', findings: [finding] }]));
  metrics.recordScan(scanOf([{ namespace: 'shop', findings: [] }]));
  t.equal((await series(metrics, 'findings')).find(({ labels }) => labels.rule === finding.rule).value, 0);
  t.strictSame(await series(metrics, 'namespace_findings'), []);
});

t.test('ignored findings are counted apart', async (t) => {
  const metrics = new AuditMetrics();
  metrics.showGauges();
  metrics.recordScan(scanOf([{ namespace: 'shop', findings: [], ignoredFindings: [finding, finding] }]));
  hasFields(t, await series(metrics, 'ignored_findings'), [{ labels: finding, value: 2 }]);
  metrics.recordScan(scanOf([]));
  t.strictSame(await series(metrics, 'ignored_findings'), []);
});
