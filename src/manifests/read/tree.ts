import { COLLECTION_STYLE, EVENT_ID, getScalarValue, SCALAR_STYLE } from 'js-yaml';
import type { Event, MappingEvent, ScalarEvent, SequenceEvent } from 'js-yaml';
import type { FieldPath } from '../../base/path.js';
import type { Parsed } from './events.js';

interface Extent {
  /** Offsets in the document's text. `start` is that of the content, after any anchor or tag. */
  start: number;
  end: number;
  anchored: boolean;
}

export interface ScalarNode extends Extent {
  type: 'scalar';
  text: string;
}

export interface AliasNode extends Extent {
  type: 'alias';
  target: SourceNode | undefined;
}

export interface SequenceNode extends Extent {
  type: 'sequence';
  flow: boolean;
  items: SourceNode[];
}

export interface MappingNode extends Extent {
  type: 'mapping';
  flow: boolean;
  entries: Entry[];
}

export interface Entry {
  name: string;
  key: SourceNode;
  value: SourceNode;
}

export type SourceNode = ScalarNode | AliasNode | SequenceNode | MappingNode;

export const MERGE_KEY = '<<';

export function childrenOf(node: SourceNode): SourceNode[] {
  if (node.type === 'mapping') return node.entries.flatMap(({ key, value }) => [key, value]);
  return node.type === 'sequence' ? node.items : [];
}

export function buildTree(text: string, parsed: Parsed): SourceNode {
  return new TreeBuilder(text, parsed).node() ?? { type: 'scalar', text: '', start: 0, end: 0, anchored: false };
}

class TreeBuilder {
  /** The first event opens the document. */
  private next = 1;
  /** The end of what has been read, which places the values and brackets that have no offset of their own. */
  private position = 0;
  private readonly anchors = new Map<string, SourceNode>();

  constructor(
    private readonly text: string,
    private readonly parsed: Parsed,
  ) {}

  node(indicator?: string): SourceNode | undefined {
    const event: Event | undefined = this.parsed.events[this.next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    const { source, toOriginal } = this.parsed;
    const anchor = source.slice(event.anchorStart, event.anchorEnd);
    let node: SourceNode;
    if (event.type === EVENT_ID.ALIAS) {
      const [start, end] = [toOriginal(event.anchorStart) - 1, toOriginal(event.anchorEnd)];
      node = { type: 'alias', target: this.anchors.get(anchor), start, end, anchored: false };
    } else {
      node = event.type === EVENT_ID.SCALAR ? this.scalar(event, indicator) : this.collection(event);
      if (anchor) this.anchors.set(anchor, node);
    }
    this.position = node.end;
    return node;
  }

  private scalar(event: ScalarEvent, indicator: string | undefined): ScalarNode {
    const { source, toOriginal } = this.parsed;
    const anchored = event.anchorStart >= 0;
    if (event.valueStart < 0) {
      const properties = Math.max(event.anchorEnd, event.tagEnd);
      const end = properties < 0 ? this.after(indicator) : toOriginal(properties);
      return { type: 'scalar', text: '', start: end, end, anchored };
    }
    const quote = event.style === SCALAR_STYLE.SINGLE_QUOTED || event.style === SCALAR_STYLE.DOUBLE_QUOTED ? 1 : 0;
    const [start, end] = [toOriginal(event.valueStart - quote), toOriginal(event.valueEnd + quote)];
    return { type: 'scalar', text: getScalarValue(source, event), start, end, anchored };
  }

  private collection(event: MappingEvent | SequenceEvent): MappingNode | SequenceNode {
    const start = this.parsed.toOriginal(event.start);
    const flow = event.style === COLLECTION_STYLE.FLOW;
    const anchored = event.anchorStart >= 0;
    // A pair in a flow sequence, `[a: b]`, is a mapping with no braces.
    const bracketed = flow && this.text[start] === (event.type === EVENT_ID.MAPPING ? '{' : '[');
    this.position = bracketed ? start + 1 : start;

    if (event.type === EVENT_ID.SEQUENCE) {
      const items: SourceNode[] = [];
      for (let item; (item = this.node('-'));) items.push(item);
      return { type: 'sequence', flow, items, start, end: bracketed ? this.after(']') : this.position, anchored };
    }
    const entries: Entry[] = [];
    for (let key, value; (key = this.node()) && (value = this.node(':'));) {
      const named = key.type === 'alias' ? key.target : key;
      entries.push({ name: named?.type === 'scalar' ? named.text : '', key, value });
    }
    return { type: 'mapping', flow, entries, start, end: bracketed ? this.after('}') : this.position, anchored };
  }

  /** The offset past `indicator`, if only blanks, commas and comments come before it. */
  private after(indicator: string | undefined): number {
    const filler = /[\s,]+|#[^\r\n]*/y;
    let index = (filler.lastIndex = this.position);
    while (filler.test(this.text)) index = filler.lastIndex;
    return this.text[index] === indicator ? index + 1 : this.position;
  }
}

/** Follows aliases and merge keys, so the offset is where the value has to be changed. */
export function offsetOf(root: SourceNode, path: FieldPath): number {
  let node = root;
  let offset = root.start;
  for (const step of path) {
    const holder = resolve(node);
    const item = holder.type === 'sequence' && typeof step === 'number' ? holder.items[step] : undefined;
    const found = item ? { key: item, value: item } : entryOf(holder, String(step));
    if (!found) break;
    offset = found.key.start;
    node = found.value;
  }
  return offset;
}

function resolve(node: SourceNode): SourceNode {
  return node.type === 'alias' && node.target ? node.target : node;
}

function entryOf(node: SourceNode, name: string): Entry | undefined {
  if (node.type !== 'mapping') return undefined;
  const own = node.entries.findLast((entry) => entry.name === name);
  if (own) return own;
  for (const merge of node.entries.filter((entry) => entry.name === MERGE_KEY)) {
    const merged = resolve(merge.value);
    for (const source of merged.type === 'sequence' ? merged.items : [merged]) {
      const inherited = entryOf(resolve(source), name);
      if (inherited) return inherited;
    }
  }
  return undefined;
}
