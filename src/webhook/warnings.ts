import { oneLine, type Finding } from '../core/index.js';
import { MAX_WARNINGS_LENGTH } from './limits.js';

const ROOM_FOR_LAST_LINE = 100;

/** One line for each finding, which come most serious first. What would not fit is counted in a last line, not lost in silence. */
export function toLines(findings: readonly Finding[]): string[] {
  const lines: string[] = [];
  let room = MAX_WARNINGS_LENGTH - ROOM_FOR_LAST_LINE;
  for (const [index, finding] of findings.entries()) {
    const line = oneLine(finding);
    if (lines.includes(line)) continue;
    room -= line.length;
    if (room < 0)
      return [...lines, `gracekeeper: and ${findings.length - index} more. "gracekeeper check" shows them all.`];
    lines.push(line);
  }
  return lines;
}
