import { skipFiller, startOfLine, startOfNextLine } from '../read/lines.js';
import { nodesOf, type Member, type SourceNode } from '../read/tree.js';
import type { SourceMember } from './draft.js';
import { layoutOf, lineBreakAt, type Layout, type MemberStyle } from './layout.js';

const MAX_COLUMN = 500;

interface TextRange {
  start: number;
  end: number;
}

/** Changes to a document's text. It knows which characters belong to a member: its dash, its comma and its comments. */
export class Splices {
  private pending: (TextRange & { text: string })[] = [];
  private readonly layout: Layout;
  /** The document's text, with a line break after the last line if it had none. */
  private readonly text: string;

  constructor(private readonly original: string) {
    this.layout = layoutOf(original);
    this.text = /[\r\n]$/.test(original) ? original : original + this.layout.newline;
  }

  apply(): string {
    const { text } = this.applyTo({ start: 0, end: this.text.length });
    return this.text === this.original ? text : text.replace(/(\r\n?|\n)$/, '');
  }

  overwrite({ start, end }: TextRange, text: string): void {
    this.pending.push({ start, end, text });
  }

  styleIn(holder: SourceNode): MemberStyle {
    const { text, layout } = this;
    if (holder.style === 'block')
      return { layout, flow: false, ownLine: true, indentation: this.marginAt(holder.start) };
    const first = skipFiller(text, holder.start + 1);
    const before = text.slice(holder.start, first);
    const lineStart = startOfLine(before, before.length);
    if (lineStart > 0) return { layout, flow: true, ownLine: true, indentation: before.slice(lineStart) };
    // The line may be a whole document, so its start is not searched for further than any real indentation reaches.
    const line = text.slice(Math.max(0, first - MAX_COLUMN), first);
    return {
      layout,
      flow: true,
      ownLine: false,
      indentation: ' '.repeat(line.length - startOfLine(line, line.length)),
    };
  }

  /** Runs the edits of a collection. One that starts on its parent's line, as in `- name: a`, is kept there. */
  within(holder: SourceNode, edit: () => void): void {
    if (holder.style !== 'block' || this.startsLine(holder.start)) {
      edit();
      return;
    }
    const start = startOfLine(this.text, holder.start);
    const { text, end } = this.capture({ start, end: this.lineAfter(holder.end) }, () => {
      edit();
      const firstIsRemoved = this.pending.some((splice) => splice.start === start && splice.end > start);
      if (!firstIsRemoved) this.overwrite({ start, end: holder.start }, this.marginAt(holder.start));
    });
    this.overwrite({ start: holder.start, end }, text.replace(/^[ \r\n]+/, ''));
  }

  /**
   * Writes text in place of a member, below the comments that were inside it. Moved text may end in a block scalar,
   * which would take in the comments that follow, so those go above it too.
   */
  replace(origin: SourceMember, text: string, isMoved: boolean): void {
    const range = this.rangeOf(origin);
    if (isMoved && origin.holder.style === 'block') range.end = this.linesOf(origin, false).end;
    const comments = this.commentLines(origin, range, () => this.layout.newline + this.marginAt(range.start));
    // A block scalar ends with its line break, which the next line still needs.
    const ending = /[\r\n]/.test(this.text.charAt(range.end - 1)) ? this.layout.newline : '';
    this.overwrite(
      range,
      (/\S/.test(this.text.charAt(range.start - 1)) ? comments : comments.trimStart()) + text + ending,
    );
  }

  /** Writes members between two that stay. Either is undefined if there is none on that side. */
  insert(
    holder: SourceNode,
    text: string,
    { previous, next }: { previous?: SourceMember; next?: SourceMember },
    isMoved: boolean,
  ): void {
    const style = this.styleIn(holder);
    const add = (offset: number, added: string): void => {
      this.overwrite({ start: offset, end: offset }, added);
    };
    if (!style.flow) {
      const top = next ? this.linesOf(next, true).start : startOfLine(this.text, holder.start);
      const below =
        previous && (isMoved ? this.linesOf(previous, false).end : this.lineAfter(previous.member.value.end));
      add(below ?? top, style.indentation + text + this.layout.newline);
      return;
    }
    const separator = `,${style.ownLine ? lineBreakAt(style) : ' '}`;
    if (previous) add(previous.member.value.end, separator + text);
    else if (next) add(this.rangeOf(next).start, text + separator);
    else add(skipFiller(this.text, holder.start + 1), text);
  }

  /** Deletes the members that do not stay. `isEmpty` says that none stays and none is added. */
  removeOthers(holder: SourceNode, staying: ReadonlySet<Member>, moved: ReadonlySet<Member>, isEmpty: boolean): void {
    let followsOne = false;
    for (const [index, member] of holder.members.entries()) {
      if (staying.has(member)) followsOne = true;
      else this.remove({ holder, index, member }, followsOne, moved.has(member));
    }
    if (isEmpty) this.markEmpty(holder);
  }

  /** Deletes a member. The comments above it stay, unless it is moved and takes them along. */
  private remove(origin: SourceMember, followsOne: boolean, isMoved: boolean): void {
    const { holder, index } = origin;
    if (holder.style === 'block') {
      this.overwrite(this.linesOf(origin, isMoved), '');
      return;
    }
    const { start, end } = this.rangeOf(origin);
    this.overwrite({ start, end }, '');
    const gap = followsOne
      ? { start: holder.members[index - 1]?.value.end ?? start, end: start }
      : { start: end, end: index + 1 < holder.members.length ? skipFiller(this.text, end) : end };
    const filler = this.text.slice(gap.start, gap.end);
    this.overwrite(gap, filler.includes('#') ? filler.replace(/(#.*)|,/g, '$1') : '');
  }

  /** Writes `[]` or `{}` for a collection whose members were all removed. */
  private markEmpty(holder: SourceNode): void {
    const brackets = holder.type === 'list' ? '[]' : '{}';
    const { opening, start, end } = holder;
    if (holder.style !== 'block') this.overwrite({ start, end }, brackets);
    else if (opening > 0 && this.startsLine(start)) this.overwrite({ start: opening, end: opening }, ` ${brackets}`);
    else this.insert(holder, brackets, {}, false);
  }

  /** A member's text with its comments, as `edit` changes it, indented for a new place. */
  carry(origin: SourceMember, style: MemberStyle, edit: () => void): string {
    const { flow, indentation } = this.styleIn(origin.holder);
    const range = flow ? this.rangeOf(origin) : this.linesOf(origin, true);
    const start = Math.max(range.start, this.startsLine(this.rangeOf(origin).start) ? 0 : this.rangeOf(origin).start);
    return this.capture({ ...range, start }, edit)
      .text.replace(/^ +|(\r\n?|\n)$/g, '')
      .replace(new RegExp(`(?<=[\r\n])${indentation}(?=[^\r\n])`, 'g'), style.indentation);
  }

  /** All of a member's comments, as lines to write above it in a new place. */
  commentsOf(origin: SourceMember, style: MemberStyle): string {
    const range = origin.holder.style === 'block' ? this.linesOf(origin, true) : this.rangeOf(origin);
    const comments = this.commentLines(origin, range, () => lineBreakAt(style));
    return style.flow ? comments : comments.trimStart();
  }

  /** The comments in a range, each followed by a line break. A space goes first, since `[#` starts no comment. */
  private commentLines({ member }: SourceMember, { start, end }: TextRange, lineBreak: () => string): string {
    let between = '';
    let position = start;
    for (const scalar of nodesOf(member).flatMap(scalarsOf)) {
      between += this.text.slice(position, scalar.start);
      position = Math.max(position, scalar.end);
    }
    const comments = (between + this.text.slice(position, end)).match(/#[^\r\n]*/g);
    return comments ? ` ${comments.map((comment) => comment + lineBreak()).join('')}` : '';
  }

  private capture(range: TextRange, edit: () => void): { text: string; end: number } {
    const outer = this.pending;
    this.pending = [];
    edit();
    const result = this.applyTo(range);
    this.pending = outer;
    return result;
  }

  private applyTo(range: TextRange): { text: string; end: number } {
    let result = '';
    let position = range.start;
    for (const { start, end, text } of this.pending.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
      result += this.text.slice(position, start) + text;
      position = Math.max(position, end);
    }
    return { text: result + this.text.slice(position, range.end), end: Math.max(position, range.end) };
  }

  /** A member runs from its dash, anchor, tag or key, whichever comes first, to the end of its value. */
  private rangeOf({ holder, index, member }: SourceMember): TextRange {
    const before = holder.members[index - 1]?.value.end ?? holder.start + (holder.style === 'flow' ? 1 : 0);
    return { start: skipFiller(this.text, before), end: member.value.end };
  }

  /** The whole lines of a block member, with the comments below it that are indented further. */
  private linesOf(origin: SourceMember, withCommentsAbove: boolean): TextRange {
    const { text } = this;
    const range = this.rangeOf(origin);
    const commentColumn = (line: number): number =>
      /^[ \t]*(?=#)/.exec(text.slice(line, startOfNextLine(text, line)))?.[0].length ?? -1;
    const top = this.lineAfter(origin.holder.members[origin.index - 1]?.value.end ?? origin.holder.opening);
    let start = startOfLine(text, range.start);
    let end = this.lineAfter(range.end);
    while (commentColumn(end) > range.start - start) end = startOfNextLine(text, end);
    while (withCommentsAbove && start > top) {
      const above = startOfLine(text, start - (text.endsWith('\r\n', start) ? 2 : 1));
      const column = commentColumn(above);
      if (column < 0 || (origin.index > 0 && column > this.marginAt(range.start).length)) break;
      start = above;
    }
    return { start, end };
  }

  private lineAfter(offset: number): number {
    return startOfLine(this.text, offset) === offset && offset > 0 ? offset : startOfNextLine(this.text, offset);
  }

  private marginAt(offset: number): string {
    return ' '.repeat(offset - startOfLine(this.text, offset));
  }

  private startsLine(offset: number): boolean {
    return this.text.slice(startOfLine(this.text, offset), offset).trim() === '';
  }
}

function scalarsOf(node: SourceNode): SourceNode[] {
  return node.type === 'scalar' ? [node] : node.members.flatMap(nodesOf).flatMap(scalarsOf);
}
