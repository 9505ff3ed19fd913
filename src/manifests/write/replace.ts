// Replaces a user's file in one step, or leaves it as it was.
import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { codeOf } from '../../base/errors.js';
import { InputError } from '../read/errors.js';
import { decode } from '../read/text.js';

/** The bytes that give `file` the text `after`, in its own encoding. It throws if writing them could lose anything. */
export function replacementFor(file: string, before: string, after: string): Buffer {
  fs.accessSync(file, fs.constants.W_OK);
  if (fs.statSync(file).nlink > 1) throw new InputError('it has a hard link, which would keep the old text');
  const bytes = fs.readFileSync(file);
  if (decode(bytes) !== before) throw new InputError('it changed while it was being checked');
  const marked = getBOMEncoding(bytes);
  const encode = (text: string): Buffer => {
    const encoded = Buffer.from(marked ? `\uFEFF${text}` : text, marked?.startsWith('utf-16') ? 'utf16le' : 'utf8');
    return marked === 'utf-16be' ? encoded.swap16() : encoded;
  };
  if (!encode(before).equals(bytes)) throw new InputError('not all of its bytes would be kept; save it as UTF-8');
  return encode(after);
}

/**
 * Writes a new file beside the old one, with its mode and owner, and renames it over that. A symbolic link is followed.
 * The packages `atomically` and `write-file-atomic` ignore a short write, and so cut a file when the disk fills up.
 */
export function replaceFile(file: string, content: Buffer | string): void {
  const old = fs.statSync(file, { throwIfNoEntry: false });
  if (old && !old.isFile()) throw new InputError('it is not a regular file');
  const target = old ? fs.realpathSync(file) : file;
  const draft = join(dirname(target), `.gracekeeper-${crypto.randomUUID()}.tmp`);
  try {
    fs.writeFileSync(draft, content, { flag: 'wx', mode: old && 0o600, flush: true });
    if (old) copyPermissions(old, draft);
    fs.renameSync(draft, target);
  } finally {
    fs.rmSync(draft, { force: true });
  }
}

function copyPermissions({ uid, gid, mode }: fs.Stats, file: string): void {
  try {
    fs.chownSync(file, uid, gid);
  } catch (error) {
    // Only root may give a file away, so a colleague's file becomes ours, as it would with `git checkout`.
    if (codeOf(error) !== 'EPERM') throw error;
  }
  fs.chmodSync(file, mode);
}
