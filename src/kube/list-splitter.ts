const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;
/** Inside the list's own braces and the brackets of `items`, which is its only array. */
const ITEM_DEPTH = 2;

/**
 * Cuts the items out of a list's JSON as it arrives. A page of 500 pods is megabytes: parsed whole, it lives long
 * enough to be moved to the old heap, and a scan's memory is then mostly dead pages.
 */
export class ListSplitter {
  #depth = 0;
  #inItems = false;
  #inString = false;
  #escaped = false;
  #pending: Buffer[] = [];
  #envelope = '';

  constructor(private readonly onItem: (json: string) => void) {}

  push(chunk: Buffer): void {
    let from = 0;
    for (let at = this.#nextMark(chunk, 0); at < chunk.length; at = this.#nextMark(chunk, at + 1)) {
      const byte = chunk[at];
      const opens = byte === OPEN_OBJECT || byte === OPEN_LIST;
      const outerDepth = opens ? this.#depth++ : --this.#depth;
      if (outerDepth === ITEM_DEPTH - 1) this.#inItems = byte === OPEN_LIST;
      if (outerDepth !== ITEM_DEPTH || !this.#inItems) continue;
      const to = opens ? at : at + 1;
      const text = this.#take(chunk.subarray(from, to));
      from = to;
      if (opens) this.#envelope += `${text}null`;
      else this.onItem(text);
    }
    this.#pending.push(chunk.subarray(from));
  }

  /** The list's JSON, with null for each item. */
  end(): string {
    return this.#envelope + this.#take(Buffer.alloc(0));
  }

  #take(last: Buffer): string {
    const bytes = this.#pending.length > 0 ? Buffer.concat([...this.#pending.splice(0), last]) : last;
    return bytes.toString();
  }

  /** The index of the next brace or bracket outside a string, or the chunk's length. */
  #nextMark(chunk: Buffer, from: number): number {
    let inString = this.#inString;
    let at = this.#escaped ? from + 1 : from;
    for (; at < chunk.length; at++) {
      const byte = chunk[at];
      if (byte === QUOTE) inString = !inString;
      else if (byte === BACKSLASH) at++;
      else if (inString) continue;
      else if (byte === OPEN_OBJECT || byte === CLOSE_OBJECT || byte === OPEN_LIST || byte === CLOSE_LIST) break;
    }
    this.#inString = inString;
    this.#escaped = at > chunk.length;
    return at;
  }
}
