// The rules that rest on recorded stops, through the audit and the webhook. The test writes the watcher's reports.
import t from 'tap';
import { stopReportName, stopReportOf } from '#lib/core/index.js';
import { connect } from '#lib/kube/connect.js';
import { startApiServer } from '../support/apiserver.js';
import { foundOn, installReportApi, reportsIn, runAudit, scanWith } from '../support/audit.js';
import { defineKind, exec, ownedBy, podSpec, populate } from '../support/objects.js';
import { clean, killed, ran, stopsOf } from '../support/stop-history.js';
import { installStopReports } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { exactLists } from '../support/lists.js';

const KILLED = 'killed-at-end-of-grace';
const draining = podSpec({ lifecycle: { preStop: exec('/drain') } });

t.test('recorded stops', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  await Promise.all([installStopReports(api), installReportApi(api), defineKind(api, 'Database')]);
  const scanned = (namespace) => scanWith(connect(api), namespace);

  /** Records stops of the pods of `source` in the report of `owner`. */
  async function record(owner, endings, source = owner) {
    const workload = { ...owner, name: owner.metadata.name };
    const metadata = { name: stopReportName(workload), namespace: owner.metadata.namespace, ...ownedBy(owner) };
    const stops = stopsOf(source, endings).map((stop) => ({ ...stop, uid: `${stop.uid}-${workload.name}` }));
    await api.apply([
      { apiVersion: 'gracekeeper.dev/v1alpha1', kind: 'StopReport', metadata, ...stopReportOf(workload, stops) },
    ]);
    return stops;
  }

  await t.test('the audit reports them on the top owner, with the stops that count', async (t) => {
    const { make, custom } = await populate(api, 'measured');
    const web = await make('Deployment', 'web', podSpec());
    const stops = await record(web, [killed({ stop: { originalGraceSeconds: 10 } }), killed(), killed()]);
    await record(await make('CronJob', 'nightly', podSpec()), [clean(28)]);
    await record(await make('Deployment', 'fine', podSpec()), [clean(2)]);
    const database = await custom('Database', 'orders');
    await record(database, [killed()], await make('StatefulSet', 'orders-main', podSpec(), { owner: database }));

    const result = await scanned('measured');
    t.strictSame(foundOn(result, KILLED), ['Database/orders', 'Deployment/web']);
    t.strictSame(foundOn(result, 'stop-near-grace'), ['CronJob/nightly']);
    t.strictSame(
      result.workloads.find(({ name }) => name === 'web').stops.map(({ uid }) => uid),
      stops.slice(1).map(({ uid }) => uid),
    );
  });

  await t.test('a published result is rewritten only when it has something new to say', async (t) => {
    const { make } = await populate(api, 'published');
    const web = await make('Deployment', 'web', podSpec());
    async function publishAfter(endings) {
      await record(web, endings);
      return /\d created.* removed/.exec((await runAudit(api, ['-n', 'published', '--publish'])).stderr)[0];
    }
    t.equal(await publishAfter(Array(20).fill(killed())), '1 created, 0 updated, 0 removed');
    t.match(
      await reportsIn(api, 'published'),
      exactLists([{ results: [{ policy: KILLED, result: 'warn', message: /20 of its last 20/ }] }]),
    );
    t.equal(await publishAfter(Array(20).fill(killed({ seconds: 31 }))), '0 created, 0 updated, 0 removed');
    t.equal(await publishAfter([killed(), clean(1), clean(1), clean(1)]), '0 created, 0 updated, 1 removed');
  });

  await t.test('a failed hook is found in the record, which also places the event of a pod of any name', async (t) => {
    const { make, event } = await populate(api, 'hooks');
    const failIn = ({ uid }, name) => event({ metadata: { name, uid } }, 'FailedPreStopHook');
    await record(await make('Deployment', 'wrapped', draining), [clean(1, ran('preStop', 'failed', 1))]);
    const [unwrapped] = await record(await make('Deployment', 'unwrapped', draining), [clean(1)]);
    await failIn(unwrapped, 'any-name');
    const [hurried] = await record(await make('StatefulSet', 'hurried', draining), [
      killed({ stop: { shortened: true } }),
    ]);
    await failIn(hurried, 'hurried-0');
    const trimmed = await make('Deployment', 'trimmed', podSpec());
    const before = structuredClone(trimmed);
    before.spec.template.spec.containers.push({ ...draining.containers[0], name: 'removed' });
    const [{ uid }] = await record(trimmed, [clean(1)], before);
    await event({ metadata: { name: 'old', uid } }, 'FailedPreStopHook', { container: 'removed' });
    t.strictSame(foundOn(await scanned('hooks'), 'hook-failed'), ['Deployment/unwrapped', 'Deployment/wrapped']);
  });

  await t.test(
    'kubectl apply warns of kills, is never denied for them, and is silent once grace is raised',
    async (t) => {
      await api.createNamespace('strict', { 'gracekeeper.dev/mode': 'strict' });
      await startWebhook(api, { policy: { denyRulesUpTo: 'latest', rules: { [KILLED]: 'error' } } });
      const labels = { app: 'web' };
      const manifest = (grace, image) => ({
        ...{ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'web', namespace: 'strict' } },
        spec: {
          selector: { matchLabels: labels },
          template: { metadata: { labels }, spec: podSpec({ grace, containers: [{ name: 'app', image }] }) },
        },
      });
      async function apply(input, ...flags) {
        const { code, stderr } = await api.kubectl(['apply', '--filename=-', ...flags], { input, mayFail: true });
        return { code, stderr };
      }
      t.strictSame(await apply(manifest(30, 'app:1')), { code: 0, stderr: '' });
      await record(
        await api.get('/apis/apps/v1/namespaces/strict/deployments/web'),
        Array(5).fill(killed({ sigterm: 'unhandled' })),
      );

      const warned = {
        code: 0,
        stderr:
          `Warning: ${KILLED}: "app" was killed after 30s in 5 of its last 5 stops: its PID 1 does not act on SIGTERM. ` +
          'Handle SIGTERM in the app, or exec it from its start script. More grace will not help.\n' +
          'Warning: sigterm-unhandled: PID 1 of "app" had no handler for SIGTERM when it was last killed. ' +
          'Handle SIGTERM in the app, and exec it from any start script. More grace will not help.\n' +
          `Warning: gracekeeper: not denied for ${KILLED}, sigterm-unhandled, because the finding depends on something ` +
          'outside this object, which can change.\n',
      };
      const dryRun = () => apply(manifest(30, 'app:2'), '--dry-run=server');
      await waitFor('the webhook to see the report', async () => (await dryRun()).stderr !== '');
      t.strictSame(await dryRun(), warned);
      t.strictSame(await apply(manifest(30, 'app:2')), warned);
      const rewritten = manifest(30, 'app:2');
      rewritten.spec.template.spec.containers[0].command = ['app', '--graceful'];
      t.strictSame(await apply(rewritten), { code: 0, stderr: '' });
      t.strictSame(await apply(manifest(30, 'app:2')), warned, 'an update that brings the finding back passes too');
    },
  );
});
