import { basename } from 'node:path';
import { GracekeeperError } from '../base/errors.js';
import { causeOf, codeOf } from '../manifests/read/errors.js';
import { asTyped, type Terminal } from '../report/terminal.js';

export const EXIT = { clean: 0, findings: 1, unusable: 2 } as const;

export function terminal(): Terminal {
  const isKubectlPlugin = basename(process.argv[1] ?? '').startsWith('kubectl-');
  if (!process.stdout.isTTY) return { colour: false, columns: Infinity, isKubectlPlugin };
  const colour = !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  return { colour, columns: process.stdout.columns || Infinity, isKubectlPlugin };
}

function write(stream: NodeJS.WriteStream, text: string): Promise<void> {
  // The callback below handles a failure. Without a listener, Node would also throw it.
  if (stream.listenerCount('error') === 0) stream.on('error', () => undefined);
  return new Promise((resolve, reject) => {
    stream.write(text, (error) => {
      // A reader such as `head` may leave early. The exit code still tells what was found.
      if (!error || codeOf(stream.errored ?? error) === 'EPIPE') resolve();
      else reject(new GracekeeperError('unwritable-output', `cannot write the output: ${causeOf(error)}`));
    });
  });
}

/** Writes to standard output, and resolves once all of the text has been handed on, however slowly a pipe is read. */
export async function print(text: string): Promise<void> {
  if (text !== '') await write(process.stdout, text);
}

/** Writes lines to standard error. */
export async function printRemarks(lines: readonly string[]): Promise<void> {
  if (lines.length > 0) await write(process.stderr, `${asTyped(lines.join('\n'), terminal())}\n`);
}
