// Whether dist/images was built on stand-in bases from today's sources, so that tests and the demo can share a build.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { archives } from './archives.js';

const stamp = 'dist/images/inputs.sha256';

const filesUnder = (path) =>
  statSync(path).isDirectory() ? readdirSync(path).flatMap((name) => filesUnder(join(path, name))) : [path];

export function fingerprint() {
  const context = readFileSync('.dockerignore', 'utf8').match(/(?<=^!).+/gm);
  const hash = createHash('sha256').update(JSON.stringify(archives));
  for (const file of ['Dockerfile', 'scripts/images', ...context].flatMap(filesUnder).sort()) {
    hash.update(`\0${file}\0`).update(readFileSync(file));
  }
  return hash.digest('hex');
}

export function isBuiltFrom(inputs) {
  const files = [stamp, ...archives.map(({ file }) => file)];
  return files.every(existsSync) && readFileSync(stamp, 'utf8') === inputs;
}

export const markBuiltFrom = (inputs) => writeFileSync(stamp, inputs);
