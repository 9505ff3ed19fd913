import { parseEvents, YAMLException, type Event } from 'js-yaml';
import { InputError } from './errors.js';
import { MAX_DEPTH, type Budget } from './input-limits.js';
import { startOfLine } from './lines.js';

export interface Parsed {
  /** What the events' offsets refer to: the text, with any repairs. */
  source: string;
  events: Event[];
  /** Turns an offset in `source` into one in the text. */
  toOriginal: (offset: number) => number;
}

interface Repair {
  offset: number;
  length: number;
}

/**
 * kubectl accepts three things that YAML 1.2 does not: a line of a `[…]` or a quoted string that is not indented past
 * its key, a bare dash as in `[apply, -f, -]`, and a comment with no space before it. Each is repaired by inserting
 * characters that change no meaning.
 */
export function parseLeniently(text: string, budget: Budget): Parsed {
  const repairs: Repair[] = [];
  const toOriginal = (offset: number): number =>
    repairs.reduceRight(
      (at, repair) => (at > repair.offset ? Math.max(repair.offset, at - repair.length) : at),
      offset,
    );

  for (let source = text; ;) {
    try {
      return { source, events: parseEvents(source, { maxDepth: MAX_DEPTH }), toOriginal };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const position = error.mark?.position ?? 0;
      const insertions = repairOf(source, position, error.reason);
      const repeated = insertions[0]?.offset === repairs.at(-1)?.offset;
      if (insertions.length === 0 || repeated || (budget.reparsedCharacters -= source.length) < 0) {
        // A quote that is never closed swallows the lines after it, and the first repair is where that began.
        const runaway = error.reason.startsWith('unexpected end') ? repairs[0] : undefined;
        throw new InputError(error.reason, runaway ? runaway.offset - 1 : toOriginal(position));
      }
      for (const { offset, inserted } of insertions) {
        repairs.push({ offset, length: inserted.length });
        source = source.slice(0, offset) + inserted + source.slice(offset);
      }
    }
  }

  /** What to insert, in order, for the parser to get past `position`. Empty if kubectl would stop there too. */
  function repairOf(source: string, position: number, reason: string): { offset: number; inserted: string }[] {
    if (reason === 'deficient indentation') {
      const offset = startOfLine(source, Math.min(position, source.length));
      return [{ offset, inserted: ' '.repeat(deepestIndentation(text, toOriginal(offset)) + 2) }];
    }
    if (reason.startsWith('missed comma') && /^-[,\]}]/.test(source.slice(position, position + 2))) {
      return [position, position + 2].map((offset) => ({ offset, inserted: '"' }));
    }
    return /^["'\]}|>+-]#/.test(source.slice(position - 1, position + 1)) ? [{ offset: position, inserted: ' ' }] : [];
  }
}

function deepestIndentation(text: string, end: number): number {
  let deepest = 0;
  for (const [indentation] of text.slice(0, end).matchAll(/^[ ?:-]+/gm))
    deepest = Math.max(deepest, indentation.length);
  return deepest;
}
