// Builds the images from the Dockerfile into dist/images/*.tar, named as the chart's default values name them.
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { archives, nativeArchives } from './images/archives.js';
import { baseOption, buildOnRealBases, buildOnStandIns, standInsOption } from './images/build.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const { allArchitectures, base, standIns } = new Command('npm run images --')
  .option('--all-architectures', "build for amd64 and arm64, and not only for this machine's processor")
  .addOption(baseOption())
  .addOption(standInsOption())
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

try {
  const wanted = allArchitectures ? archives : nativeArchives;
  if (standIns || !(await buildOnRealBases(wanted, base))) await buildOnStandIns(wanted);
} catch (error) {
  console.error(`images: ${error.stderr || error.message}`);
  process.exitCode = 1;
}
