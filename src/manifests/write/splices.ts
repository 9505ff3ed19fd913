import { commentsAmong } from './comments.js';
import { asBlock, asFlowMembers, layoutOf, type Layout } from './layout.js';
import { endOfLine, startOfLine } from '../read/lines.js';
import { childrenOf, type MappingNode, type SequenceNode, type SourceNode } from '../read/tree.js';

type Collection = MappingNode | SequenceNode;

/** Members for a collection: an array for a sequence, an object for a mapping. */
type Members = unknown[] | object;

interface Splice {
  start: number;
  end: number;
  text: string;
}

/** Changes to a document's text, each of which writes whole members of one collection. */
export class Splices {
  private readonly list: Splice[] = [];
  private readonly layout: Layout;

  constructor(private readonly text: string) {
    this.layout = layoutOf(text);
  }

  get count(): number {
    return this.list.length;
  }

  rollBackTo(count: number): void {
    this.list.length = count;
  }

  /** Writes `members` in place of the member at `index`, below the comments that were inside it. */
  replace(node: Collection, index: number, members: Members): void {
    const { start, end } = this.extentOf(node, index);
    // A block scalar ends with its line break, which the next line still needs.
    const kept = /[\r\n]/.test(this.text.charAt(end - 1)) ? this.layout.newline : '';
    this.list.push({ start, end, text: this.commentsOf(node, index, start) + this.render(node, members) + kept });
  }

  /** Writes `members` before the member at `index`, or after the last. */
  insert(node: Collection, index: number, members: Members): void {
    const rendered = this.render(node, members);
    const previous = valueAt(node, index - 1);
    if (node.flow) {
      const separator = `,${this.marginOf(node) ?? ' '}`;
      if (previous) this.add(previous.end, separator + rendered);
      else this.add(this.extentOf(node, 0).start, rendered + separator);
      return;
    }
    const { newline } = this.layout;
    const line = ' '.repeat(this.columnOf(node)) + rendered;
    const offset = previous ? this.lineAfter(previous.end) : this.lineAboveComments(node.start);
    this.add(offset, startOfLine(this.text, offset) === offset ? line + newline : newline + line);
  }

  apply(): string {
    let result = '';
    let position = 0;
    for (const { start, end, text } of this.list.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
      result += this.text.slice(position, start) + text;
      position = end;
    }
    return result + this.text.slice(position);
  }

  private add(offset: number, text: string): void {
    this.list.push({ start: offset, end: offset, text });
  }

  private render(node: Collection, members: Members): string {
    if (node.flow) return asFlowMembers(members, this.marginOf(node), this.layout);
    return asBlock(members, this.columnOf(node), this.layout);
  }

  private commentsOf(node: Collection, index: number, start: number): string {
    const { text, layout } = this;
    const parts =
      node.type === 'mapping' ? childrenOf(node).slice(index * 2, index * 2 + 2) : node.items.slice(index, index + 1);
    const margin = layout.newline + ' '.repeat(start - startOfLine(text, start));
    const lines = commentsAmong(parts, text, start).map((comment) => comment + margin);
    // Straight after a bracket, `#` would be text.
    return (lines.length > 0 && /\S/.test(text.charAt(start - 1)) ? ' ' : '') + lines.join('');
  }

  /** From a member's dash, anchor or tag, whichever comes first, to the end of its value. */
  private extentOf(node: Collection, index: number): { start: number; end: number } {
    const filler = /[\s,]+|#[^\r\n]*/y;
    let start = (filler.lastIndex = valueAt(node, index - 1)?.end ?? node.start + (node.flow ? 1 : 0));
    while (filler.test(this.text)) start = filler.lastIndex;
    return { start, end: valueAt(node, index)?.end ?? start };
  }

  private columnOf(node: Collection): number {
    return node.start - startOfLine(this.text, node.start);
  }

  /** The line break and indentation before each member, where a flow collection has one member a line. */
  private marginOf(node: Collection): string | undefined {
    const before = this.text.slice(node.start, this.extentOf(node, 0).start);
    const lineStart = startOfLine(before, before.length);
    return lineStart === 0 ? undefined : this.layout.newline + before.slice(lineStart);
  }

  private lineAfter(offset: number): number {
    if (/[\r\n]/.test(this.text.charAt(offset - 1))) return offset;
    const end = endOfLine(this.text, offset);
    return Math.min(this.text.length, end + (this.text.startsWith('\r\n', end) ? 2 : 1));
  }

  /** Comments directly above a member are about that member, and stay with it. */
  private lineAboveComments(offset: number): number {
    let line = startOfLine(this.text, offset);
    while (line > 0) {
      const above = startOfLine(this.text, line - this.layout.newline.length);
      if (!/^[ \t]*#/.test(this.text.slice(above, line))) break;
      line = above;
    }
    return line;
  }
}

function valueAt(node: Collection, index: number): SourceNode | undefined {
  return node.type === 'sequence' ? node.items[index] : node.entries[index]?.value;
}
