// Replaces the text of a user's file, or leaves the file whole.
import { accessSync, constants, readFileSync, statSync } from 'node:fs';
import { writeFileSync } from 'atomically';
import { InputError } from '../read/errors.js';
import { decode } from '../read/text.js';

type Encode = (text: string) => Buffer;

const WITHOUT_MARK: readonly Encode[] = [
  (text) => Buffer.from(text, 'utf8'),
  (text) => Buffer.from(text, 'utf16le'),
  (text) => Buffer.from(text, 'utf16le').swap16(),
];
const ENCODINGS = WITHOUT_MARK.flatMap((encode): Encode[] => [encode, (text) => encode(`\uFEFF${text}`)]);

/** The bytes that give `file` the text `after`, in its own encoding. It throws if writing them could lose anything. */
export function replacementFor(file: string, before: string, after: string): Buffer {
  accessSync(file, constants.W_OK);
  if (statSync(file).nlink > 1) throw new InputError('it has a hard link, which would keep the old text');
  const bytes = readFileSync(file);
  if (decode(bytes) !== before) throw new InputError('it changed while it was being checked');
  const encode = ENCODINGS.find((candidate) => candidate(before).equals(bytes));
  if (!encode) throw new InputError('not all of its bytes would be kept; save it as UTF-8');
  return encode(after);
}

/** Writes through a symbolic link, and keeps the file's mode and owner. */
export function replaceFile(file: string, bytes: Buffer): void {
  writeFileSync(file, bytes);
}
