/** The class of an unexpected error, and the stack frames where it was thrown. */
export interface ErrorTrace {
  type: string;
  frames: string[];
}

const MAX_FRAMES = 8;

/**
 * What may be logged of an unexpected error. The message is left out, because parsers quote their input, and that
 * may be a hook's text or an env value.
 */
export function traceOf(error: unknown): ErrorTrace {
  if (!(error instanceof Error)) return { type: typeof error, frames: [] };
  const { stack = '' } = error;
  // A message can hold lines that look like frames, so the frames are only what follows the whole of it.
  const heading = error.message === '' ? '' : `: ${error.message}`;
  const at = stack.indexOf(`${heading}\n`);
  const frames = at < 0 ? [] : stack.slice(at + heading.length + 1).split('\n', MAX_FRAMES);
  return { type: error.constructor.name, frames: frames.map((frame) => frame.trim()) };
}
