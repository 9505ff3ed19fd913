import { countLineBreaks } from './lines.js';
import { DOUBLE_QUOTED } from './repairs.js';

/** One document's share of a file. Joined in order, the chunks are the file again. */
export interface Chunk {
  text: string;
  /** The offset and the line of the file at which `text` starts. */
  start: number;
  firstLine: number;
}

/** Documents are parsed one at a time, so a broken one costs only itself and memory follows the largest. */
export function* splitDocuments(text: string): Generator<Chunk> {
  let start = 0;
  let firstLine = 1;
  for (const end of [...(jsonBoundaries(text) ?? yamlBoundaries(text)), text.length]) {
    if (end === start) continue;
    const chunk = text.slice(start, end);
    yield { text: chunk, start, firstLine };
    if (end < text.length) firstLine += countLineBreaks(chunk);
    start = end;
  }
}

/** A document starts at its `---`, or at the `%YAML` directive before that, and ends after a `...`. */
function* yamlBoundaries(text: string): Generator<number> {
  let afterDirective = false;
  for (const match of text.matchAll(/^(?:---(?=[\s#]|$)|%(?:YAML|TAG) |\.\.\.(?:[ \t].*)?$\r?\n?)/gm)) {
    const [marker] = match;
    // JavaScript also starts a line after U+2028; YAML does not.
    if (match.index > 0 && !/[\r\n]/.test(text.charAt(match.index - 1))) continue;
    if (marker.startsWith('.')) yield match.index + marker.length;
    else if (!afterDirective) yield match.index;
    afterDirective = marker.startsWith('%');
  }
}

/** kubectl also takes JSON objects one after another, as `jq '.items[]'` prints them. */
function jsonBoundaries(text: string): number[] | undefined {
  if (!/^\s*\{\s*"/.test(text) || /^---/m.test(text)) return undefined;
  // Outside strings, `}{` occurs only between two objects.
  const ends: number[] = [];
  for (const match of text.matchAll(new RegExp(`${DOUBLE_QUOTED.source}|\\}\\s*(?=\\{)`, 'g'))) {
    if (match[0].startsWith('}')) ends.push(match.index + match[0].length);
  }
  return ends;
}

export function isJson(text: string): boolean {
  return /^\s*(\[\s*)?\{\s*"/.test(text);
}
