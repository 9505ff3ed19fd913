/** A time that is known only to lie between two bounds, in seconds. */
export interface Span {
  readonly least: number;
  /** It is Infinity where there is no bound, or none that can be seen. */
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

/** The time by which both of two things have happened. */
export function later(a: Span, b: Span): Span {
  return { least: Math.max(a.least, b.least), greatest: Math.max(a.greatest, b.greatest) };
}

/** The time at which the first of two things happens. */
export function earlier(a: Span, b: Span): Span {
  return { least: Math.min(a.least, b.least), greatest: Math.min(a.greatest, b.greatest) };
}

/** The least span that holds both, for a time that may be either. */
export function hull(a: Span, b: Span): Span {
  return { least: Math.min(a.least, b.least), greatest: Math.max(a.greatest, b.greatest) };
}
