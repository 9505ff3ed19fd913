import { groupBy } from '../../base/group-by.js';
import { applyEdits, editsUnder, type Edit } from '../../core/index.js';
import type { Document } from '../read/document.js';
import type { FoundWorkload } from '../read/objects.js';
import { editDocument } from './editor.js';
import { layoutOf, renderDocument } from './layout.js';

/** A file's text after its workloads have been edited. */
export interface Rewritten {
  text: string;
  /** The documents that had to be written afresh, without their comments. */
  reformatted: Document[];
}

/** Makes the edits of a file's workloads in its text, except in an OpenShift Template. No file is written. */
export function rewrite<Found extends FoundWorkload>(
  before: string,
  workloads: readonly Found[],
  editsOf: (found: Found) => readonly Edit[],
): Rewritten {
  const reformatted: Document[] = [];
  let [text, position] = ['', 0];
  for (const [document, inDocument] of groupBy(
    workloads.filter(({ processed }) => !processed),
    (found) => found.document,
  )) {
    const edits = inDocument.flatMap((found) => editsUnder(found.path, editsOf(found)));
    if (edits.length === 0) continue;
    let edited = editDocument(document, edits);
    if (edited === undefined) {
      reformatted.push(document);
      edited = `---\n${renderDocument(applyEdits(document.exactValue(), edits), layoutOf(document.text))}`;
    }
    text += before.slice(position, document.start) + edited;
    position = document.start + document.text.length;
  }
  return { text: text + before.slice(position), reformatted };
}
