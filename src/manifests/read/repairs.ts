// kubectl's parser accepts some text that YAML 1.2 forbids, and no parser on npm accepts all of that. So a document
// that fails to parse is respelled with the same meaning, and parsed again.
import { parseEvents, YAMLException, type Event } from 'js-yaml';
import { InputError, LimitError, MAX_DEPTH, MAX_FILE_MIB, type ExpansionBudget } from './errors.js';
import { endOfMatch } from './lines.js';

/** One document's text as the parser's events. */
export interface ParsedText {
  /** The text that the events' offsets refer to, which is the document's with any repairs. */
  source: string;
  events: Event[];
  /** Turns an offset in `source` into one in the document's text. */
  toOriginal: (offset: number) => number;
}

/** Parses a document as kubectl does. Only one that is not valid YAML 1.2 is repaired, and parsed a second time. */
export function parseLeniently(text: string, budget: ExpansionBudget): ParsedText {
  // YAML 1.2 may take `---#comment` for the start of a plain scalar, without any error.
  const events = text.startsWith('---#') ? undefined : parse(text);
  if (Array.isArray(events)) return { source: text, events, toOriginal: (offset) => offset };

  const { repairs, unclosed } = new RepairFinder(text);
  // The stretches of text between the repairs, each with its offset in `source` and in the document's text.
  const stretches = [{ repaired: 0, original: 0 }];
  let source = '';
  let position = 0;
  for (const { offset, inserted, removed = 0 } of repairs) {
    if (typeof inserted === 'number' && (budget.indentationBytes -= inserted) < 0) {
      throw new LimitError(`lines lack more than the limit of ${MAX_FILE_MIB} MiB of indentation`, offset);
    }
    source += text.slice(position, offset) + (typeof inserted === 'number' ? ' '.repeat(inserted) : inserted);
    position = offset + removed;
    stretches.push({ repaired: source.length, original: position });
  }
  source += text.slice(position);

  const toOriginal = (offset: number): number => {
    let [low, high] = [0, stretches.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((stretches[middle]?.repaired ?? 0) <= offset) low = middle;
      else high = middle;
    }
    const { repaired = 0, original = 0 } = stretches[low] ?? {};
    return Math.min(original + offset - repaired, repairs[low]?.offset ?? text.length);
  };
  const result = parse(source);
  if (Array.isArray(result)) return { source, events: result, toOriginal };
  const opening = result.reason.startsWith('unexpected end') ? unclosed : undefined;
  throw new InputError(result.reason, opening ?? toOriginal(result.mark?.position ?? 0));
}

function parse(source: string): Event[] | YAMLException {
  try {
    return parseEvents(source, { maxDepth: MAX_DEPTH });
  } catch (error) {
    if (error instanceof YAMLException) return error;
    throw error;
  }
}

/** Text to insert at an offset, in place of `removed` characters. A number stands for that many spaces. */
interface Repair {
  offset: number;
  inserted: string | number;
  removed?: number;
}

/** A double-quoted string. One that is never closed runs to the end of the text. */
export const DOUBLE_QUOTED = /"[^]*?(?:(?<!\\)(?:\\\\)*"|$)/y;
// The `''` inside a single-quoted string is read as the end of one string and the start of the next.
const SINGLE_QUOTED = /'[^']*'?/y;
const DOCUMENT_MARKER = /---(?=[\s#]|$)|%.*/y;
const ANCHOR_OR_TAG = /[&*][\w-]+|![^\s,[\]{}]*/y;
const END_OF_BLOCK_PLAIN = /(?=:(?![^ \t\r\n])|[ \t]#|[\r\n]|$)/g;
const END_OF_FLOW_PLAIN = /(?=:(?![^ \t\r\n])|[ \t]#|[\r\n,[\]{}]|$)/g;

/**
 * Goes through a document's tokens once, and lists the repairs that it needs, in order. They are for:
 *
 * - a line of a quoted string or a `[…]`, or the `|` of a block scalar, that is not indented past its key
 * - a tab in or before a `[…]`, a comment with no space before it, the escape `\'`, and a bare dash as in `[-f, -]`
 */
class RepairFinder {
  readonly repairs: Repair[] = [];
  /** The offsets of the brackets that are open. */
  private readonly brackets: number[] = [];
  /** The last token. A plain or block scalar may go on in the next line, where quotes and brackets are then text. */
  private last: { kind: 'plain' | 'block' | 'quoted' | 'colon' | 'other'; start: number } = { kind: 'other', start: 0 };
  private position = 0;
  private lineStart = 0;
  /** The column of the key or dash whose value is being read. */
  private parent = -1;
  /** The column of the first token since the last line break or indicator. If a colon follows, a key started there. */
  private keyColumn: number | undefined;

  constructor(private readonly text: string) {
    while (this.position < text.length) if (!this.skipBlanks()) this.readToken();
  }

  /** The offset of the quote or bracket that is to blame if the text ends too early. */
  get unclosed(): number | undefined {
    return this.last.kind === 'quoted' ? this.last.start : this.brackets[0];
  }

  private skipBlanks(): boolean {
    if (this.take(/\r\n?|\n/y)) {
      [this.lineStart, this.keyColumn] = [this.position, undefined];
      if (this.brackets.length > 0) this.indentPastParent(this.position);
    } else if (this.take(/\t/y)) {
      const followsToken =
        this.keyColumn !== undefined || (this.last.kind === 'colon' && this.last.start >= this.lineStart);
      if (followsToken) this.repairs.push({ offset: this.position - 1, inserted: 1, removed: 1 });
    } else {
      return this.take(/ +/y);
    }
    return true;
  }

  private readToken(): void {
    const { text, position: start } = this;
    const column = start - this.lineStart;
    const inFlow = this.brackets.length > 0;
    const isComment = text[start] === '#';
    if (isComment && /\S/.test(text.charAt(start - 1))) this.repairs.push({ offset: start, inserted: 1 });
    if (isComment || (this.last.kind === 'block' && column > this.parent)) {
      if (this.last.kind === 'plain') this.last.kind = 'other';
      this.take(/[^\r\n]*/y);
      return;
    }
    const mayContinue = inFlow ? !':,[]{}'.includes(text.charAt(start)) : column > this.parent;
    const continuesPlain = this.last.kind === 'plain' && this.keyColumn === undefined && mayContinue;
    this.keyColumn ??= column;
    this.last = { kind: 'other', start };
    if (!continuesPlain && this.readSyntax(inFlow, column)) return;
    this.last.kind = 'plain';
    this.position++;
    this.take(inFlow ? END_OF_FLOW_PLAIN : END_OF_BLOCK_PLAIN);
  }

  /** Reads any token but a plain scalar, and says whether there was one. */
  private readSyntax(inFlow: boolean, column: number): boolean {
    const start = this.position;
    if (this.take(DOUBLE_QUOTED) || this.take(SINGLE_QUOTED))
      this.repairQuoted(this.text.slice(start, this.position), start);
    else if (this.take(/[[{]/y)) this.brackets.push(start);
    else if (this.take(ANCHOR_OR_TAG)) return true;
    else return inFlow ? this.readFlowIndicator(start) : this.readBlockIndicator(start, column);
    return true;
  }

  private readFlowIndicator(start: number): boolean {
    if (this.take(/[\]}]/y)) this.brackets.pop();
    else if (this.take(/-(?=[,\]}])/y)) this.repairs.push({ offset: start, inserted: '"-"', removed: 1 });
    else return this.take(/[,:?]/y);
    return true;
  }

  private readBlockIndicator(start: number, column: number): boolean {
    if (this.take(/[-?:](?![^ \t\r\n])/y)) {
      [this.parent, this.keyColumn] = [this.keyColumn ?? column, undefined];
      if (this.text[start] === ':') this.last.kind = 'colon';
    } else if (this.take(/[|>][-+\d]*/y)) {
      if (column <= this.parent) this.indentPastParent(this.lineStart);
      this.last.kind = 'block';
    } else {
      return column === 0 && this.take(DOCUMENT_MARKER);
    }
    return true;
  }

  private repairQuoted(quoted: string, start: number): void {
    this.last.kind = 'quoted';
    for (const { 0: found, index } of quoted.matchAll(/\\[\\']|\r\n?|\n/g)) {
      const offset = start + index;
      if (!found.startsWith('\\')) this.indentPastParent(offset + found.length);
      else if (found === "\\'" && quoted.startsWith('"')) this.repairs.push({ offset, inserted: 0, removed: 1 });
    }
  }

  private indentPastParent(offset: number): void {
    const missing = this.parent + 2 - ((endOfMatch(/ */y, this.text, offset) ?? offset) - offset);
    if (missing > 0) this.repairs.push({ offset, inserted: missing });
  }

  private take(pattern: RegExp): boolean {
    const end = endOfMatch(pattern, this.text, this.position);
    this.position = end ?? this.position;
    return end !== undefined;
  }
}
