// Programs that run another program, such as `env` and `sudo`.
import { wordSet } from './programs.js';

/** How a launcher's own arguments are told from the command that it runs. */
interface Syntax {
  /** The options that are followed by a value. */
  readonly valued?: readonly string[];
  /** How many operands, such as a user, come before the command. */
  readonly operands?: number;
  /** Matches the `NAME=value` items that it takes ahead of the command. */
  readonly assignment?: RegExp;
  /** Matches the options with which the command is split anew, given to a shell or not waited for. */
  readonly opaque?: RegExp;
}

export const LAUNCHERS = new Map<string, Syntax>([
  ['env', { valued: ['-u', '-C', '--unset', '--chdir'], assignment: /^[\w.-]+=/, opaque: /^-i?S|^--split-string$/ }],
  ['nice', { valued: ['-n'] }],
  ['ionice', { valued: ['-c', '-n'] }],
  ['stdbuf', { valued: ['-i', '-o', '-e'] }],
  [
    'sudo',
    {
      valued: ['-u', '-g', '--user', '--group'],
      assignment: /^\w+=/,
      opaque: /^-[EHn]*[isb]|^--(?:login|shell|background)$/,
    },
  ],
  ['runuser', { valued: ['-u', '-g', '-G', '--user', '--group'] }],
  ['setpriv', { valued: ['--reuid', '--regid', '--groups', '--inh-caps', '--ambient-caps', '--bounding-set'] }],
  ['chpst', { valued: ['-u', '-U', '-n'] }],
  ['gosu', { operands: 1 }],
  ['su-exec', { operands: 1 }],
  ['chroot', { operands: 1 }],
  ['nsenter', { valued: ['-t', '--target'] }],
  ['xargs', { valued: ['-n', '-I', '-P', '-d', '-L'] }],
  ['time', { valued: ['-f', '-o', '--format', '--output'] }],
  ['setsid', { opaque: /^-f$|^--fork$/ }],
  ['tini', { valued: ['-p', '-e'] }],
  ['dumb-init', { valued: ['-r', '--rewrite'] }],
  ...['busybox', 'nohup', 'tini-static', 'catatonit', 'docker-init', 'with-contenv'].map((name) => [name, {}] as const),
]);

export const CHANGES_ENVIRONMENT = wordSet('su sudo runuser with-contenv');

export const LEAVES_CONTAINER = wordSet('chroot nsenter');
