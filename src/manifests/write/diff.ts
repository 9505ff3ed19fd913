import { diffArrays, FILE_HEADERS_ONLY, formatPatch } from 'diff';

/** A diff takes time by the square of its changes, so we compare this many lines at a time. */
const WINDOW = 100;
const CONTEXT = 3;

/** Lines of a file, from `startLine` up to but not including `endLine`, and the text that takes their place. */
export interface LineChange {
  startLine: number;
  endLine: number;
  text: string;
}

function linesOf(text: string): string[] {
  return text.match(/[^\n]*\n|[^\n]+/g) ?? [];
}

export function lineChanges(before: string, after: string, firstLine = 1): LineChange[] {
  const [oldLines, newLines] = [linesOf(before), linesOf(after)];
  const changes: LineChange[] = [];
  for (let [oldAt, newAt] = [0, 0]; oldAt < oldLines.length || newAt < newLines.length;) {
    const parts = diffArrays(oldLines.slice(oldAt, oldAt + WINDOW), newLines.slice(newAt, newAt + WINDOW));
    // What follows the last common line may differ only because the window ends there, so it is compared again.
    const certain = parts.findLastIndex(({ added, removed }) => !added && !removed) + 1 || parts.length;
    for (const { added, removed, count, value } of parts.slice(0, certain)) {
      const line = firstLine + oldAt;
      if (!added) oldAt += count;
      if (!removed) newAt += count;
      if (added || removed)
        append(changes, { startLine: line, endLine: firstLine + oldAt, text: added ? value.join('') : '' });
    }
  }
  return changes;
}

/** A removal and the addition that follows it are one change. */
function append(changes: LineChange[], change: LineChange): void {
  const last = changes.at(-1);
  if (last?.endLine === change.startLine)
    Object.assign(last, { endLine: change.endLine, text: last.text + change.text });
  else changes.push(change);
}

/** A diff that `patch -p0` applies. A name with unusual characters is quoted as git quotes it. */
export function unifiedDiff(file: string, before: string, after: string): string {
  const oldLines = linesOf(before);
  const groups: { start: number; end: number; changes: LineChange[] }[] = [];
  for (const change of lineChanges(before, after, 0)) {
    const [start, end] = [Math.max(0, change.startLine - CONTEXT), Math.min(oldLines.length, change.endLine + CONTEXT)];
    const last = groups.at(-1);
    if (last && start <= last.end) Object.assign(last, { end }).changes.push(change);
    else groups.push({ start, end, changes: [change] });
  }
  let growth = 0;
  const hunks = groups.map(({ start, end, changes }) => {
    const newStart = start + growth + 1;
    const lines = changes.flatMap(({ startLine, endLine, text }, index) => {
      growth += linesOf(text).length - (endLine - startLine);
      return [
        ...marked(' ', index === 0 ? oldLines.slice(start, startLine) : []),
        ...marked('-', oldLines.slice(startLine, endLine)),
        ...marked('+', linesOf(text)),
        ...marked(' ', oldLines.slice(endLine, changes[index + 1]?.startLine ?? end)),
      ];
    });
    return { oldStart: start + 1, oldLines: end - start, newStart, newLines: end + growth + 1 - newStart, lines };
  });
  const names = { oldFileName: file, newFileName: file, oldHeader: undefined, newHeader: undefined };
  return formatPatch({ ...names, hunks }, FILE_HEADERS_ONLY);
}

function marked(mark: string, lines: readonly string[]): string[] {
  return lines.flatMap((line) =>
    line.endsWith('\n') ? mark + line.slice(0, -1) : [mark + line, '\\ No newline at end of file'],
  );
}
