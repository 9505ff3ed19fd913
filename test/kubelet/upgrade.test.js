// From the real chart and images of 0.2.0 to today's, back and forward again, under `strict` and failurePolicy: Fail.
// It uses Helm 4. test/apiserver/released-chart.test.js holds Helm 3 to the same upgrade.
import { join } from 'node:path';
import t from 'tap';
import { VERSION } from '#lib/base/version.js';
import { nativeArchives } from '../../scripts/images/archives.js';
import { gracekeeper, reportsIn } from '../support/audit.js';
import { chart } from '../support/chart.js';
import { folderWith } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';
import { hookedPod, podIn, shell } from '../support/hooked-pod.js';
import { buildImages, buildNeeds, releaseOn, SECRET } from '../support/release.js';
import { releasedImages, unpackReleased } from '../support/released.js';
import { stopReportsPath } from '../support/stops.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { admissionsIn } from './upgrade/admissions.js';

const OLD = '0.2.0';
const SHOP = 'shop';
const values = {
  policy: { mode: 'strict', denyRulesUpTo: '0.2' },
  // The long timeout keeps a busy machine from counting as an outage.
  webhook: { failurePolicy: 'Fail', timeoutSeconds: 20, skipPodsWithoutHooks: true },
  audit: { installReportCRD: true },
};
const pinned = { ...values, wrapperImage: { tag: OLD } };

const blocked = shell('touch /tmp/began; until [ -e /tmp/never ]; do sleep 1; done');
const patient = { 'poststart-timeout': '1h' };
const inShop = (pod) => ({ ...pod, metadata: { ...pod.metadata, namespace: SHOP } });
/** A pod that only its wrapper lets stop before the test gives up on it. */
const slowToStop = (name) =>
  inShop(
    hookedPod(
      name,
      { postStart: shell('until touch /tmp/warm; do sleep 1; done'), preStop: blocked },
      { settings: { ...patient, 'prestop-timeout': '2s' }, spec: { terminationGracePeriodSeconds: 300 } },
    ),
  );

function deployment({ metadata: { name, annotations }, spec }, replicas) {
  const template = { metadata: { labels: { app: name }, annotations }, spec };
  const metadata = { name, namespace: SHOP };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: { replicas, selector: { matchLabels: { app: name } }, template },
  };
}

async function journey(t, { oldChart, images }) {
  const cluster = await startCluster(t);
  if (!cluster) return;
  await Promise.all(images.map(cluster.importImage));
  const release = releaseOn(cluster, 'helm4');
  t.afterEach(async (test) => test.passing() || t.comment(await release.diagnosis()));
  const pod = (name) => podIn(cluster, name, SHOP);

  /** Waits until both Deployments run only this version, and the audit has published what it found. */
  async function settledOn(version) {
    const runs = ({ spec }) => spec.containers[0].image.endsWith(`:${version}`);
    const replicas = await release.settled();
    await waitFor(`a complete audit by ${version}`, async () => {
      const audits = await release.pods('audit');
      const metrics = audits.every(runs) ? await Promise.all(audits.map(release.metrics)) : [];
      return metrics.some((text) => /^gracekeeper_audit_cycles_total\{outcome="complete"\} [1-9]/m.test(text));
    });
    if (!replicas.every(runs)) throw new Error(`The webhook is not of ${version}`);
  }

  // This workload has an error, and is older than Gracekeeper.
  await cluster.createNamespace(SHOP, { 'gracekeeper.dev/inject': 'enabled' });
  const legacy = deployment(hookedPod('legacy', { preStop: shell('sleep 600') }), 0);
  await cluster.apply(legacy);
  await release.helm(['install', 'gracekeeper', oldChart, '--create-namespace', '--values=-'], { input: values });
  await settledOn(OLD);

  const web = deployment(slowToStop('web'), 1);
  const stuck = inShop(
    hookedPod('stuck', { postStart: blocked }, { settings: { ...patient, 'poststart-hand-over': 'never' } }),
  );
  const applied = [legacy, web, stuck, slowToStop('installed')];
  await cluster.apply(applied);
  await pod('installed').ready();
  await waitFor('the hook to hang', () => pod('stuck').exec('app', ['cat', '/tmp/began']));
  const admissions = await admissionsIn(cluster, SHOP);
  const certificate = async () => [(await cluster.get(SECRET)).data, new Set(await release.caBundles())];
  const certified = await certificate();
  const uidsOf = (reports) => reports.map(({ metadata }) => metadata.uid);
  const stopReports = async () => (await cluster.get(stopReportsPath(SHOP)))?.items ?? [];
  const legacyReports = async () => (await reportsIn(cluster, SHOP)).filter(({ scope }) => scope.name === 'legacy');
  const published = uidsOf(await legacyReports());
  t.equal(published.length, 1, `${OLD} has published a report`);
  let recorded = [];

  /** Changes the release under a stream of admissions, and checks what must hold after any change. */
  async function step(t, name, change, { version, wrapper }) {
    const { sent, failures } = await admissions.during(async () => {
      await change();
      // The controllers' own requests meet both releases too.
      await cluster.kubectl(['rollout', 'restart', 'deployment/web', `--namespace=${SHOP}`]);
      await settledOn(version);
    });
    t.strictSame(failures, [], `none of ${sent} admissions failed`);
    const refused = await cluster.get(`/api/v1/namespaces/${SHOP}/events?fieldSelector=reason=FailedCreate`);
    t.strictSame(refused.items, [], 'and no controller was refused');
    t.hasStrict(
      await cluster.apply(applied, { mayFail: true }),
      { code: 0 },
      `what ${OLD} admitted can be applied again`,
    );
    t.strictSame(await certificate(), certified, 'the certificate is the same, and so is every caBundle');
    t.strictSame(uidsOf(await legacyReports()), published, 'the policy report is the same one');
    const kept = uidsOf(await stopReports());
    t.strictSame(
      recorded.filter((uid) => !kept.includes(uid)),
      [],
      'no StopReport is lost',
    );

    await cluster.apply(slowToStop(name));
    const { spec } = await pod(name).ready();
    t.strictSame(
      [spec.initContainers[0].image, spec.containers[0].lifecycle.postStart.exec.command.includes('--hand-over')],
      [`localhost/gracekeeper-hook:${wrapper}`, true],
      `a new pod starts, with what the wrapper of ${wrapper} can run`,
    );
  }

  await t.test('the upgrade', async (t) => {
    const reuseValues = () => release.helm(['upgrade', 'gracekeeper', chart, '--reuse-values']);
    await step(t, 'upgraded', reuseValues, { version: VERSION, wrapper: VERSION });
    await cluster.kubectl(['delete', 'pods', '--selector=app=web', `--namespace=${SHOP}`, '--wait=false']);
    recorded = await waitFor(
      'a StopReport',
      async () => (await stopReports()).length > 0 && uidsOf(await stopReports()),
    );
  });

  await t.test('the rollback', (t) =>
    step(t, 'rolled-back', () => release.helm(['rollback', 'gracekeeper']), { version: OLD, wrapper: OLD }),
  );

  await t.test('a second upgrade, with the wrapper pinned', (t) =>
    step(t, 'upgraded-again', () => release.upgrade(pinned), { version: VERSION, wrapper: OLD }),
  );

  await t.test('the pods of every step stop, and a stuck one of 0.2.0 can be released', async (t) => {
    const pods = ['installed', 'upgraded', 'rolled-back', 'upgraded-again'].map(pod);
    await Promise.all([...pods, pod('stuck')].map((one) => one.delete()));
    await t.resolves(Promise.all(pods.map((one) => one.gone())), 'each hung preStop is cut off');
    t.ok(await pod('stuck').get(), 'the hung postStart still holds its pod');
    const released = await cluster.run([...gracekeeper, 'release', 'stuck', `--namespace=${SHOP}`], { mayFail: true });
    t.equal(released.code, 0, 'until it is released', released);
    await t.resolves(pod('stuck').gone());
  });
}

t.test('an upgrade from 0.2.0', { timeout: 20 * 60_000 }, async (t) => {
  if (!requireTools(t, ['helm4', ...buildNeeds], { root: true })) return;
  const folder = folderWith(t);
  const oldImages = (await unpackReleased(t, 'charts', folder)) && (await releasedImages(t));
  if (!oldImages) return;
  await buildImages();
  const images = [...oldImages, ...nativeArchives.map(({ file }) => file)];
  await journey(t, { oldChart: join(folder, 'charts/gracekeeper'), images });
});
