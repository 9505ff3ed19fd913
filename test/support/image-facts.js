// Images as the core sees them, made from a table of files.
import { dirname } from 'node:path/posix';

const BINARY = { type: 'file', mode: 0o755, format: 'binary' };
export const link = (target) => ({ type: 'link', target });
export const binaries = (...paths) => Object.fromEntries(paths.map((path) => [path, BINARY]));

/** A file with this text. */
export function textFile(text, mode = 0o755) {
  const shebang = /^#![^\n]*/.exec(text)?.[0];
  return { type: 'file', mode, format: shebang ? 'script' : 'other', shebang, text };
}

const TOOLS = ['sleep', 'env', 'cat', 'touch', 'chmod', 'cp', 'tail', 'tee', 'id', 'dirname', 'seq'];

export const DEBIAN = {
  '/bin': link('usr/bin'),
  '/usr/bin/sh': link('dash'),
  ...binaries('/usr/bin/dash', '/usr/bin/bash', ...TOOLS.map((name) => `/usr/bin/${name}`)),
};

export const ALPINE = {
  ...binaries('/bin/busybox'),
  '/usr/bin/env': link('/bin/busybox'),
  ...Object.fromEntries(['sh', ...TOOLS].map((name) => [`/bin/${name}`, link('/bin/busybox')])),
};

/** An image with these files, each an entry or a script's text, and these fields of its config. */
export function imageOf(files, { env = {}, ...config } = {}) {
  const entries = new Map();
  for (const [path, entry] of Object.entries(files)) {
    for (let folder = dirname(path); folder !== '/'; folder = dirname(folder)) entries.set(folder, { type: 'folder' });
    entries.set(path, typeof entry === 'string' ? textFile(entry) : entry);
  }
  return {
    config: { entrypoint: [], cmd: [], env: new Map(Object.entries(env)), workingDir: '/', ports: [], ...config },
    entryAt: (path) => entries.get(path) ?? 'absent',
  };
}

/** The facts in which `web:1`, the image of the tests' first container, is this one. */
export const withImage = (files, config) => ({ images: new Map([['web:1', imageOf(files, config)]]) });
