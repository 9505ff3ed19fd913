import { distance } from 'fastest-levenshtein';

const LONGEST_COMPARED = 80;

/** Whether adding, dropping or replacing at most `edits` letters turns one word into the other. */
export function isWithinEdits(from: string, to: string, edits: number): boolean {
  return Math.abs(from.length - to.length) <= edits && distance(from, to) <= edits;
}

/** The known word that a mistyped one most resembles. One that contains it, or that it contains, comes first. */
export function nearest(word: string, known: readonly string[]): string {
  const typed = word.slice(0, LONGEST_COMPARED).toLowerCase();
  const scored = known.map((candidate) => {
    const lower = candidate.toLowerCase();
    const overlaps = typed.length > 3 && (lower.includes(typed) || typed.includes(lower));
    return { candidate, score: distance(typed, lower) / (overlaps ? 4 : 1) };
  });
  return scored.sort((a, b) => a.score - b.score)[0]?.candidate ?? '';
}
