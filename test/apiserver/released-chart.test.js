// Which images a released chart runs. test/kubelet/release.test.js has the registry, and a kubelet that pulls them.
import { join } from 'node:path';
import { load } from 'js-yaml';
import t from 'tap';
import { VERSION } from '#lib/base/version.js';
import { packageChart } from '../../scripts/release/chart.js';
import { startApiServer } from '../support/apiserver.js';
import { chart as checkout } from '../support/chart.js';
import { folderWith } from '../support/cli.js';
import { requireTools, tool } from '../support/tools.js';

const [SERVER, WRAPPER] = ['registry.example/gracekeeper', 'registry.example/gracekeeper-hook'];
const digest = (digit) => `sha256:${digit.repeat(64)}`;
const pinned = (repository, digit) => `${repository}:${VERSION}@${digest(digit)}`;

function releaseWith(t, serverDigit, wrapperDigit) {
  const image = { repository: SERVER, reference: pinned(SERVER, serverDigit) };
  const wrapperImage = { repository: WRAPPER, reference: pinned(WRAPPER, wrapperDigit) };
  return packageChart({ image, wrapperImage }, folderWith(t));
}

t.test("a release's digests apply only to its own images", async (t) => {
  const api = requireTools(t, ['helm3', 'helm4']) && (await startApiServer(t));
  if (!api) return;
  const [first, next] = [await releaseWith(t, '1', '2'), await releaseWith(t, '3', '4')];
  const env = { HELM_CACHE_HOME: join(api.folder, 'helm') };

  for (const helm of ['helm3', 'helm4']) {
    async function imagesAfter(chart, ...flags) {
      const release = [helm, chart, `--namespace=${helm}`, '--install', '--create-namespace'];
      await api.run([tool(helm), 'upgrade', ...release, ...flags], { env });
      const { spec } = await api.get(`/apis/apps/v1/namespaces/${helm}/deployments/${helm}-gracekeeper`);
      const policy = load(spec.template.metadata.annotations['gracekeeper-policy']);
      return [spec.template.spec.containers[0].image, policy.injection.image];
    }
    const local = [`localhost/gracekeeper:${VERSION}`, `localhost/gracekeeper-hook:${VERSION}`];
    const own = [`mirror.example/server:${VERSION}`, `${WRAPPER}:${VERSION}`];

    await t.test(helm, async (t) => {
      for (const [behaviour, chart, flags, expected] of [
        ['a checkout names the local images', checkout, [], local],
        ['--reuse-values keeps their repositories', first, ['--reuse-values'], local],
        [
          "without those, a release's own images are pinned",
          first,
          ['--reset-then-reuse-values'],
          [pinned(SERVER, '1'), pinned(WRAPPER, '2')],
        ],
        ['no digest outlives its release', next, ['--reuse-values'], [pinned(SERVER, '3'), pinned(WRAPPER, '4')]],
        [
          "a user's repository or tag gets no digest",
          next,
          ['--reuse-values', `--set=image.repository=mirror.example/server,wrapperImage.tag=${VERSION}`],
          own,
        ],
        ['nor does it in a later upgrade', first, ['--reuse-values'], own],
        [
          "a user's digest wins, and a repository that ours only starts with is another",
          next,
          [`--set=image.repository=registry.example/grace,wrapperImage.digest=${digest('5')}`],
          [`registry.example/grace:${VERSION}`, `${WRAPPER}@${digest('5')}`],
        ],
      ]) {
        t.strictSame(await imagesAfter(chart, ...flags), expected, behaviour);
      }
    });
  }
});
