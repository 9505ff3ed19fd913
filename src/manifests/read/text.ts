import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { InputError } from './errors.js';
import { inMebibytes, MAX_FILE_BYTES } from './input-limits.js';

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

export async function readStream(stream: AsyncIterable<Buffer>): Promise<string> {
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
    throw new InputError(`is larger than the limit of ${inMebibytes(MAX_FILE_BYTES)}; split it into several files`);
  }
}

/** UTF-8, or UTF-16 as PowerShell's `>` writes it. Without a byte order mark, the first character's zero byte tells. */
export function decode(bytes: Buffer): string {
  const mark = bytes.toString('hex', 0, 4);
  if (/^(fffe0000|0000feff)/.test(mark)) throw new InputError('is UTF-32, which kubectl cannot read; save it as UTF-8');
  if (/^(fffe|(?!00)..00)/.test(mark)) return new TextDecoder('utf-16le').decode(bytes);
  if (/^(feff|00(?!00))/.test(mark)) return new TextDecoder('utf-16be').decode(bytes);
  // `cat *.yaml` leaves each file's mark at the start of a line, where it would become part of a key.
  const text = bytes.toString('utf8');
  return text.includes('\uFEFF') ? text.replace(/^\uFEFF/gm, '') : text;
}
