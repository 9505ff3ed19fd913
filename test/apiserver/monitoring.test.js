// Every query that the project ships, on a real Prometheus that scrapes the real webhook, audit and watcher.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { render } from '../support/chart.js';
import { codeBlocks, pages } from '../support/markdown.js';
import { freePorts } from '../support/processes.js';
import { createStatefulSet, runPod, stopPod } from '../support/simulated-workload.js';
import { installStopReports, startWatcher } from '../support/stops.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { exec } from '../support/workloads.js';

/** What the Prometheus Operator makes of a ServiceMonitor. `ports` has the local port of each Service. */
function scrapeConfigs({ spec: { selector, endpoints } }, services, ports) {
  const selected = services.filter(({ metadata }) =>
    Object.entries(selector.matchLabels).every(([key, value]) => metadata.labels[key] === value),
  );
  return endpoints.map(({ port, honorLabels, metricRelabelings = [] }) => ({
    job_name: port,
    honor_labels: honorLabels,
    metric_relabel_configs: metricRelabelings.map(({ sourceLabels, targetLabel, ...rest }) => ({
      source_labels: sourceLabels,
      target_label: targetLabel,
      ...rest,
    })),
    static_configs: selected
      .filter(({ spec }) => spec.ports.some(({ name }) => name === port))
      .map(({ metadata: { name, namespace } }) => ({
        targets: [`127.0.0.1:${ports[name]}`],
        labels: { job: name, namespace, service: name, pod: `${name}-0`, endpoint: port },
      })),
  }));
}

/** An alert's query gives nothing while all is well. This gives what it looks at, whether all is well or not. */
function subjectOf(expr) {
  return /^absent\((.*)\)$/.exec(expr)?.[1] ?? expr.replace(/^(.*) ([<>]) /, '$1 $2 bool ');
}

function dashboardQueries(configMap) {
  const { panels } = JSON.parse(configMap.data['gracekeeper.json']);
  const queries = panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
  return queries.map((expr) => expr.replaceAll('$__rate_interval', '5m').replaceAll('$__range', '24h'));
}

function documentedQueries() {
  return pages.flatMap((page) => codeBlocks(page, 'promql')).flatMap((block) => block.split('\n\n'));
}

t.test('monitoring', async (t) => {
  if (!requireTools(t, ['helm4', 'prometheus'])) return;
  const server = await startApiServer(t);
  if (!server) return;
  const [port, webhookPort, auditPort] = await freePorts(3);
  const enabled = { enabled: true };
  const chart = await render({ metrics: { serviceMonitor: enabled, prometheusRule: enabled, dashboard: enabled } });
  const alerts = chart.named('PrometheusRule').spec.groups.flatMap(({ rules }) => rules);

  // test/chart/alerts.test.js holds each alert to its `for`. Here nobody waits an hour.
  const rules = alerts.map((rule) => (rule.alert === 'GracekeeperPodsNotInjected' ? { ...rule, for: '1s' } : rule));
  const services = chart.filter(({ kind }) => kind === 'Service');
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    rule_files: ['rules.json'],
    scrape_configs: scrapeConfigs(chart.named('ServiceMonitor'), services, {
      gracekeeper: webhookPort,
      'gracekeeper-audit': auditPort,
    }),
  };
  writeFileSync(join(server.folder, 'rules.json'), JSON.stringify({ groups: [{ name: 'chart', rules }] }));
  writeFileSync(join(server.folder, 'prometheus.json'), JSON.stringify(config));
  server.spawn(
    [
      tool('prometheus'),
      '--config.file=prometheus.json',
      '--storage.tsdb.path=prometheus',
      `--web.listen-address=127.0.0.1:${port}`,
    ],
    { cwd: server.folder },
  );

  async function query(expr) {
    const response = await fetch(`http://127.0.0.1:${port}/api/v1/query?${new URLSearchParams({ query: expr })}`);
    const { data, error } = await response.json();
    if (error) throw new Error(`${expr}: ${error}`);
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }
  const labelsOf = async (expr) => (await query(expr)).map(({ labels }) => labels);
  const firing = () => labelsOf('count by (alertname, namespace) (ALERTS{alertstate="firing"})');
  const until = (expr) => waitFor(expr, async () => (await query(expr)).length > 0);

  await server.createNamespace('shop', { 'gracekeeper.dev/inject': 'enabled' });
  const web = await createStatefulSet(server, 'shop', 'web', {
    lifecycle: { postStart: exec('/warm'), preStop: exec('/drain') },
  });
  await installStopReports(server);
  const [webhook] = await Promise.all([
    startWebhook(server, { args: [`--metrics-port=${webhookPort}`] }),
    startWatcher(server, { args: ['--interval=2s', `--metrics-port=${auditPort}`] }),
  ]);
  // A rate needs a sample from before the events.
  await until('count(up == 1) == 2 and on () gracekeeper_audit_workloads > 0');
  t.strictSame(await firing(), [], 'no alert fires while all is well');

  const hooks = [
    { hook: 'postStart', seconds: 0.2, outcome: 'succeeded' },
    { hook: 'preStop', seconds: 30, outcome: 'timed-out' },
  ];
  const gracekeeper = { message: JSON.stringify({ version: 1, containers: [{ name: 'app', hooks }] }) };
  await stopPod(server, await runPod(server, web, 'web-0'), { app: { seconds: 3 } });
  await stopPod(server, await runPod(server, web, 'web-1'), { app: { seconds: 41, exitCode: 137 }, gracekeeper });
  await webhook.unregister();
  let made = 1;
  await waitFor(
    'a pod to miss injection',
    async () => !(await runPod(server, web, `web-${++made}`)).spec.initContainers,
  );

  await until('count(ALERTS{alertstate="firing"}) >= 2');
  t.strictSame(
    (await firing()).sort((a, b) => a.alertname.localeCompare(b.alertname)),
    [{ alertname: 'GracekeeperPodsKilled', namespace: 'shop' }, { alertname: 'GracekeeperPodsNotInjected' }],
    "the kill and the missed injection each fire an alert, the kill in the workload's namespace",
  );
  await until('rate(gracekeeper_injections_total[5m]) > 0');

  const sources = {
    alerts: alerts.map(({ expr }) => subjectOf(expr)),
    dashboard: dashboardQueries(chart.named('ConfigMap', 'gracekeeper-dashboard')),
    docs: documentedQueries(),
  };
  for (const [source, queries] of Object.entries(sources)) {
    t.ok(queries.length > 0, `there are queries in the ${source}`);
    for (const expr of queries) {
      const samples = await query(expr);
      t.ok(samples.length > 0 && samples.every(({ value }) => Number.isFinite(value)), expr.replace(/^#.*|\n/g, ''), {
        samples,
      });
    }
  }

  t.strictSame(
    await labelsOf('sum by (namespace, exported_namespace) (gracekeeper_audit_namespace_findings)'),
    [{ exported_namespace: 'shop', namespace: 'shop' }],
    "findings are under their workloads' namespace, by both names of the label",
  );
  t.strictSame(await query('sum by (outcome) (gracekeeper_hook_duration_seconds_sum{hook="preStop"}) > 0'), [
    { labels: { outcome: 'timed-out' }, value: 30 },
  ]);
});
