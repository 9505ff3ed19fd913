import t from 'tap';
import { WRITES_PER_SECOND } from '#lib/commands/audit/publish.js';
import { startApiServer } from '../support/apiserver.js';
import { chart, foundOn, gracekeeper, installReportApi, reportsIn, runAudit } from '../support/audit.js';
import { defineKind, exec, hugeSpec, overGrace, pathOf, podSpec, populate, selfLink } from '../support/objects.js';
import { userWith, waitUntilAllowed } from '../support/objects.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { exactLists, hasFields } from '../support/lists.js';

const OPEN_REPORTS = 'openreports.io/v1alpha1/reports';
const withSpec = (spec) => ({ spec: { template: { spec } } });
const versionsOf = (reports) => reports.map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`);
const scopesOf = (reports) => reports.map(({ scope }) => scope?.name);
const daysAgo = (days) => new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);

t.test('audit --publish', async (t) => {
  if (!requireTools(t, ['helm'])) return;
  const api = await startApiServer(t);
  if (!api) return;

  // Everything below runs with the chart's own rights, which shows that they are enough.
  const rendered = await run([tool('helm'), 'template', 'gracekeeper', chart, '-s', 'templates/audit-rbac.yaml']);
  await api.apply(rendered.stdout);
  const rule = { apiGroups: [''], resources: ['pods'], verbs: ['list'] };
  await waitUntilAllowed(api, 'system:serviceaccount:default:gracekeeper-audit', rule);
  const auditor = await api.kubeconfigFor('default', 'gracekeeper-audit');
  const publish = (kubeconfig = auditor) => runAudit(api, ['-A', '--publish'], kubeconfig);

  async function startAuditor(t) {
    const flags = ['-A', '--publish', '--interval=1s', '--metrics-port=0', `--kubeconfig=${auditor}`];
    const child = api.spawn([...gracekeeper, 'audit', ...flags]);
    t.teardown(() => child.stop());
    const [, port] = await waitFor('the metrics port', () => /"metricsPort":(\d+)/.exec(child.output()));
    async function metric(series) {
      const lines = (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).split('\n');
      return Number(lines.find((line) => line.startsWith(`gracekeeper_audit_${series} `))?.split(' ')[1]);
    }
    async function cycles(outcome, count = 1) {
      const series = `cycles_total{outcome="${outcome}"}`;
      const before = await metric(series);
      await waitFor(`${count} ${outcome} cycles`, async () => (await metric(series)) >= before + count);
    }
    return { child, metric, cycles };
  }

  const shop = await populate(api, 'shop');
  const web = await shop.make('Deployment', 'web', overGrace);
  await shop.make('Deployment', 'clean', podSpec());

  await t.test('with no report API it says how to get one, and still gives findings and metrics', async (t) => {
    t.match(await publish(), { code: 2, summary: { errors: 1 }, stderr: /neither .* audit.installReportCRD=true/ });
    const { child, metric, cycles } = await startAuditor(t);
    await cycles('complete');
    t.equal(await metric('findings{rule="prestop-over-grace",severity="error"}'), 1);
    t.equal(await metric('namespace_findings{namespace="shop",severity="error"}'), 1);
    t.equal(await metric('report_api_available'), 0);
    t.strictSame(await child.stop('SIGTERM'), { code: 0, signal: null });
    t.match(child.output(), /installReportCRD/);
  });

  await t.test('it writes to whichever API there is, and keeps one report when there are both', async (t) => {
    await defineKind(api, 'Report', { group: 'openreports.io', version: 'v1alpha1' });
    t.match(await publish(), { code: 1, stderr: /1 created/ });
    t.match(
      await reportsIn(api, 'shop', OPEN_REPORTS),
      exactLists([{ source: 'gracekeeper', scope: { name: 'web' } }]),
    );
    t.match((await publish()).stderr, '0 created, 0 updated, 0 removed');

    await installReportApi(api);
    await waitFor('discovery', () => api.get('/apis/wgpolicyk8s.io/v1alpha2'));
    const noCreate = await userWith(api, 'no-create', {
      '*': [{ apiGroups: ['*'], resources: ['*'], verbs: ['list', 'delete'] }],
    });
    t.match((await publish(noCreate)).stderr, '0 created, 0 updated, 0 removed', 'the old one waits for its successor');
    t.match((await publish()).stderr, '1 created, 0 updated, 1 removed');
    t.strictSame(await reportsIn(api, 'shop', OPEN_REPORTS), []);
  });

  await t.test('a workload with findings owns one report, which is written only when it changes', async (t) => {
    const reports = await reportsIn(api, 'shop');
    t.strictSame(scopesOf(reports), ['web']);
    hasFields(t, reports[0], {
      metadata: { ownerReferences: [{ kind: 'Deployment', uid: web.metadata.uid }] },
      summary: { fail: 1 },
      results: [{ source: 'gracekeeper', policy: 'prestop-over-grace', result: 'fail' }],
    });
    t.match((await publish()).stderr, '0 created, 0 updated, 0 removed');
    t.strictSame(versionsOf(await reportsIn(api, 'shop')), versionsOf(reports));

    await shop.change(web, withSpec({ terminationGracePeriodSeconds: 40 }));
    t.match((await publish()).stderr, '1 updated');
    t.match(await reportsIn(api, 'shop'), exactLists([{ results: [{ message: /40s/ }] }]));
  });

  await t.test('an ignored finding is listed in every format, and counts again after its end date', async (t) => {
    const { make, change, remove } = await populate(api, 'accepted');
    const [reason, until] = ['It waits for <b>release 4</b>.', daysAgo(-1)];
    const annotations = {
      'gracekeeper.dev/ignore': 'prestop-over-grace',
      'gracekeeper.dev/ignore-reason': reason,
      'gracekeeper.dev/ignore-until': until,
    };
    const cart = await make('Deployment', 'cart', overGrace, { metadata: { annotations } });
    const audit = () => runAudit(api, ['-n', 'accepted', '--publish']);
    const printed = async (format) =>
      (await api.run([...gracekeeper, 'audit', '-n', 'accepted', `--format=${format}`])).stdout;

    const result = await audit();
    const listed = { rule: 'prestop-over-grace', workload: { name: 'cart' }, reason, until };
    hasFields(t, result, { code: 0, summary: { errors: 0 }, ignored: 1, ignoredFindings: [listed] });
    t.match(
      await printed('text'),
      /^Ignored\n {2}Deployment accepted\/cart\n {4}error {2}prestop-over-grace {2}until \S+\n[^]*Reason: It waits[^]*1 finding ignored by an annotation\.$/m,
    );
    t.match(await printed('html'), '>It waits for &lt;b&gt;release 4&lt;/b&gt;.</td>');
    t.match(await printed('policy-report'), 'result: skip');
    const [before] = await reportsIn(api, 'accepted');
    const skip = { result: 'skip', properties: { ignoreReason: reason, ignoreUntil: until } };
    hasFields(t, before, { summary: { fail: 0, warn: 0, skip: 1 }, results: [skip] });
    t.match((await audit()).stderr, '0 created, 0 updated, 0 removed');

    await change(cart, { metadata: { annotations: { 'gracekeeper.dev/ignore-until': daysAgo(1) } } });
    const { code, findings, ignored } = await audit();
    t.strictSame([code, ignored, findings[0].message.match(/It was ignored until/g).length], [1, 0, 1]);
    const [after] = await reportsIn(api, 'accepted');
    hasFields(t, after, { summary: { fail: 1, skip: 0 }, results: [{ result: 'fail' }] });
    t.not(after.results[0].properties.resultID, before.results[0].properties.resultID);
    await remove(cart);
    await audit();
  });

  await t.test('a scan with gaps removes no report and no result', async (t) => {
    const [report] = await reportsIn(api, 'shop');
    const rules = [
      { apiGroups: ['', 'batch'], resources: ['*'], verbs: ['list'] },
      { apiGroups: ['wgpolicyk8s.io', 'openreports.io'], resources: ['*'], verbs: ['*'] },
    ];
    t.match(await publish(await userWith(api, 'no-apps', { '*': rules })), { code: 2, stderr: /0 removed/ });
    t.strictSame(versionsOf(await reportsIn(api, 'shop')), versionsOf([report]));

    const live = { policy: 'not-injected', result: 'warn', properties: { resultID: 'live' } };
    await api.send('PATCH', selfLink(report), { results: [...report.results, live] });
    const noPods = [{ apiGroups: ['apps'], resources: ['*'], verbs: ['list'] }, rules[1]];
    await publish(await userWith(api, 'no-pods', { '*': noPods }));
    t.equal((await reportsIn(api, 'shop'))[0].results.length, 2);
    await publish();
    t.equal((await reportsIn(api, 'shop'))[0].results.length, 1, 'a whole scan does');
  });

  await t.test("a fix removes the report, and never another's or one outside the scan", async (t) => {
    const [{ apiVersion, kind, metadata, scope, results }] = await reportsIn(api, 'shop');
    const foreign = (name, labels) => ({
      apiVersion,
      kind,
      metadata: { name, namespace: 'shop', labels },
      scope,
      results,
    });
    await api.apply([foreign('kyverno', {}), foreign('someones-copy', metadata.labels)]);
    const others = (await reportsIn(api, 'shop')).filter((report) => report.metadata.name !== metadata.name);

    await shop.change(web, withSpec({ terminationGracePeriodSeconds: 90 }));
    t.match((await runAudit(api, ['-n', 'default', '--publish'])).stderr, '0 removed');
    t.match(await publish(), { code: 0, stderr: /1 removed/ });
    t.strictSame(versionsOf(await reportsIn(api, 'shop')), versionsOf(others));
  });

  await t.test('a failed hook outlasts its event, until the hook changes or 30 days pass', async (t) => {
    const { make, event, change, remove } = await populate(api, 'memory');
    const db = await make('StatefulSet', 'db', podSpec({ lifecycle: { preStop: exec('/drain') } }));
    async function failOnce() {
      const failure = await event('db-0', 'FailedPreStopHook');
      await publish();
      await remove(failure);
    }
    async function backdate(days) {
      const [report] = await reportsIn(api, 'memory');
      report.results[0].properties.lastFailed = daysAgo(days);
      await api.send('PUT', selfLink(report), report);
    }
    await failOnce();
    t.match((await publish()).stderr, '0 created, 0 updated, 0 removed');
    t.strictSame(
      foundOn(await runAudit(api, ['-n', 'memory']), 'hook-failed'),
      ['StatefulSet/db'],
      'a plain audit shows it',
    );

    await change(db, withSpec({ containers: [{ ...db.spec.template.spec.containers[0], image: 'app:2' }] }));
    await backdate(29);
    t.strictSame(foundOn(await publish(), 'hook-failed'), ['StatefulSet/db']);
    await backdate(31);
    t.match((await publish()).stderr, '1 removed');

    await failOnce();
    await change(db, withSpec(podSpec({ lifecycle: { preStop: exec('/drain', '--now') } })));
    t.match((await publish()).stderr, '1 removed');
  });

  await t.test('writes are spaced out, and a refusal is reported', async (t) => {
    const { make, change } = await populate(api, 'many');
    const names = Array.from({ length: 2.5 * WRITES_PER_SECOND }, (_, index) => `w${index}`);
    const [first, second] = await Promise.all(names.map((name) => make('Deployment', name, overGrace)));
    await publish();
    const created = (await reportsIn(api, 'many')).map(({ metadata }) => Date.parse(metadata.creationTimestamp));
    t.equal(created.length, names.length);
    t.ok(Math.max(...created) - Math.min(...created) >= 2000);

    await change(first, withSpec({ terminationGracePeriodSeconds: 90 }));
    await change(second, withSpec({ terminationGracePeriodSeconds: 40 }));
    const rules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['list', 'delete'] }];
    const refused = await publish(await userWith(api, 'no-patch', { '*': rules }));
    t.match(refused, { code: 2, stderr: /1 removed.*\n.*cannot update report .*forbidden/ });
    t.match((await publish()).stderr, '1 updated, 0 removed');
  });

  /** Publishes a report in each namespace, and then fixes its workload, so that the report is due to go. */
  async function withStaleReports(...names) {
    const places = await Promise.all(names.map((name) => populate(api, name)));
    const faulty = await Promise.all(places.map(({ make }) => make('Deployment', 'fixed', overGrace)));
    await publish();
    await Promise.all(faulty.map((one) => shop.change(one, withSpec({ terminationGracePeriodSeconds: 90 }))));
    return places;
  }
  const reportedIn = (...names) => Promise.all(names.map(async (name) => scopesOf(await reportsIn(api, name))));

  await t.test('a full quota stops no removal, and no write in another namespace', async (t) => {
    const places = await withStaleReports('a-full', 'b-free');
    const hard = { 'count/policyreports.wgpolicyk8s.io': '1' };
    const metadata = { name: 'reports', namespace: 'a-full' };
    const quota = await api.send('POST', '/api/v1/namespaces/a-full/resourcequotas', { metadata, spec: { hard } });
    await shop.setStatus(quota, { hard, used: hard });
    for (const { make } of places) await make('Deployment', 'new', overGrace);
    const probe = { apiVersion: 'wgpolicyk8s.io/v1alpha2', kind: 'PolicyReport', metadata };
    const tryProbe = () => api.send('POST', `${pathOf(probe)}?dryRun=All`, probe);
    await waitFor('the quota to hold', () =>
      tryProbe().then(
        () => false,
        ({ message }) => /exceeded quota/.test(message),
      ),
    );

    t.match(await publish(), {
      code: 2,
      stderr: /1 created, 0 updated, 2 removed.*\n.*cannot create .*exceeded quota/,
    });
    t.strictSame(await reportedIn('a-full', 'b-free'), [[], ['new']]);
    // This is what the quota's controller does after a removal.
    await shop.setStatus(quota, { used: { 'count/policyreports.wgpolicyk8s.io': '0' } });
    await waitFor('the quota to have room', tryProbe);
    await publish();
    t.strictSame(await reportedIn('a-full'), [['new']]);
  });

  await t.test('what cannot be listed in one namespace stops no removal in another', async (t) => {
    await withStaleReports('no-workloads', 'no-reports', 'whole');
    const rules = (...apiGroups) => [{ apiGroups, resources: ['*'], verbs: ['*'] }];
    const user = await userWith(api, 'patchy', {
      '*': [{ apiGroups: [''], resources: ['namespaces'], verbs: ['list'] }],
      'no-workloads': rules('', 'batch', 'wgpolicyk8s.io', 'openreports.io'),
      'no-reports': rules('', 'apps', 'batch'),
      whole: rules('*'),
    });
    t.match(await publish(user), { code: 2, stderr: /not published: policyreports, reports in namespace no-reports/ });
    t.strictSame(await reportedIn('no-workloads', 'no-reports', 'whole'), [['fixed'], ['fixed'], []]);
    await publish();
  });

  await t.test('nor does a kind of owner that the API server fails to list', async (t) => {
    const [{ make, custom }] = await withStaleReports('broken-owner', 'bystander');
    await defineKind(api, 'Widget');
    const widget = await custom('Widget', 'old');
    // The owner is named in a version to which nothing can convert it: no such service exists.
    const definition = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com';
    const [v1] = (await api.get(definition)).spec.versions;
    const clientConfig = { service: { namespace: 'broken-owner', name: 'absent' } };
    const conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
    await api.send('PATCH', definition, {
      spec: { conversion, versions: [v1, { ...v1, name: 'v2', storage: false }] },
    });
    await waitFor('v2 to be served', () => api.get('/apis/example.com/v2'));
    const pod = await make('Pod', 'owned', podSpec(), { owner: { ...widget, apiVersion: 'example.com/v2' } });

    t.match(await publish(api.kubeconfig), { code: 2, stderr: /not scanned: widgets in namespace broken-owner/ });
    t.strictSame(await reportedIn('broken-owner', 'bystander'), [['fixed'], []]);
    await shop.remove(pod);
    await publish();
  });

  await t.test("someone's malformed report with our label does not end the scan", async (t) => {
    const metadata = { name: 'odd', namespace: 'shop', labels: { 'app.kubernetes.io/managed-by': 'gracekeeper' } };
    const odd = { apiVersion: 'openreports.io/v1alpha1', kind: 'Report', metadata, results: 5 };
    await api.send('POST', pathOf(odd), odd);
    t.match(await publish(), { code: 1, stderr: /0 created, 0 updated, 0 removed/ });
  });

  await t.test('the report of a huge workload fits, names every rule, and says what was left out', async (t) => {
    const { make, remove } = await populate(api, 'huge');
    const huge = await make('CronJob', 'huge', hugeSpec());
    const owner = { apiVersion: 'example.org/v1', kind: 'Thing', metadata: { name: 'n'.repeat(1e5), uid: 'none' } };
    const pod = await make('Pod', 'long-owner', hugeSpec(), { owner });
    t.match(await publish(), { code: 1, stderr: /2 created/ });
    const reports = await reportsIn(api, 'huge');
    for (const report of reports) t.ok(JSON.stringify(report).length < 300_000, report.scope.kind);

    const whole = await run([...gracekeeper, 'check', '--format=json', '-'], { input: huge, mayFail: true });
    const count = (entries) => entries.reduce((all, [rule, n]) => ({ ...all, [rule]: (all[rule] ?? 0) + n }), {});
    const standsFor = ({ policy, message }) => [policy, 1 + Number(/left out: (\d+)\./.exec(message)?.[1] ?? 0)];
    t.strictSame(
      count(reports.find(({ scope }) => scope.kind === 'CronJob').results.map(standsFor)),
      count(JSON.parse(whole.stdout).findings.map(({ rule }) => [rule, 1])),
    );
    const page = await api.run([...gracekeeper, 'audit', '-n', 'huge', '--format=html'], { mayFail: true });
    t.match(page.stdout, 'The timeline is left out');
    await Promise.all([huge, pod].map((object) => remove(object)));
    await publish();
  });

  await t.test('with --interval it writes nothing while nothing changes, and outlives an outage', async (t) => {
    const before = versionsOf(await reportsIn(api));
    const { child, metric, cycles } = await startAuditor(t);
    await cycles('complete', 2);
    await api.restart(() => cycles('failed'));
    await cycles('complete');
    t.strictSame(versionsOf(await reportsIn(api)), before);
    for (const action of ['create', 'update', 'delete'])
      t.equal(await metric(`report_writes_total{action="${action}"}`), 0);

    await shop.make('DaemonSet', 'new', overGrace);
    await waitFor('its report', async () => scopesOf(await reportsIn(api, 'shop')).includes('new'));
    t.strictSame(await child.stop('SIGTERM'), { code: 0, signal: null });
    t.match(child.output(), /"cause":"cannot reach the cluster/);
  });
});
