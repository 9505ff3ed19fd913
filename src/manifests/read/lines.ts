const LF = 10;
const CR = 13;

/** LF, CRLF and a lone CR each end a line. */
export function countLineBreaks(text: string, start: number, end: number): number {
  let count = 0;
  for (let index = start; index < end; index++) {
    const code = text.charCodeAt(index);
    if (code === LF || (code === CR && text.charCodeAt(index + 1) !== LF)) count++;
  }
  return count;
}

export function startOfLine(text: string, offset: number): number {
  let index = offset;
  while (index > 0 && !isLineBreak(text, index - 1)) index--;
  return index;
}

/** The offset of the line's break, or the text's length on the last line. */
export function endOfLine(text: string, offset: number): number {
  let index = offset;
  while (index < text.length && !isLineBreak(text, index)) index++;
  return index;
}

function isLineBreak(text: string, index: number): boolean {
  const code = text.charCodeAt(index);
  return code === LF || code === CR;
}

/** Counts from the offset last asked for, so the findings of a long List cost one pass between them. */
export function lineCounter(text: string, firstLine: number): (offset: number) => number {
  let position = 0;
  let line = firstLine;
  return (offset) => {
    line += countLineBreaks(text, position, offset) - countLineBreaks(text, offset, position);
    position = offset;
    return line;
  };
}
