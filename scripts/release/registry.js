import { InvalidArgumentError } from 'commander';

const HOST = /^([a-z0-9]+([.-]+[a-z0-9]+)*|\[[0-9a-f:]+\])(:\d{1,5})?$/;
const PATH_SEGMENT = /^[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*$/;

/** Leaves room for "/charts/gracekeeper" in the 255 characters that a repository's name may have. */
const MAX_LENGTH = 230;

/** A container runtime reads any other first segment as a user's name on its default registry, and Helm does not. */
const isHost = (text) => HOST.test(text) && (text === 'localhost' || /[.:]/.test(text));

/** Reads a host and an optional path, under which the release's repositories go. */
export function parseRegistry(text) {
  const address = text.replace(/^oci:\/\/|\/$/g, '');
  const [host, ...path] = address.split('/');
  if (address.length <= MAX_LENGTH && isHost(host) && path.every((part) => PATH_SEGMENT.test(part))) return address;
  throw new InvalidArgumentError(
    'Give a host and a path in lower case, with no scheme or tag, such as registry.example.com/platform.',
  );
}
