// A shell's own command line, such as `bash -ec SCRIPT`.
import { programName, wordSet } from '../catalog/programs.js';

export const SHELLS = wordSet('sh bash dash ash ksh mksh zsh');

/** The options and operands with which a shell is started. */
export interface ShellCall {
  readonly shell: string;
  /** With `-c`, the first operand is the script itself. */
  readonly inline: boolean;
  /** The first operand is a file to run. It is not with `-c`, with `-n`, which only checks it, or with `-s`. */
  readonly runsFile: boolean;
  /** A login shell first reads profiles, which may set any variable. */
  readonly login: boolean;
  readonly errexit: boolean;
  readonly nounset: boolean;
  readonly pipefail: boolean;
  readonly operands: readonly string[];
}

/** Reads a shell's own command line, however its options are spelled: `-ec`, `-e -c`, `-euo pipefail -c`. */
export function readShellCall(program: string, args: readonly string[]): ShellCall | undefined {
  if (!SHELLS.has(program)) return undefined;
  let letters = '';
  const named: string[] = [];
  let index = 0;
  while (/^(?:[-+][a-zA-Z]+|--[a-z-]*)$/.test(args[index] ?? '')) {
    const option = args[index++] ?? '';
    if (option === '--') break;
    if (/^-[^-]/.test(option)) letters += option;
    if (option === '--login') letters += 'l';
    if (/^[-+][a-zA-Z]*[oO]|^--(?:rc|init-)file$/.test(option)) named.push(args[index++] ?? '');
  }
  return {
    shell: program,
    inline: letters.includes('c'),
    runsFile: !/[cns]/.test(letters),
    login: letters.includes('l'),
    errexit: letters.includes('e') || named.includes('errexit'),
    nounset: letters.includes('u') || named.includes('nounset'),
    pipefail: named.includes('pipefail'),
    operands: args.slice(index),
  };
}

/** The script of `sh -c SCRIPT`, if that is what the command is. */
export function inlineScript([path = '', ...args]: readonly string[]): string | undefined {
  const shell = readShellCall(programName(path), args);
  return shell?.inline ? shell.operands[0] : undefined;
}

/** Only spaces and tabs end the name, so the carriage return of a Windows line ending is part of it. */
const SHEBANG = /^#![ \t]*(?:\S*\/env[ \t]+(?:-S[ \t]*)?)?([^ \t\n]+)(.*)/;

/** The program that a `#!` line names, directly or through `env`. */
export function interpreterOf(shebang: string): string | undefined {
  const name = SHEBANG.exec(shebang)?.[1];
  return name && /^-|=/.test(name) ? undefined : name;
}

/** The shell that a `#!` line names, as `#!/bin/bash -e` and `#!/usr/bin/env bash` do. */
export function shellOfShebang(shebang: string): ShellCall | undefined {
  const [, path = '', options = ''] = SHEBANG.exec(shebang) ?? [];
  const call = readShellCall(programName(path), options.match(/\S+/g) ?? []);
  return call?.runsFile && call.operands.length === 0 ? call : undefined;
}
