// Rollbacks under `enforce` to a revision that has an error, by the real tools and with the chart's own rights.
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { busybox } from '../../support/cluster.js';
import { tool } from '../../support/tools.js';
import { waitFor } from '../../support/wait.js';

const SHOP = fileURLToPath(new URL('shop', import.meta.url));
const KINDS = ['deployment', 'statefulset', 'daemonset'];
const [FAULTY, MENDED] = [1, 20];
const ROLLED_BACK = /prestop-over-grace[^]*not denied for .*, because this is a rollback/;

/** The tests by name, for `together`. */
export function rollbackTests(cluster) {
  return {
    'with Helm 3 and kubectl': (t) => rollBack(t, cluster, 'helm3', '--atomic'),
    'with Helm 4 and kubectl': (t) => rollBack(t, cluster, 'helm4', '--rollback-on-failure'),
  };
}

async function rollBack(t, cluster, helmName, onFailure) {
  const namespace = await cluster.createNamespace(`rollback-${helmName}`);
  const home = join(cluster.folder, namespace);
  const env = { HELM_CACHE_HOME: home, HELM_CONFIG_HOME: home, HELM_DATA_HOME: home };
  const helm = (...args) => cluster.run([tool(helmName), ...args, '-n', namespace], { env, mayFail: true });
  const kubectl = (...args) => cluster.kubectl(['-n', namespace, ...args], { mayFail: true });
  const deploy = ({ grace, image = busybox, cronJobGrace = FAULTY }, ...flags) =>
    helm(
      'upgrade',
      '--install',
      'shop',
      SHOP,
      `--set=grace=${grace},image=${image},cronJobGrace=${cronJobGrace}`,
      ...flags,
    );
  const templates = () =>
    Promise.all(
      KINDS.map(async (kind) => {
        const { spec } = (await cluster.get(`/apis/apps/v1/namespaces/${namespace}/${kind}s/shop`)).spec.template;
        return [spec.terminationGracePeriodSeconds, spec.containers[0].image];
      }),
    );
  const faulty = KINDS.map(() => [FAULTY, busybox]);
  const observed = () =>
    waitFor('the controllers to record the revision', async () => {
      const all = await Promise.all(
        KINDS.map((kind) => cluster.get(`/apis/apps/v1/namespaces/${namespace}/${kind}s/shop`)),
      );
      return all.every(({ metadata, status }) => status.observedGeneration === metadata.generation);
    });
  /** The same error as in the first revision, in a template that is in no revision. */
  const bringBackTheError = (kind) => {
    const patch = { spec: { template: { spec: { terminationGracePeriodSeconds: FAULTY + 1 } } } };
    return kubectl('patch', `${kind}/shop`, '--dry-run=server', `--patch=${JSON.stringify(patch)}`);
  };

  t.hasStrict(await deploy({ grace: FAULTY }), { code: 0 }, 'the first revision is admitted under warn');
  await kubectl('rollout', 'status', 'deployment/shop');
  await kubectl('label', 'namespace', namespace, 'gracekeeper.dev/mode=enforce');
  await observed();

  const failed = await deploy({ grace: MENDED, image: 'localhost/broken:1' }, onFailure, '--timeout=5s');
  t.match(failed, { code: 1, stderr: ROLLED_BACK }, `${onFailure} passes with a warning`);
  t.strictSame(await templates(), faulty, 'and takes the broken image away');

  t.hasStrict(await deploy({ grace: MENDED, cronJobGrace: MENDED }), { code: 0 });
  await observed();
  for (const kind of KINDS)
    t.match(await bringBackTheError(kind), { code: 1, stderr: /denied.*prestop-over-grace/ }, `a new ${kind} template`);

  // Helm leaves this restart's annotation in the template, which is then not quite that of the first revision.
  await kubectl('rollout', 'restart', 'deployment/shop');
  t.match(
    await helm('rollback', 'shop', '1'),
    { code: 1, stderr: /add prestop-over-grace to the CronJob's annotation gracekeeper.dev\/ignore/ },
    'a CronJob has no history, and its denial names the way out',
  );
  await kubectl('annotate', 'cronjob/shop', 'gracekeeper.dev/ignore=prestop-over-grace');
  t.hasStrict(await helm('rollback', 'shop', '1'), { code: 0 }, 'which works');

  await deploy({ grace: MENDED });
  await observed();
  t.match(await helm('rollback', 'shop'), { code: 0, stderr: ROLLED_BACK }, 'helm rollback passes with a warning');
  t.strictSame(await templates(), faulty);

  // The first undo goes to the mended revision, and the second back to the error.
  const undo = async (kind) => (await observed()) && kubectl('rollout', 'undo', `${kind}/shop`);
  for (const kind of KINDS) {
    await undo(kind);
    t.match(await undo(kind), { code: 0, stderr: ROLLED_BACK }, `kubectl rollout undo ${kind}`);
  }
  t.strictSame(await templates(), faulty);
  await helm('uninstall', 'shop');
}
