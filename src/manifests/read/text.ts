import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { InputError, MAX_FILE_BYTES, MAX_FILE_MIB } from './errors.js';

const PIPE_BYTES = 64 * 1024;

/** Reads a file or a pipe, such as `<(helm template .)`. `readFileSync` would read an endless pipe past any limit. */
export function readText(path: string): string {
  const descriptor = openSync(path, 'r');
  try {
    const { size } = fstatSync(descriptor);
    refuseIfTooLarge(size);
    let bytes = Buffer.allocUnsafe(size + 1);
    for (let total = 0; ;) {
      if (total === bytes.length) bytes = Buffer.concat([bytes], total * 2 + PIPE_BYTES);
      const count = readSync(descriptor, bytes, total, bytes.length - total, null);
      if (count === 0) return decode(bytes.subarray(0, total));
      refuseIfTooLarge((total += count));
    }
  } finally {
    closeSync(descriptor);
  }
}

export async function readStandardInput(): Promise<string> {
  // Node presents a folder as an empty stream, which would pass as clean.
  if (fstatSync(0).isDirectory()) throw new InputError('is a folder; give its path in place of "-"');
  const stream: AsyncIterable<Buffer> = process.stdin;
  const chunks: Buffer[] = [];
  let total = 0;
  for await (const chunk of stream) {
    refuseIfTooLarge((total += chunk.length));
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks));
}

function refuseIfTooLarge(bytes: number): void {
  if (bytes > MAX_FILE_BYTES) {
    throw new InputError(`is larger than the limit of ${MAX_FILE_MIB} MiB; split it into several files`);
  }
}

/** UTF-8, unless a byte order mark says UTF-16. YAML allows a mark before each document, as `cat *.yaml` leaves it. */
export function decode(bytes: Buffer): string {
  return legacyHookDecode(bytes).replace(/\n\uFEFF/g, '\n');
}
