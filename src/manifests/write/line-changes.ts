import { diffLines } from 'diff';
import type { Edit } from '../../core/index.js';
import type { Document } from '../read/document.js';
import { editDocument } from './editor.js';

/** Lines of a file, from `startLine` up to but not including `endLine`, and the text that takes their place. */
export interface LineChange {
  startLine: number;
  endLine: number;
  text: string;
}

/** The lines that the edits change. There are none if the document cannot be edited in place. */
export function lineChanges(document: Document, edits: readonly Edit[]): LineChange[] {
  const changes: LineChange[] = [];
  let line = document.firstLine;
  const edited = editDocument(document, edits) ?? document.text;
  for (const { added, removed, count, value } of diffLines(document.text, edited)) {
    if (removed) changes.push({ startLine: line, endLine: line + count, text: '' });
    const last = changes.at(-1);
    if (added && last?.endLine === line) last.text = value;
    else if (added) changes.push({ startLine: line, endLine: line, text: value });
    else line += count;
  }
  return changes;
}
