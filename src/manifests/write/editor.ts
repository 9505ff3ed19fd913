import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../base/path.js';
import { readDocuments, type Document } from '../read/document.js';
import { Splices } from './splices.js';
import { childrenOf, MERGE_KEY, type MappingNode, type SequenceNode, type SourceNode } from '../read/tree.js';

/**
 * Changes a document's text to mean `after`, and leaves every other byte as it was. The result is read back
 * before it is trusted; undefined means that the document is laid out in a way that cannot be edited in place.
 */
export function editDocument(document: Document, after: unknown): string | undefined {
  const splices = new Splices(document.text);
  if (!new Editor(splices).edit(document.tree(), document.value, after)) return undefined;
  const text = splices.apply();
  const [reread, ...more] = readDocuments(text);
  return reread?.type === 'document' && more.length === 0 && isDeepStrictEqual(reread.value, after) ? text : undefined;
}

class Editor {
  /** Anchored values that were changed or removed. Their aliases no longer mean what they did. */
  private readonly stale = new Set<SourceNode>();

  constructor(private readonly splices: Splices) {}

  /** False when the node has to be written afresh, which is its parent's job. */
  edit(node: SourceNode, before: unknown, after: unknown): boolean {
    if (isDeepStrictEqual(before, after) && !this.usesStale(node)) return true;
    const count = this.splices.count;
    let edited = false;
    if (node.type === 'mapping' && isRecord(before) && isRecord(after)) edited = this.mapping(node, before, after);
    if (node.type === 'sequence' && Array.isArray(before) && Array.isArray(after))
      edited = this.sequence(node, before, after);
    if (node.anchored) this.stale.add(node);
    if (!edited) this.splices.rollBackTo(count);
    return edited;
  }

  private mapping(node: MappingNode, before: Record<string, unknown>, after: Record<string, unknown>): boolean {
    const { entries } = node;
    const written = new Map(entries.map((entry) => [entry.name, entry]));
    const pick = (names: string[]): object => Object.fromEntries(names.map((name) => [name, after[name]]));
    const inherited = Object.keys(after).filter((name) => !written.has(name));
    let missing = inherited.filter((name) => !isDeepStrictEqual(before[name], after[name]));
    const lost = Object.keys(before).some((name) => !written.has(name) && !Object.hasOwn(after, name));
    if (entries.length === 0) return false;

    for (const [index, entry] of entries.entries()) {
      const { name, value } = entry;
      let replacement = [name];
      if (name === MERGE_KEY) {
        if (!lost && !this.usesStale(value)) continue;
        [replacement, missing] = [inherited, []];
      } else if (written.get(name) !== entry) {
        continue;
      } else if (!Object.hasOwn(before, name)) {
        // A key such as `on` or `010` is read as another; it holds nothing that a patch reaches.
        if (this.usesStale(value)) return false;
        continue;
      } else if (!Object.hasOwn(after, name)) {
        [replacement, missing] = [missing, []];
      } else if (this.edit(value, before[name], after[name])) {
        continue;
      }
      if (replacement.length === 0) return false;
      this.retire(value);
      this.splices.replace(node, index, pick(replacement));
    }
    if (missing.length > 0) this.splices.insert(node, entries.length, pick(missing));
    return true;
  }

  private sequence(node: SequenceNode, before: unknown[], after: unknown[]): boolean {
    const places = align(before, after);
    if (!places || before.length === 0) return false;
    let next = 0;
    for (const [index, item] of node.items.entries()) {
      const place = places[index] ?? next;
      if (place > next) this.splices.insert(node, index, after.slice(next, place));
      if (!this.edit(item, before[index], after[place])) {
        this.retire(item);
        this.splices.replace(node, index, [after[place]]);
      }
      next = place + 1;
    }
    if (next < after.length) this.splices.insert(node, node.items.length, after.slice(next));
    return true;
  }

  private usesStale(node: SourceNode): boolean {
    if (this.stale.size === 0) return false;
    if (node.type === 'alias') return node.target !== undefined && this.stale.has(node.target);
    return childrenOf(node).some((child) => this.usesStale(child));
  }

  private retire(node: SourceNode): void {
    if (node.anchored) this.stale.add(node);
    for (const child of childrenOf(node)) this.retire(child);
  }
}

/** Where each old item is in the new list. Matched from the end, since a wrapper goes in front of a command. */
function align(before: unknown[], after: unknown[]): number[] | undefined {
  if (before.length === after.length) return [...before.keys()];
  const places: number[] = [];
  let place = after.length;
  for (const item of before.toReversed()) {
    do place--;
    while (place >= 0 && !isDeepStrictEqual(identityOf(item), identityOf(after[place])));
    if (place < 0) return undefined;
    places.push(place);
  }
  return places.reverse();
}

function identityOf(item: unknown): unknown {
  return isRecord(item) && typeof item.name === 'string' ? [item.name, item.mountPath] : item;
}
