import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseDocument } from 'yaml';
import { run } from '../../test/support/processes.js';
import { tool } from '../../test/support/tools.js';
import { appVersion } from '../images/archives.js';

const SOURCE = fileURLToPath(new URL('../../charts/gracekeeper', import.meta.url));

/** How Helm says that no registry answered, or that it has no login for one that asks for a password. */
const UNREACHABLE = /dial tcp|tls: |server gave HTTP response|credential not found/;

/** The chart has the name and the version of the server's image, so it needs a folder of its own. */
const folderOf = ({ address }) => `oci://${address}/charts`;
const connectionFlags = ({ plainHttp }) => (plainHttp ? ['--plain-http'] : []);

export const chartAddress = (registry) => `${folderOf(registry)}/gracekeeper`;

/**
 * Rejects if the registry cannot be reached. Its other errors count as no, because registries answer 401, 403 or 404
 * for a repository that the first push will create.
 */
export async function isPublished(registry) {
  const show = ['show', 'chart', chartAddress(registry), `--version=${appVersion}`, ...connectionFlags(registry)];
  const { code, stderr } = await run([tool('helm'), ...show], { mayFail: true });
  if (code === 0 || !UNREACHABLE.test(stderr)) return code === 0;
  const advice = 'Check the address and your login. A registry with no TLS needs --plain-http.';
  throw new Error(`cannot use ${registry.address}. ${advice}\n${stderr}`);
}

function edit(file, change) {
  const document = parseDocument(readFileSync(file, 'utf8'));
  change(document);
  writeFileSync(file, document.toString({ lineWidth: 0, flowCollectionPadding: false }));
}

/**
 * Packages a chart whose defaults are `images`, each a `{ repository, reference }` under its key in the values. The
 * digests go in an annotation: as values, `helm upgrade --reuse-values` would carry them into the next release.
 */
export async function packageChart(images, destination) {
  const folder = mkdtempSync(join(tmpdir(), 'gracekeeper-chart-'));
  const chart = join(folder, 'gracekeeper');
  try {
    cpSync(SOURCE, chart, { recursive: true });
    edit(join(chart, 'values.yaml'), (values) => {
      for (const [key, { repository }] of Object.entries(images)) values.setIn([key, 'repository'], repository);
    });
    const references = Object.values(images).map(({ reference }) => reference);
    edit(join(chart, 'Chart.yaml'), (metadata) => {
      metadata.setIn(['annotations', 'gracekeeper.dev/images'], references.join('\n'));
    });
    await run([tool('helm'), 'package', chart, `--destination=${folder}`]);
    // Helm gives its package the name that npm gives the command line's.
    const file = join(destination, `gracekeeper-chart-${appVersion}.tgz`);
    cpSync(join(folder, `gracekeeper-${appVersion}.tgz`), file);
    return file;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function pushChart(registry, file) {
  console.error(`release: pushing ${chartAddress(registry)}`);
  await run([tool('helm'), 'push', file, folderOf(registry), ...connectionFlags(registry)]);
}
