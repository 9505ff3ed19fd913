// Builds the images from the Dockerfile into dist/images/*.tar, named as the chart's default values name them.
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, InvalidArgumentError } from 'commander';
import { archives } from './images/archives.js';
import { buildah, defaultBases, docker } from './images/engines.js';
import { fingerprint, isBuiltFrom, markBuiltFrom } from './images/freshness.js';
import { standIns } from './images/stand-ins.js';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const defaults = defaultBases();

function addBase(text, bases) {
  const [, name, image] = /^(\w+)=(.+)$/.exec(text) ?? [];
  if (Object.hasOwn(defaults, name)) return { ...bases, [name]: image };
  throw new InvalidArgumentError(`Give NAME=IMAGE, where NAME is one of ${Object.keys(defaults).join(', ')}.`);
}

const options = new Command('npm run images --')
  .option('--base <NAME=IMAGE>', 'use another base image; may be repeated', addBase, defaults)
  .option('--stand-ins', "pull nothing: make the bases from the tests' Node 24 and Go, and skip a repeated build")
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2))
  .parse()
  .opts();

async function build(engine) {
  console.error(`images: building with ${engine.name}`);
  rmSync('dist/images', { recursive: true, force: true });
  mkdirSync('dist/images', { recursive: true });
  try {
    for (const archive of archives) {
      // An interrupted build must not leave something that looks like an image.
      const partial = `${archive.file}.partial`;
      await engine.build({ ...archive, file: partial });
      renameSync(partial, archive.file);
      console.log(`${relative('.', archive.file)}: ${archive.tag} (${archive.architecture})`);
    }
  } finally {
    await engine.close?.();
  }
}

try {
  const engine = options.standIns ? undefined : ((await docker(options.base)) ?? (await buildah(options.base)));
  const inputs = fingerprint();
  if (engine) {
    await build(engine);
  } else if (isBuiltFrom(inputs)) {
    console.error('images: dist/images is up to date, on stand-in bases');
  } else {
    await build(await standIns());
    markBuiltFrom(inputs);
  }
} catch (error) {
  console.error(`images: ${error.stderr || error.message}`);
  process.exitCode = 1;
}
