// Where each value of a document is written, for the line of a finding and for the editor.
import { COLLECTION_STYLE, EVENT_ID, getScalarValue, SCALAR_STYLE } from 'js-yaml';
import type { FieldPath } from '../../base/path.js';
import type { ParsedText } from './repairs.js';
import { skipFiller } from './lines.js';
import { MERGE_KEY } from './schema.js';

/** A value as it is written in a document's text. */
export interface SourceNode {
  type: 'scalar' | 'alias' | 'mapping' | 'list';
  /** The style of a mapping or list. A `pair` is a mapping with no braces, as in `[a: b]`. */
  style: 'block' | 'flow' | 'pair';
  /** The offset after the colon, dash, anchor or tag that introduces the value. */
  opening: number;
  start: number;
  end: number;
  /** The name of the anchor that the node defines, or that an alias refers to. It is empty if there is none. */
  anchor: string;
  /** The node that an alias refers to. */
  target?: SourceNode | undefined;
  /** The text of a scalar that is a key, or that an alias may use as one. */
  text?: string;
  /** Whether it is a plain or quoted scalar with no anchor or tag. */
  bare?: boolean;
  members: Member[];
}

/** A field of a mapping, or an item of a list. An item has no name and no key. */
export interface Member {
  name?: string;
  key?: SourceNode;
  value: SourceNode;
}

const QUOTED_STYLES = new Set<number>([SCALAR_STYLE.SINGLE_QUOTED, SCALAR_STYLE.DOUBLE_QUOTED]);

export function nodesOf({ key, value }: Member): SourceNode[] {
  return key ? [key, value] : [value];
}

export function buildTree(text: string, { source, events, toOriginal }: ParsedText): SourceNode {
  const anchors = new Map<string, SourceNode>();
  // The first event opens the document.
  let next = 1;
  // Empty values and closing brackets have no offset of their own, so they are placed after what was last read.
  let position = 0;
  return readNode() ?? emptyNode(0, '');

  function readNode(indicator?: string): SourceNode | undefined {
    const event = events[next++];
    if (!event || event.type === EVENT_ID.POP || event.type === EVENT_ID.DOCUMENT) return undefined;
    const anchor = source.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      const start = toOriginal(event.anchorStart) - 1;
      position = start + 1 + anchor.length;
      return { ...emptyNode(start, anchor), type: 'alias', end: position, target: anchors.get(anchor) };
    }
    const propertiesEnd = Math.max(event.anchorEnd, event.tagEnd);
    const node = emptyNode(propertiesEnd < 0 ? after(indicator) : toOriginal(propertiesEnd), anchor);
    if (event.type !== EVENT_ID.SCALAR) {
      node.type = event.type === EVENT_ID.MAPPING ? 'mapping' : 'list';
      node.start = toOriginal(event.start);
      readMembers(node, event.style === COLLECTION_STYLE.FLOW);
    } else if (event.valueStart >= 0) {
      const quote = QUOTED_STYLES.has(event.style) ? 1 : 0;
      node.start = toOriginal(event.valueStart - quote);
      node.end = toOriginal(event.valueEnd + quote);
      node.bare = propertiesEnd < 0 && (quote === 1 || event.style === SCALAR_STYLE.PLAIN);
      if (!indicator || anchor) node.text = getScalarValue(source, event);
    }
    if (anchor) anchors.set(anchor, node);
    position = node.end;
    return node;
  }

  function readMembers(node: SourceNode, isFlow: boolean): void {
    const [open, close] = node.type === 'mapping' ? '{}' : '[]';
    if (isFlow) node.style = text[node.start] === open ? 'flow' : 'pair';
    position = node.start + (node.style === 'flow' ? 1 : 0);
    if (node.type === 'list') {
      for (let value; (value = readNode('-'));) node.members.push({ value });
    } else {
      for (let key, value; (key = readNode()) && (value = readNode(':'));) {
        node.members.push({ name: (key.target ?? key).text ?? '', key, value });
      }
    }
    node.end = node.style === 'flow' ? after(close) : position;
  }

  function after(indicator?: string): number {
    const index = !indicator || text[position] === indicator ? position : skipFiller(text, position);
    return text[index] === indicator ? index + 1 : position;
  }
}

function emptyNode(offset: number, anchor: string): SourceNode {
  return { type: 'scalar', style: 'block', opening: offset, start: offset, end: offset, anchor, members: [] };
}

/** The offset at which a field is written. Aliases and merge keys are followed to where the value has to be changed. */
export function offsetOf(root: SourceNode, path: FieldPath): number {
  let member: Member = { value: root };
  for (const step of path) {
    const holder = member.value.target ?? member.value;
    const found = typeof step === 'number' ? holder.members[step] : fieldOf(holder, step);
    if (!found) break;
    member = found;
  }
  return (member.key ?? member.value).start;
}

/** A mapping's own or merged field. As for kubectl, the last one counts, but of a list of merged mappings the first. */
export function fieldOf(node: SourceNode, name: string): Member | undefined {
  const { type, members } = node.target ?? node;
  for (const member of type === 'list' ? members : members.toReversed()) {
    const field = type === 'list' || member.name === MERGE_KEY ? fieldOf(member.value, name) : member;
    if (field?.name === name) return field;
  }
  return undefined;
}
