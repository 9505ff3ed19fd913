import { fstatSync, writeSync } from 'node:fs';
import { GracekeeperError } from '../base/errors.js';
import { causeOf, codeOf } from '../manifests/read/errors.js';
import type { Terminal } from '../report/terminal.js';

export const EXIT = { clean: 0, findings: 1, unusable: 2 } as const;

const STDOUT = 1;
const STDERR = 2;

/** process.stdout is left untouched where it can be: setting it up takes a tenth of a short run. */
function isDevice(descriptor: number): boolean {
  return fstatSync(descriptor).isCharacterDevice();
}

export function terminal(): Terminal {
  if (!isDevice(STDOUT) || !process.stdout.isTTY) return { colour: false, columns: Infinity };
  const colour = !process.env['NO_COLOR'] && process.env['TERM'] !== 'dumb';
  return { colour, columns: process.stdout.columns || Infinity };
}

/** Returns what is left when a pipe that does not block is full. */
function writeDirectly(descriptor: number, bytes: Buffer): Buffer {
  let written = 0;
  try {
    while (written < bytes.length) written += writeSync(descriptor, bytes, written);
  } catch (error) {
    if (codeOf(error) !== 'EAGAIN') throw error;
  }
  return bytes.subarray(written);
}

function writeToStream(stream: NodeJS.WriteStream, bytes: Buffer): Promise<void> {
  // The callback is told of a failure too; without a listener Node would also throw it.
  if (stream.listenerCount('error') === 0) stream.on('error', () => undefined);
  return new Promise((resolve, reject) => {
    stream.write(bytes, (error) => {
      if (error) reject(error);
      else resolve();
    });
  });
}

async function write(descriptor: number, text: string): Promise<void> {
  try {
    // Only the stream speaks Unicode to a Windows console.
    const rest = isDevice(descriptor) ? Buffer.from(text) : writeDirectly(descriptor, Buffer.from(text));
    if (rest.length > 0) await writeToStream(descriptor === STDOUT ? process.stdout : process.stderr, rest);
  } catch (error) {
    // A reader such as `head` may leave early. The exit code still tells what was found.
    if (codeOf(error) === 'EPIPE') return;
    throw new GracekeeperError('unwritable-output', `cannot write the output: ${causeOf(error)}`);
  }
}

/** Resolves once all of the text has been handed on, however slowly a pipe is read. */
export function print(text: string): Promise<void> {
  return write(STDOUT, text);
}

export async function printRemarks(lines: readonly string[]): Promise<void> {
  if (lines.length > 0) await write(STDERR, `${lines.join('\n')}\n`);
}
