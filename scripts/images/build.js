// Turns the Dockerfile into archives under dist/images, for `npm run images` and `npm run release`.
import { mkdirSync, renameSync, rmSync } from 'node:fs';
import { relative } from 'node:path';
import { InvalidArgumentError, Option } from 'commander';
import { buildah, defaultBases, docker } from './engines.js';
import { discard, fingerprint, isBuiltFrom, markBuiltFrom } from './freshness.js';
import { standIns } from './stand-ins.js';

export function baseOption() {
  const defaults = defaultBases();
  const names = Object.keys(defaults).join(', ');
  return new Option('--base <NAME=IMAGE>', 'use another base image; may be repeated')
    .default(defaults)
    .argParser((text, bases) => {
      const [, name, image] = /^(\w+)=(.+)$/.exec(text) ?? [];
      if (Object.hasOwn(defaults, name)) return { ...bases, [name]: image };
      throw new InvalidArgumentError(`Give NAME=IMAGE, where NAME is one of ${names}.`);
    });
}

export function standInsOption() {
  const description = "for tests: pull nothing, make the bases from the tests' tools, and skip a repeated build";
  return new Option('--stand-ins', description).conflicts('base');
}

async function buildWith(engine, archives) {
  console.error(`images: building with ${engine.name}`);
  mkdirSync('dist/images', { recursive: true });
  archives.forEach(discard);
  try {
    for (const archive of archives) {
      // An interrupted build must not leave something that looks like an image.
      const partial = `${archive.file}.partial`;
      rmSync(partial, { force: true });
      await engine.build({ ...archive, file: partial });
      renameSync(partial, archive.file);
      console.error(`images: ${relative('.', archive.file)} is ${archive.tag} (${archive.architecture})`);
    }
  } finally {
    await engine.close?.();
  }
}

/** Builds with Docker, or else with buildah. Resolves with false if neither can pull the bases. */
export async function buildOnRealBases(archives, bases) {
  const engine = (await docker(bases)) ?? (await buildah(bases, archives));
  if (engine) await buildWith(engine, archives);
  return engine !== undefined;
}

/** Builds only the archives that are missing, or were built from other sources. */
export async function buildOnStandIns(archives) {
  const inputs = fingerprint();
  const stale = archives.filter((archive) => !isBuiltFrom(archive, inputs));
  if (stale.length === 0) return console.error('images: dist/images is up to date, on stand-in bases');
  await buildWith(await standIns(stale), stale);
  for (const archive of stale) markBuiltFrom(archive, inputs);
}
