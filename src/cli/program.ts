import { Command, CommanderError, type OutputConfiguration } from 'commander';
import { GracekeeperError } from '../base/errors.js';
import { VERSION } from '../base/version.js';
import { printable } from '../base/text.js';
import { EXIT, print, printRemarks } from './print.js';

/** Runs the one of `commands` that the arguments name. This is the one place where an error becomes text. */
export async function runProgram(commands: readonly Command[]): Promise<void> {
  try {
    await parseAndRun(commands);
  } catch (error) {
    console.error(error instanceof GracekeeperError ? `gracekeeper: ${printable(error.message)}` : error);
    process.exitCode = EXIT.unusable;
  }
}

async function parseAndRun(commands: readonly Command[]): Promise<void> {
  // Commander's own writes would crash on a closed pipe or a full disk, so its output is buffered and printed here.
  const buffered = { out: '', error: '' };
  const output: OutputConfiguration = {
    writeOut: (text) => (buffered.out += text),
    writeErr: (text) => (buffered.error += text),
  };
  const program = new Command('gracekeeper')
    .description('Keeps Kubernetes pods from hanging on their way up or dying badly on their way down.')
    .version(VERSION)
    .configureOutput(output)
    .exitOverride();
  for (const command of commands) program.addCommand(command.configureOutput(output).exitOverride());
  try {
    await program.parseAsync();
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode !== 0) process.exitCode = EXIT.unusable;
    await print(buffered.out);
    if (buffered.error !== '') await printRemarks(buffered.error.trimEnd().split('\n').map(printable));
  }
}
