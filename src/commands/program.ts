import { basename } from 'node:path';
import { Command, CommanderError, type OutputConfiguration } from 'commander';
import { GracekeeperError } from '../base/errors.js';
import { VERSION } from '../base/version.js';
import { printable } from '../base/text.js';
import { asTyped } from '../report/terminal.js';
import { EXIT, print, printRemarks, terminal } from '../cli/print.js';

/** Runs the one of `commands` that the arguments name. This is the one place where an error becomes text. */
export async function runProgram(commands: readonly Command[], args: readonly string[]): Promise<void> {
  try {
    if (args[0] === 'complete' && args[1] === '--')
      await (await import('./completion.js')).complete(commands, args.slice(2));
    else await parseAndRun(commands, args);
  } catch (error) {
    if (error instanceof GracekeeperError)
      console.error(`gracekeeper: ${asTyped(printable(error.message), terminal())}`);
    else console.error(error);
    process.exitCode = EXIT.unusable;
  }
}

async function parseAndRun(commands: readonly Command[], args: readonly string[]): Promise<void> {
  // Commander's own writes would crash on a closed pipe or a full disk, so its output is buffered and printed here.
  const buffered = { out: '', error: '' };
  const output: OutputConfiguration = {
    writeOut: (text) => (buffered.out += text),
    writeErr: (text) => (buffered.error += text),
  };
  const program = new Command(terminal().isKubectlPlugin ? 'kubectl gracekeeper' : 'gracekeeper')
    .description('Keeps Kubernetes pods from hanging on their way up or dying badly on their way down.')
    .version(VERSION)
    .configureOutput(output)
    .exitOverride();
  for (const command of commands) program.addCommand(command.configureOutput(output).exitOverride());
  try {
    await program.parseAsync(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) process.exitCode = EXIT.unusable;
    await print(buffered.out);
    if (buffered.error !== '') await printRemarks(buffered.error.trimEnd().split('\n').map(printable));
  }
}

// People type `kubectl gracekeeper` as they type kubectl, whose flags may stand before the command.
const FLAG_BEFORE_ITS_VALUE = /^(--context|--kubeconfig|--namespace|-n)$/;
const COMPLETE_FLAG = /^(--context=|--kubeconfig=|--namespace=|-n.|-A$|--all-namespaces$)/;

function countLeadingFlags(args: readonly string[]): number {
  let count = 0;
  for (;;) {
    const word = args[count] ?? '';
    if (FLAG_BEFORE_ITS_VALUE.test(word)) count += 2;
    else if (COMPLETE_FLAG.test(word)) count += 1;
    else return count;
  }
}

/** Moves the flags that choose a cluster and a namespace behind the command, and reads `-n=NAME` as kubectl does. */
function withCommandFirst(args: readonly string[]): string[] {
  const count = countLeadingFlags(args);
  const command = args[count];
  if (command === undefined) return [];
  const rest = args.toSpliced(count, 1);
  const end = rest.includes('--') ? rest.indexOf('--') : rest.length;
  return [command, ...rest.map((word, index) => (index < end ? word.replace(/^-n=/, '--namespace=') : word))];
}

/** To complete a plugin's words, kubectl runs it by another name. The shells' own scripts run `complete -- WORDS`. */
export function argumentsOf([, path = '', ...args]: readonly string[]): string[] {
  if (basename(path).startsWith('kubectl_complete-')) return ['complete', '--', ...args];
  return withCommandFirst(args);
}
