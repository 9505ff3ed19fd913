import { createHash } from 'node:crypto';
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { run } from './processes.js';

/**
 * Writes a one-layer image archive under `parent`, and returns its path. `files` maps each path in the image to
 * a file to copy, `{ content, mode }` or `{ symlink }`. `config` is the image's own: Entrypoint, Cmd, User, Env.
 */
export async function writeImage(parent, tag, files, config = {}) {
  const folder = mkdtempSync(join(parent, 'image-'));
  const at = (...names) => join(folder, ...names);
  mkdirSync(at('root'));
  for (const [path, source] of Object.entries(files)) {
    const target = at('root', path);
    mkdirSync(dirname(target), { recursive: true });
    if (source.symlink) {
      symlinkSync(source.symlink, target);
      continue;
    }
    if (typeof source === 'string') copyFileSync(source, target);
    else writeFileSync(target, source.content);
    chmodSync(target, source.mode ?? 0o755);
  }
  await run(['tar', '-C', at('root'), '-cf', at('layer.tar'), '.']);
  const digest = createHash('sha256')
    .update(readFileSync(at('layer.tar')))
    .digest('hex');
  const architecture = process.arch === 'x64' ? 'amd64' : process.arch;
  const rootfs = { type: 'layers', diff_ids: [`sha256:${digest}`] };
  writeFileSync(at('config.json'), JSON.stringify({ architecture, os: 'linux', config, rootfs }));
  writeFileSync(
    at('manifest.json'),
    JSON.stringify([{ Config: 'config.json', RepoTags: [tag], Layers: ['layer.tar'] }]),
  );
  await run(['tar', '-C', folder, '-cf', at('image.tar'), 'manifest.json', 'config.json', 'layer.tar']);
  return at('image.tar');
}
