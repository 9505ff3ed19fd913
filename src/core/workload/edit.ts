// A change to a Kubernetes object, as data. It becomes a JSON Patch here, and a change to the user's text in manifests/.
import { isRecord, valueAt, type FieldPath } from '../../base/path.js';

/**
 * One change to an object. In a list of edits, each path refers to the object as the earlier edits have left it.
 *
 * - `set` gives a field or a list item a value, and creates any parent that is absent or null.
 * - `insert` puts a new item into a list at the index that ends its path, and creates the list if need be.
 * - `remove` deletes a field or a list item, if it is there.
 * - `move` removes the value at `from`, and then inserts it at `path`, or sets it there if that is no list item.
 */
export type Edit =
  | { readonly op: 'set' | 'insert'; readonly path: FieldPath; readonly value: unknown }
  | { readonly op: 'remove'; readonly path: FieldPath }
  | { readonly op: 'move'; readonly from: FieldPath; readonly path: FieldPath };

/** One operation of a JSON Patch (RFC 6902). */
export type Operation =
  | { readonly op: 'add'; readonly path: string; readonly value: unknown }
  | { readonly op: 'replace'; readonly path: string; readonly value: unknown }
  | { readonly op: 'remove'; readonly path: string; readonly value?: undefined };

export const set = (path: FieldPath, value: unknown): Edit => ({ op: 'set', path, value });
export const insert = (path: FieldPath, value: unknown): Edit => ({ op: 'insert', path, value });
export const remove = (path: FieldPath): Edit => ({ op: 'remove', path });
export const move = (from: FieldPath, path: FieldPath): Edit => ({ op: 'move', from, path });

/** Edits to an object, as edits to what holds that object at `parent`. */
export function editsUnder(parent: FieldPath, edits: readonly Edit[]): Edit[] {
  return edits.map((edit) => ({
    ...edit,
    path: [...parent, ...edit.path],
    ...(edit.op === 'move' && { from: [...parent, ...edit.from] }),
  }));
}

/** An operation whose path is still a list of steps. */
interface Step {
  readonly op: Operation['op'];
  readonly path: FieldPath;
  readonly value?: unknown;
}

/** The API server refuses a pod whose patch adds to a parent that is absent, so such a parent is added whole. */
function stepToWrite(object: unknown, path: FieldPath, value: unknown, inserts: boolean): Step {
  const key = path.at(-1);
  if (key === undefined) return { op: 'replace', path, value };
  const parentPath = path.slice(0, -1);
  const parent = valueAt(object, parentPath);
  if (typeof key === 'string') {
    if (!isRecord(parent)) return stepToWrite(object, parentPath, { [key]: value }, false);
    // A field that is null here may be absent from the API server's copy, and `add` works for both.
    return { op: (valueAt(parent, [key]) ?? null) === null ? 'add' : 'replace', path, value };
  }
  if (!Array.isArray(parent) || parent.length === 0) {
    const step = stepToWrite(object, parentPath, [value], false);
    // `add` works for a field that is there too, but would put a second item into a list.
    return typeof step.path.at(-1) === 'string' ? { ...step, op: 'add' } : step;
  }
  if (!inserts && key < parent.length) return { op: 'replace', path, value };
  return { op: 'add', path: [...parentPath, Math.min(key, parent.length)], value };
}

/** Copies only the mappings and lists on the step's path, so that a YAML alias of one of them keeps its value. */
function applyStep(node: unknown, step: Step, depth = 0): unknown {
  const key = step.path[depth];
  if (key === undefined) return step.value;
  const isLast = depth === step.path.length - 1;
  if (Array.isArray(node) && typeof key === 'number') {
    if (isLast && step.op === 'remove') return node.toSpliced(key, 1);
    if (isLast && step.op === 'add') return node.toSpliced(key, 0, step.value);
    return node.with(key, applyStep(node[key], step, depth + 1));
  }
  const fields = isRecord(node) ? node : {};
  if (isLast && step.op === 'remove')
    return Object.fromEntries(Object.entries(fields).filter(([name]) => name !== key));
  return { ...fields, [key]: applyStep(fields[key], step, depth + 1) };
}

function carryOut(object: unknown, edits: readonly Edit[]): { steps: Step[]; result: unknown } {
  const steps: Step[] = [];
  let result = object;
  const take = (step: Step): void => {
    steps.push(step);
    result = applyStep(result, step);
  };
  for (const edit of edits) {
    if (edit.op === 'remove' || edit.op === 'move') {
      const path = edit.op === 'move' ? edit.from : edit.path;
      const value = valueAt(result, path);
      if (value === undefined) continue;
      take({ op: 'remove', path });
      if (edit.op === 'move') take(stepToWrite(result, edit.path, value, true));
    } else {
      take(stepToWrite(result, edit.path, edit.value, edit.op === 'insert'));
    }
  }
  return { steps, result };
}

/** The object after the edits. The given one is not changed, and shares with the result all that the edits do not touch. */
export function applyEdits(object: unknown, edits: readonly Edit[]): unknown {
  return carryOut(object, edits).result;
}

/** The JSON Patch that makes the edits to this object. */
export function toJsonPatch(object: unknown, edits: readonly Edit[]): Operation[] {
  return carryOut(object, edits).steps.map(({ op, path, value }) => {
    const pointer = path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
    return op === 'remove' ? { op, path: pointer } : { op, path: pointer, value };
  });
}
