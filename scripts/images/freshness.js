// Whether an archive was built on stand-in bases from today's sources, so that tests and the demo can share a build.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { archives } from './archives.js';

const stampOf = ({ file }) => `${file}.inputs`;

const filesUnder = (path) =>
  statSync(path).isDirectory() ? readdirSync(path).flatMap((name) => filesUnder(join(path, name))) : [path];

export function fingerprint() {
  const context = readFileSync('.dockerignore', 'utf8').match(/(?<=^!).+/gm);
  const hash = createHash('sha256').update(archives.map(({ tag }) => tag).join());
  for (const file of ['Dockerfile', 'scripts/images', ...context].flatMap(filesUnder).sort()) {
    hash.update(`\0${file}\0`).update(readFileSync(file));
  }
  return hash.digest('hex');
}

export function isBuiltFrom(archive, inputs) {
  return [archive.file, stampOf(archive)].every(existsSync) && readFileSync(stampOf(archive), 'utf8') === inputs;
}

export const markBuiltFrom = (archive, inputs) => writeFileSync(stampOf(archive), inputs);

export function discard(archive) {
  for (const file of [stampOf(archive), archive.file]) rmSync(file, { force: true });
}
