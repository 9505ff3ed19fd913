import { parseEvents, YAMLException, type Event } from 'js-yaml';
import { InputError, LimitError } from './errors.js';
import { inMebibytes, MAX_DEPTH, MAX_FILE_BYTES, type ExpansionBudget } from './input-limits.js';
import { RepairFinder } from './repairs.js';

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
      throw new LimitError(`lines lack more than the limit of ${inMebibytes(MAX_FILE_BYTES)} of indentation`, offset);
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
