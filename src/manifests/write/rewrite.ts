import { valueAt } from '../../base/path.js';
import { applyEdits, editsUnder, type Edit, type Facts, type Workload } from '../../core/index.js';
import { factsIn } from '../../sources/files/index.js';
import { readInputFiles, type InputFile } from '../read/files.js';
import { isKubernetesObject, readManifests, type Manifest, type Unreadable } from '../read/objects.js';
import { editDocument } from './editor.js';
import { layoutOf, renderDocument } from './layout.js';

type EditsOf = (workload: Workload, object: unknown) => readonly Edit[];

/** A file after its workloads have been edited. */
export interface RewrittenFile {
  file: string;
  /** The text of each document. Joined in order, they are the new file. */
  documents: string[];
  /** False for a file such as a values.yaml, which was found in a folder and holds no Kubernetes object. */
  isManifest: boolean;
  workloads: number;
  problems: Unreadable[];
  /** The documents that had to be written afresh, without their comments. */
  reformatted: Unreadable[];
}

/** Makes each workload's edits in the text that it came from. No file is written. */
export async function rewrite(
  paths: readonly string[],
  editsOf: (workload: Workload, facts: Facts) => readonly Edit[],
): Promise<RewrittenFile[]> {
  const sources: InputFile[] = [];
  for await (const source of readInputFiles(paths)) sources.push(source);
  const factsOf = factsIn(sources);
  return sources.map((source) => rewriteFile(source, (workload) => editsOf(workload, factsOf(workload, source.file))));
}

export function rewriteFile(source: InputFile, editsOf: EditsOf): RewrittenFile {
  const { file, named } = source;
  const result: RewrittenFile = { file, documents: [], isManifest: named, workloads: 0, problems: [], reformatted: [] };
  for (const manifest of readManifests(source)) {
    const { document, text, objects, problems } = manifest;
    for (const problem of [...problems, ...halfNamedObjects(manifest, file)]) result.problems.push(problem);
    result.workloads += objects.filter(({ workload }) => workload).length;
    result.isManifest ||= objects.some(({ value }) => isKubernetesObject(value));
    const edits = objects.flatMap(({ path, value, workload }) =>
      editsUnder(path, workload ? editsOf(workload, value) : []),
    );
    let edited = document && edits.length > 0 ? editDocument(document, edits) : text;
    if (edited === undefined) {
      const message = 'this document could not be edited in place, and was written without its comments';
      result.reformatted.push({ file, line: document?.lineOf([]), message });
      edited = `---\n${renderDocument(applyEdits(document?.value, edits), layoutOf(text))}`;
    }
    result.documents.push(edited);
  }
  return result;
}

/** An object that lacks its `apiVersion` or its `kind` would otherwise be left out in silence, like a values.yaml. */
function halfNamedObjects({ document, objects }: Manifest, file: string): Unreadable[] {
  return objects.flatMap(({ path, value }) => {
    const [missing, ...others] = ['apiVersion', 'kind'].filter((key) => typeof valueAt(value, [key]) !== 'string');
    if (!missing || others.length > 0 || valueAt(value, ['metadata', 'name']) === undefined) return [];
    return [{ file, line: document?.lineOf(path), message: `${missing}: is missing` }];
  });
}
