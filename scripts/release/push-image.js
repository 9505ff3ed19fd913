import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { appVersion, archives, nativeArchives } from '../images/archives.js';
import { scratchStore } from '../images/store.js';

/** Pushes the archives of one Dockerfile target under one tag, as an index that has an image for each architecture. */
export async function pushImage({ address, plainHttp }, target) {
  const repository = `${address}/${nativeArchives.find((archive) => archive.target === target).name}`;
  const tagged = `${repository}:${appVersion}`;
  console.error(`release: pushing ${tagged}`);
  const { folder, buildah, close } = scratchStore();
  try {
    const index = await buildah('manifest', 'create', 'localhost/index');
    for (const { file } of archives.filter((archive) => archive.target === target)) {
      await buildah('manifest', 'add', index, `docker-archive:${file}`);
    }
    const digestFile = join(folder, 'digest');
    const flags = ['--all', '--quiet', '--format=oci', `--digestfile=${digestFile}`, `--tls-verify=${!plainHttp}`];
    await buildah('manifest', 'push', ...flags, index, `docker://${tagged}`);
    return { repository, reference: `${tagged}@${readFileSync(digestFile, 'utf8').trim()}` };
  } finally {
    close();
  }
}
