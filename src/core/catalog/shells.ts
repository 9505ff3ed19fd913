// The shells that an image may have as `sh`.
import { isLocalTool, wordSet } from './programs.js';

export const SHELL_KINDS = ['bash', 'busybox', 'dash'] as const;
export type ShellKind = (typeof SHELL_KINDS)[number];

/** What `sh` is, by the distribution that an image is named for. The languages' own `-slim` images are Debian. */
export const SH_BY_IMAGE_NAME: readonly (readonly [RegExp, readonly ShellKind[]])[] = [
  [/alpine|busybox/, ['busybox']],
  [/(?<![a-z])(?:ubi|rhel|redhat|centos|fedora|rockylinux|almalinux|amazonlinux|oraclelinux)(?![a-z])/, ['bash']],
  [/debian|ubuntu|bullseye|bookworm|trixie|focal|jammy|noble|(?:^|\/)(?:python|node|ruby|perl|rust):.*slim/, ['dash']],
];

/** These images have no entrypoint, so a pod's `args` are the whole command. */
export const WITHOUT_ENTRYPOINT = /(?:^|\/)(?:busybox|alpine|debian|ubuntu)(?:[:@]|$)/;

const OTHER_BUSYBOX_TOOLS = wordSet('sleep wget nc timeout');
const NOT_IN_BUSYBOX = wordSet('jq yq envsubst gawk mawk');

/** busybox's shell may be built to run its own tools, which then need no file of their name. */
export function isBusyboxTool(name: string): boolean {
  return OTHER_BUSYBOX_TOOLS.has(name) || (isLocalTool(name, []) && !NOT_IN_BUSYBOX.has(name));
}
