import { printable } from '../base/text.js';

const CLEAR_LINE = '\r\u001b[K';

/** One line that rewrites itself, on a terminal only. An empty text takes it away. */
export function progressLine(stream: NodeJS.WriteStream = process.stderr): (text: string) => void {
  if (!stream.isTTY || process.env.TERM === 'dumb') return () => undefined;
  // A line that wraps could not be cleared.
  return (text) => stream.write(CLEAR_LINE + printable(text).slice(0, (stream.columns || 80) - 1));
}
