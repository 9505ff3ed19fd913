// Lines and offsets in a document's text. LF, CRLF and a lone CR each end a line.
const FILLER = /[\s,]+|#[^\r\n]*/y;

export function countLineBreaks(text: string): number {
  const lineBreak = /\r\n?|\n/g;
  let count = 0;
  while (lineBreak.test(text)) count++;
  return count;
}

export function startOfLine(text: string, offset: number): number {
  let index = offset;
  while (index > 0 && text[index - 1] !== '\n' && text[index - 1] !== '\r') index--;
  return index;
}

/** The offset of the next line, or the text's length on the last line. */
export function startOfNextLine(text: string, offset: number): number {
  return endOfMatch(/\r\n?|\n/g, text, offset) ?? text.length;
}

/** Where a sticky or global pattern's match ends, when it is tried from `offset`. */
export function endOfMatch(pattern: RegExp, text: string, offset: number): number | undefined {
  pattern.lastIndex = offset;
  return pattern.test(text) ? pattern.lastIndex : undefined;
}

/** The first offset from `offset` on that holds no blank, comma or comment. */
export function skipFiller(text: string, offset: number): number {
  let index = offset;
  for (let end; (end = endOfMatch(FILLER, text, index));) index = end;
  return index;
}

/** Gives the line of an offset. It counts from the offset last asked for, so a long List's findings cost one pass. */
export function lineCounter(text: string, firstLine: number): (offset: number) => number {
  let position = 0;
  let line = firstLine;
  return (offset) => {
    const target = text[offset] === '\n' && text[offset - 1] === '\r' ? offset - 1 : offset;
    line += countLineBreaks(text.slice(position, target)) - countLineBreaks(text.slice(target, position));
    position = target;
    return line;
  };
}
