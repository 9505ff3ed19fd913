// Image names, by the grammar that Docker and containerd share.

export const DOCKER_HUB = 'docker.io';
export const DIGEST = /^(sha256:[a-f0-9]{64}|sha512:[a-f0-9]{128})$/;

const MAX_LENGTH = 1024;
const HOST = /^([a-z0-9-]+(\.[a-z0-9-]+)*|\[[a-f0-9:]+\])(:\d+)?$/i;
const PATH_COMPONENT = /^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*$/;
const PARTS = /^(.+?)(?::(\w[\w.-]{0,127}))?(?:@(.+))?$/;

/** An image's name in full. One with neither a tag nor a digest means the tag `latest`. */
export interface Reference {
  /** The host, with its port if it has one. */
  readonly registry: string;
  readonly repository: string;
  readonly tag: string | undefined;
  readonly digest: string | undefined;
}

/** Gives undefined for text that is no image name, such as a placeholder. */
export function parseReference(text: string): Reference | undefined {
  const [, name = '', tag, digest] = (text.length <= MAX_LENGTH && PARTS.exec(text)) || [];
  const [first = '', ...rest] = name.split('/');
  const hasHost = rest.length > 0 && /[.:A-Z]|^localhost$/.test(first);
  const host = hasHost ? first.toLowerCase() : DOCKER_HUB;
  const path = hasHost ? rest : [first, ...rest];
  if (!HOST.test(host) || !URL.canParse(`https://${host}`)) return undefined;
  if (!path.every((part) => PATH_COMPONENT.test(part)) || (digest && !DIGEST.test(digest))) return undefined;
  const registry = canonicalRegistry(host);
  if (registry === DOCKER_HUB && path.length === 1) path.unshift('library');
  return { registry, repository: path.join('/'), tag, digest };
}

/** Gives Docker Hub one name in place of its three. */
export function canonicalRegistry(host: string): string {
  return host === 'index.docker.io' || host === 'registry-1.docker.io' ? DOCKER_HUB : host;
}
