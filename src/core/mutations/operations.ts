// JSON Patch, built directly: a diff would make six operations of one prefix.
import { isRecord, type FieldPath } from '../../base/path.js';

export type Operation =
  | { readonly op: 'add'; readonly path: string; readonly value: unknown }
  | { readonly op: 'replace'; readonly path: string; readonly value: unknown };

/** Every step is a fixed field name or an index, so none needs escaping. */
function pointer(path: FieldPath): string {
  return `/${path.join('/')}`;
}

export function replace(path: FieldPath, value: unknown): Operation {
  return { op: 'replace', path: pointer(path), value };
}

/** Sets each leaf of `values` below `path`, and leaves whatever else `present` has there. */
export function merge(path: FieldPath, present: unknown, values: unknown): Operation[] {
  if (!isRecord(present) || !isRecord(values)) return [{ op: 'add', path: pointer(path), value: values }];
  return Object.entries(values).flatMap(([key, value]) => merge([...path, key], present[key], value));
}

/** Adding to a list that is absent or null would get the pod refused, so such a list is set whole. */
export function insert(path: FieldPath, list: unknown, values: readonly unknown[], index?: number): Operation[] {
  if (values.length === 0) return [];
  if (!Array.isArray(list) || list.length === 0) return [{ op: 'add', path: pointer(path), value: values }];
  const start = Math.min(index ?? list.length, list.length);
  return values.map((value, offset) => ({ op: 'add', path: pointer([...path, start + offset]), value }));
}
