import { dump } from 'js-yaml';
import type { FieldPath } from '../base/path.js';
import { applyEdits, type Remedy } from '../core/index.js';

/** A remedy as YAML for a person to add to the mapping at the path `at`. */
export interface Paste {
  readonly at: FieldPath;
  readonly yaml: string;
}

/** Only a remedy that does nothing but set fields can be shown in this way. */
export function pasteOf(remedy: Remedy): Paste | undefined {
  if (remedy.kind === 'manual' || remedy.edits.some(({ op }) => op !== 'set')) return undefined;
  const at = remedy.edits.map(({ path }) => parentOf(path)).reduce(commonStart);
  const relative = remedy.edits.map((edit) => ({ ...edit, path: edit.path.slice(at.length) }));
  // To paste a part of a list would replace the whole list.
  if (relative.some(({ path }) => path.some((step) => typeof step === 'number'))) return undefined;
  return { at, yaml: dump(applyEdits({}, relative), { lineWidth: -1 }).trimEnd() };
}

/** An object may have no labels or annotations yet, so one of them is shown as a part of `metadata`. */
function parentOf(path: FieldPath): FieldPath {
  return path.slice(0, path.at(-3) === 'metadata' ? -2 : -1);
}

function commonStart(one: FieldPath, other: FieldPath): FieldPath {
  const differs = one.findIndex((step, index) => step !== other[index]);
  return differs < 0 ? one : one.slice(0, differs);
}
