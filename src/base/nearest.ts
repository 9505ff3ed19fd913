const LONGEST_COMPARED = 80;

/** How many letters, each added, dropped or replaced, turn one word into another. It is Infinity once sure to pass `most`. */
function editDistance(from: string, to: string, most = Infinity): number {
  let row = Array.from({ length: to.length + 1 }, (_, index) => index);
  for (let i = 0; i < from.length; i++) {
    const next = [i + 1];
    for (let j = 0; j < to.length; j++) {
      const replace = (row[j] ?? 0) + (from[i] === to[j] ? 0 : 1);
      next.push(Math.min(replace, (row[j + 1] ?? 0) + 1, (next[j] ?? 0) + 1));
    }
    if (Math.min(...next) > most) return Infinity;
    row = next;
  }
  return row[to.length] ?? 0;
}

export function isWithinEdits(from: string, to: string, edits: number): boolean {
  return Math.abs(from.length - to.length) <= edits && editDistance(from, to, edits) <= edits;
}

/** The known word that a mistyped one most resembles. One that contains it, or that it contains, comes first. */
export function nearest(word: string, known: readonly string[]): string {
  const typed = word.slice(0, LONGEST_COMPARED).toLowerCase();
  const scored = known.map((candidate) => {
    const lower = candidate.toLowerCase();
    const overlaps = typed.length > 3 && (lower.includes(typed) || typed.includes(lower));
    return { candidate, score: editDistance(typed, lower) / (overlaps ? 4 : 1) };
  });
  return scored.sort((a, b) => a.score - b.score)[0]?.candidate ?? '';
}
