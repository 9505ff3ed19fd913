import { fstatSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { promisify } from 'node:util';
import { causeOf, codeOf, GracekeeperError } from '../base/errors.js';
import { asTyped, type Terminal } from '../report/terminal.js';

export const EXIT = { clean: 0, findings: 1, unusable: 2 } as const;

export function terminal(): Terminal {
  const isKubectlPlugin = basename(process.argv[1] ?? '').startsWith('kubectl-');
  if (!process.stdout.isTTY) return { colour: false, columns: Infinity, isKubectlPlugin };
  const colour = !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  return { colour, columns: process.stdout.columns || Infinity, isKubectlPlugin };
}

async function write(stream: NodeJS.WriteStream & { fd: number }, text: string): Promise<void> {
  // A failure is handled below. Without a listener, Node would also throw it.
  if (stream.listenerCount('error') === 0) stream.on('error', () => undefined);
  try {
    // Node's stream for a file ignores a short write, so a disk that fills up would cut the output in silence.
    if (fstatSync(stream.fd).isFile()) writeFileSync(stream.fd, text);
    else await promisify<string>(stream.write.bind(stream))(text);
  } catch (error) {
    // A reader such as `head` may leave early. The exit code still tells what was found.
    if (codeOf(stream.errored ?? error) === 'EPIPE') return;
    throw new GracekeeperError('unwritable-output', `cannot write the output: ${causeOf(error)}`);
  }
}

/** Writes to standard output, and resolves once all of the text has been handed on, however slowly a pipe is read. */
export async function print(text: string): Promise<void> {
  if (text !== '') await write(process.stdout, text);
}

/** Writes lines to standard error. */
export async function printRemarks(lines: readonly string[]): Promise<void> {
  if (lines.length > 0) await write(process.stderr, `${asTyped(lines.join('\n'), terminal())}\n`);
}
