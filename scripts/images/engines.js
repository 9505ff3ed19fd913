// An engine has a name, and build({ target, architecture, tag, file }), which writes one image to a Docker archive.
import { readFileSync } from 'node:fs';
import { run } from '../../test/support/processes.js';
import { tool } from '../../test/support/tools.js';
import { native, other } from './archives.js';

const PULL_SECONDS = 900;

/** The Dockerfile's base images, by the name of their build argument. */
export function defaultBases() {
  const declarations = readFileSync('Dockerfile', 'utf8').matchAll(/^ARG (\w+_IMAGE)=(\S+)$/gm);
  return Object.fromEntries([...declarations].map(([, name, image]) => [name, image]));
}

/** The flags that Docker and buildah have in common. */
export function buildFlags({ target, architecture, tag }, bases) {
  // Debian 12's buildah does not define BUILDPLATFORM by itself.
  const values = { ...bases, BUILDPLATFORM: `linux/${native}` };
  const buildArguments = Object.entries(values).map(([name, value]) => `--build-arg=${name}=${value}`);
  return [`--target=${target}`, `--platform=linux/${architecture}`, `--tag=${tag}`, ...buildArguments];
}

const succeeds = (argv, seconds) =>
  run(argv, { timeout: seconds * 1000 }).then(
    () => true,
    () => false,
  );

async function pullAll(images, pull) {
  for (const image of new Set(images)) {
    if (await pull(image)) continue;
    console.error(`images: ${image} cannot be pulled`);
    return false;
  }
  return true;
}

/** Undefined if no Docker engine runs, or it cannot get the bases. */
export async function docker(bases) {
  if (!(await succeeds(['docker', 'info'], 30))) return undefined;
  const pull = async (image) =>
    (await succeeds(['docker', 'pull', image], PULL_SECONDS)) || succeeds(['docker', 'image', 'inspect', image], 30);
  if (!(await pullAll(Object.values(bases), pull))) return undefined;
  return {
    name: 'Docker',
    async build(archive) {
      await run(['docker', 'buildx', 'build', '--load', ...buildFlags(archive, bases), '.']);
      await run(['docker', 'save', `--output=${archive.file}`, archive.tag]);
    },
  };
}

/**
 * Undefined if buildah is missing, or cannot get the bases for these archives. Its store holds one image under a name,
 * and a build takes that one whatever the platform. So each base is pulled for its architecture, and used by its id.
 */
export async function buildah(bases, archives) {
  const program = tool('buildah');
  if (!program) return undefined;
  const ids = new Map();
  const pullFor = (architecture) => async (image) => {
    const pull = [program, 'pull', '--quiet', `--platform=linux/${architecture}`, image];
    const { code, stdout } = await run(pull, { timeout: PULL_SECONDS * 1000, mayFail: true });
    ids.set(`${image} ${architecture}`, stdout.trim());
    return code === 0;
  };
  // The native images come last, so that the names are left on them.
  const needsOther = archives.some(({ architecture }) => architecture === other);
  if (needsOther && !(await pullAll([bases.RUNTIME_IMAGE], pullFor(other)))) return undefined;
  if (!(await pullAll(Object.values(bases), pullFor(native)))) return undefined;

  const basesFor = ({ architecture }) => ({
    GO_IMAGE: ids.get(`${bases.GO_IMAGE} ${native}`),
    NODE_IMAGE: ids.get(`${bases.NODE_IMAGE} ${native}`),
    RUNTIME_IMAGE: ids.get(`${bases.RUNTIME_IMAGE} ${architecture}`),
  });
  return {
    name: 'buildah',
    async build(archive) {
      await run([program, 'bud', '--pull-never', ...buildFlags(archive, basesFor(archive)), '.']);
      await run([program, 'push', archive.tag, `docker-archive:${archive.file}:${archive.tag}`]);
    },
  };
}
