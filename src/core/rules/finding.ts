import { MAX_MESSAGE_LENGTH } from '../model/input-limits.js';
import type { FieldPath } from '../../base/path.js';
import type { Severity } from '../model/policy.js';
import { printable, truncate } from '../../base/text.js';

export interface Finding {
  readonly rule: string;
  readonly severity: Severity;
  /** What is wrong, with its arithmetic. It never quotes a hook's text, which may hold credentials. */
  readonly message: string;
  /** What to do about it, in a sentence. */
  readonly fix: string;
  readonly path: FieldPath;
  readonly container?: string | undefined;
  /** The fix as YAML, to be set in the mapping at `at`. */
  readonly paste?: { readonly at: FieldPath; readonly yaml: string } | undefined;
}

/** A finding as an admission warning. Where long names make it too long, the message gives way to the fix. */
export function oneLine({ rule, message, fix }: Finding): string {
  const ending = truncate(printable(fix), MAX_MESSAGE_LENGTH / 2);
  return `${truncate(printable(`${rule}: ${message}`), MAX_MESSAGE_LENGTH - ending.length - 1)} ${ending}`;
}
