// node examples/image/save.js accounts.tar
//
// Writes what `docker save` would for the image of examples/graceful.yaml, with the entrypoint.sh beside this file.
// Its programs are empty stand-ins, so the image can be checked but not run.
import { createHash } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';

function tarOf(files) {
  const tar = pack();
  for (const [name, content] of Object.entries(files)) tar.entry({ name, mode: 0o755, mtime: new Date(0) }, content);
  tar.finalize();
  return buffer(tar);
}

const layer = await tarOf({
  'bin/sh': '\x7fELF',
  'bin/accounts': '\x7fELF',
  'entrypoint.sh': readFileSync(new URL('entrypoint.sh', import.meta.url)),
});
const config = {
  os: 'linux',
  architecture: 'amd64',
  config: { Entrypoint: ['/entrypoint.sh'], Env: ['PATH=/bin'] },
  rootfs: { type: 'layers', diff_ids: [`sha256:${createHash('sha256').update(layer).digest('hex')}`] },
};
const image = { Config: 'config.json', RepoTags: ['registry.example/identity/accounts:5.0'], Layers: ['layer.tar'] };
const files = { 'manifest.json': JSON.stringify([image]), 'config.json': JSON.stringify(config), 'layer.tar': layer };
writeFileSync(process.argv[2] ?? 'accounts.tar', await tarOf(files));
