// Carries out edits on a document's value, and remembers where in the text each part of the result came from.
import { isDeepStrictEqual } from 'node:util';
import { isRecord, type FieldPath } from '../../base/path.js';
import type { Edit } from '../../core/index.js';
import { type Member, type SourceNode } from '../read/tree.js';

/** A member of a mapping or a list, with its place there. */
export interface SourceMember {
  holder: SourceNode;
  index: number;
  member: Member;
}

/** A field, a list item or the whole document, as the edits so far have left it. */
export interface Draft {
  /** A field's key. A list item has none. */
  name?: string | undefined;
  /** The value before any edit inside it. `valueOf` gives the present one. */
  value: unknown;
  /** The text that `value` was read from. It is absent if the value is new, or came through an alias or a merge key. */
  node?: SourceNode | undefined;
  origin?: SourceMember | undefined;
  /** The fields or items, once an edit has reached inside. */
  parts?: Draft[] | undefined;
}

export function valueOf({ value, parts }: Draft): unknown {
  if (!parts) return value;
  return Array.isArray(value)
    ? parts.map(valueOf)
    : Object.fromEntries(parts.map((part) => [part.name, valueOf(part)]));
}

export function partsOf(draft: Draft): Draft[] {
  if (draft.parts) return draft.parts;
  const { value, node: holder } = draft;
  const places = new Map((holder?.members ?? []).map((member, index) => [member.name ?? index, { member, index }]));
  const entries = Array.isArray(value) ? [...value.entries()] : Object.entries(isRecord(value) ? value : {});
  return (draft.parts = entries.map(([key, part]: [string | number, unknown]) => {
    const place = places.get(key);
    const origin = place && holder ? { holder, ...place } : undefined;
    return { name: typeof key === 'string' ? key : undefined, value: part, node: place?.member.value, origin };
  }));
}

/** Makes the edits to the draft, and gives the members of the text that they moved. */
export function revise(root: Draft, edits: readonly Edit[]): Set<Member> {
  const moved = new Set<Member>();
  for (const edit of edits) {
    if (edit.op !== 'remove' && edit.op !== 'move') {
      put(root, edit.path, { value: edit.value }, edit.op);
      continue;
    }
    const taken = takeOut(root, edit.op === 'move' ? edit.from : edit.path);
    if (!taken || edit.op === 'remove') continue;
    if (taken.origin) moved.add(taken.origin.member);
    put(root, edit.path, taken, 'move');
  }
  return moved;
}

function partAt(draft: Draft, step: string | number): Draft | undefined {
  if (typeof step === 'number') return Array.isArray(draft.value) ? partsOf(draft)[step] : undefined;
  return isRecord(draft.value) ? partsOf(draft).find(({ name }) => name === step) : undefined;
}

function takeOut(draft: Draft, [step, ...rest]: FieldPath): Draft | undefined {
  const part = step === undefined ? undefined : partAt(draft, step);
  if (part && rest.length > 0) return takeOut(part, rest);
  if (part) draft.parts = partsOf(draft).filter((other) => other !== part);
  return part;
}

function put(draft: Draft, [step, ...rest]: FieldPath, added: Draft, op: Edit['op']): void {
  if (step === undefined) {
    assign(draft, valueOf(added));
    return;
  }
  const name = typeof step === 'string' ? step : undefined;
  if (name === undefined && !Array.isArray(draft.value)) replace(draft, []);
  if (name !== undefined && !isRecord(draft.value)) replace(draft, {});
  const present = partAt(draft, step);
  const isNewPart = rest.length === 0 && (name === undefined ? op !== 'set' : op === 'move');
  if (present && !isNewPart) {
    put(present, rest, added, op);
    return;
  }
  const part: Draft = rest.length > 0 ? { value: null, name } : { ...added, name };
  if (typeof step === 'number') partsOf(draft).splice(step, 0, part);
  else draft.parts = [...partsOf(draft).filter((other) => other !== present), part];
  if (rest.length > 0) put(part, rest, added, op);
}

function replace(draft: Draft, value: unknown): void {
  Object.assign(draft, { value, node: undefined, parts: undefined });
}

/** Gives a draft a new value. The fields and items that the old value shares with it keep their text. */
function assign(draft: Draft, value: unknown): void {
  if (isDeepStrictEqual(valueOf(draft), value)) return;
  let parts: Draft[] | undefined;
  if (isRecord(draft.value) && isRecord(value)) parts = assignFields(partsOf(draft), value);
  if (Array.isArray(draft.value) && Array.isArray(value)) parts = assignItems(partsOf(draft), value);
  if (parts) draft.parts = parts;
  else replace(draft, value);
}

/** A new field takes the place of one that goes, as `exec` does of `httpGet`. */
function assignFields(fields: Draft[], values: Record<string, unknown>): Draft[] {
  const lost = fields.filter(({ name = '' }) => !Object.hasOwn(values, name));
  return Object.entries(values).map(([name, value]) => {
    const field = fields.find((each) => each.name === name) ?? { name, value, origin: lost.shift()?.origin };
    assign(field, value);
    return field;
  });
}

/** Old items are matched from the end, since a wrapper goes in front of a command. Undefined means that one is gone. */
function assignItems(items: Draft[], values: unknown[]): Draft[] | undefined {
  if (items.length === values.length) {
    for (const [index, item] of items.entries()) assign(item, values[index]);
    return items;
  }
  const unmatched = [...items];
  const matched = values.toReversed().map((value) => {
    const last = unmatched.at(-1);
    return (last && isDeepStrictEqual(valueOf(last), value) ? unmatched.pop() : undefined) ?? { value };
  });
  return unmatched.length === 0 ? matched.reverse() : undefined;
}
