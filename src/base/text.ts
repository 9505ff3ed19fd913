// Control characters, line separators, the marks that reorder text on a terminal, and unpaired surrogates.
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]/gu;

/** Makes a user's text safe to show on one line. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

export function truncate(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 3).replace(/\p{Cs}$/u, '')}...`;
}

/** A user's name or value, fit for a message. The longest name that Kubernetes allows a container is kept whole. */
export function quote(text: string): string {
  return `"${truncate(printable(text.slice(0, 64)), 63)}"`;
}

/** Writes `a`, `a and b` or `a, b, c and 2 more`. */
export function listSome(names: readonly string[]): string {
  const shown = names.length > 4 ? [...names.slice(0, 3), `${names.length - 3} more`] : names;
  return [shown.slice(0, -1).join(', '), ...shown.slice(-1)].filter(Boolean).join(' and ');
}

/** The name that stands for standard input wherever a file's would. */
export const STANDARD_INPUT = '<stdin>';
