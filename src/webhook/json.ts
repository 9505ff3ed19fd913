import { MAX_DEPTH, MAX_VALUES } from './limits.js';
import { Refusal } from './refusal.js';

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

export function parseBody(body: Buffer): unknown {
  if (body.length === 0) throw new Refusal(400, 'the body is empty');
  checkExtent(body);
  try {
    return JSON.parse(body.toString());
  } catch (error) {
    // V8's message quotes the text around the fault, which may be an env value. Only its position is passed on.
    const position = error instanceof SyntaxError ? / at position (\d+)[^"]*$/.exec(error.message)?.[1] : undefined;
    throw new Refusal(400, `the body is not JSON${position ? ` (at character ${position})` : ''}`);
  }
}

function closingQuote(body: Buffer, opening: number): number {
  let at = opening + 1;
  while (at < body.length && body[at] !== QUOTE) at += body[at] === BACKSLASH ? 2 : 1;
  return at;
}

/** Measures the text before anything is built from it. */
function checkExtent(body: Buffer): void {
  let depth = 0;
  let values = 0;
  for (let at = 0; at < body.length; at++) {
    const byte = body[at];
    if (byte === QUOTE) {
      at = closingQuote(body, at);
    } else if (byte === COMMA) {
      values++;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) {
      values++;
      if (++depth > MAX_DEPTH) throw new Refusal(400, `the body is nested more than ${MAX_DEPTH} deep`);
    } else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      depth--;
    }
  }
  if (values > MAX_VALUES) throw new Refusal(413, `the body holds more than ${MAX_VALUES} values`);
}
