// Publishes a release to a registry: docs/guides/release.md. The chart is pushed last, so a release that fails
// half-way cannot be installed, and can be run again.
import { mkdirSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { run } from '../test/support/processes.js';
import { obstacle } from '../test/support/tools.js';
import { appVersion, archives } from './images/archives.js';
import { baseOption, buildOnRealBases, buildOnStandIns, standInsOption } from './images/build.js';
import { requireArchitecture } from './release/architecture.js';
import { chartAddress, isPublished, packageChart, pushChart } from './release/chart.js';
import { pushImage } from './release/push-image.js';
import { parseRegistry } from './release/registry.js';

const OUTPUT = 'dist/release';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const program = new Command('npm run release --')
  .argument('<registry>', 'where to push, such as registry.example.com/platform', parseRegistry)
  .option('--plain-http', 'for a registry that has no TLS')
  .option('--replace', 'push even if the registry has this version already')
  .addOption(baseOption())
  .addOption(standInsOption())
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse();
const { plainHttp, replace, base, standIns } = program.opts();
const registry = { address: program.processedArgs[0], plainHttp };

async function buildImages() {
  if (standIns) await buildOnStandIns(archives);
  else if (!(await buildOnRealBases(archives, base))) {
    throw new Error('neither Docker nor buildah can pull the base images. Name others with --base NAME=IMAGE.');
  }
  for (const archive of archives) await requireArchitecture(archive);
}

async function packCommandLine() {
  const { stdout } = await run(['npm', 'pack', '--json', `--pack-destination=${OUTPUT}`]);
  return `${OUTPUT}/${JSON.parse(stdout)[0].filename}`;
}

async function release() {
  const lack = obstacle(['buildah', 'helm'], { linux: true });
  if (lack) throw new Error(lack);
  if ((await isPublished(registry)) && !replace) {
    throw new Error(`${chartAddress(registry)} has ${appVersion} already. Raise the version, or give --replace.`);
  }
  await buildImages();
  const image = await pushImage(registry, 'server');
  const wrapperImage = await pushImage(registry, 'wrapper');

  rmSync(OUTPUT, { recursive: true, force: true });
  mkdirSync(OUTPUT, { recursive: true });
  const commandLine = await packCommandLine();
  await pushChart(registry, await packageChart({ image, wrapperImage }, OUTPUT));

  const install = `helm install gracekeeper ${chartAddress(registry)} --version ${appVersion}`;
  console.log(`Server:   ${image.reference}
Wrapper:  ${wrapperImage.reference}

${install} -n gracekeeper --create-namespace --wait${plainHttp ? ' --plain-http' : ''}
npm install --global ./${commandLine}`);
}

try {
  await release();
} catch (error) {
  console.error(`release: ${(error.stderr || error.message).trim()}`);
  process.exitCode = 1;
}
