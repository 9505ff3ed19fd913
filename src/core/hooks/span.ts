/** A time that is known only to lie between two bounds, in seconds. */
export interface Span {
  readonly least: number;
  /** Infinity where there is no bound, or none that can be seen. */
  readonly greatest: number;
}

export const INSTANT: Span = { least: 0, greatest: 0 };
export const ANY_TIME: Span = { least: 0, greatest: Infinity };

export function exactly(seconds: number): Span {
  return { least: seconds, greatest: seconds };
}

export function sum(a: Span, b: Span): Span {
  return { least: a.least + b.least, greatest: a.greatest + b.greatest };
}

/** When both have happened. */
export function later(a: Span, b: Span): Span {
  return { least: Math.max(a.least, b.least), greatest: Math.max(a.greatest, b.greatest) };
}

/** When the first of the two happens. */
export function earlier(a: Span, b: Span): Span {
  return { least: Math.min(a.least, b.least), greatest: Math.min(a.greatest, b.greatest) };
}

/** One or the other, not knowing which. */
export function hull(a: Span, b: Span): Span {
  return { least: Math.min(a.least, b.least), greatest: Math.max(a.greatest, b.greatest) };
}
