// Reads the input of check, explain and inject. Each file is read once.
import type { Problem, SkippedItem } from '../../base/unread.js';
import type { Facts } from '../../core/index.js';
import { causeAt, type ListedFile } from '../../manifests/read/files.js';
import { Contents, type FoundWorkload } from '../../manifests/read/objects.js';
import type { Selection } from '../../manifests/read/selection.js';
import { FileFacts } from './facts.js';

/** A file that has been read. */
export interface InputFile extends ListedFile, Pick<Contents, 'problems' | 'isTemplate' | 'incomplete' | 'unchecked'> {
  /** It is empty for a file such as a values.yaml, which was found in a folder and holds no Kubernetes object. */
  text: string;
}

/** A workload of the input, with what the rest of the input says of it. */
export interface InputWorkload extends FoundWorkload {
  source: InputFile;
  facts: Facts;
}

/** All that the input holds. */
export interface Input {
  files: InputFile[];
  workloads: InputWorkload[];
  /** How many documents and list items are not workloads. */
  skipped: number;
  skippedItems: SkippedItem[];
  /** What could not be read, in the files that are not templates. */
  problems: Problem[];
}

export async function readInput(selection: Selection): Promise<Input> {
  const files: InputFile[] = [];
  const found: Omit<InputWorkload, 'facts'>[] = [];
  const facts = new FileFacts();
  let skipped = 0;
  for (const listed of selection.files) {
    const { text, failure } = await textOf(listed);
    const { workloads, objects, ...contents } = new Contents(listed, text);
    if (failure) contents.problems.push(failure);
    const isManifest = listed.named || workloads.length + objects.length + contents.unchecked.length > 0;
    const source = { ...listed, ...contents, text: isManifest ? text : '' };
    files.push(source);
    for (const workload of workloads) found.push({ ...workload, source });
    for (const object of objects) facts.add(listed.file, object);
    skipped += contents.skipped;
  }
  return {
    files,
    workloads: facts.about(found),
    skipped,
    skippedItems: [...(selection.unchecked ?? []), ...files.flatMap(uncheckedIn)],
    problems: files.flatMap((source) => (source.isTemplate ? [] : problemsOf(source))),
  };
}

async function textOf({ file, read }: ListedFile): Promise<{ text: string; failure?: Problem }> {
  try {
    return { text: await read() };
  } catch (error) {
    return { text: '', failure: { file, message: causeAt(file, error) } };
  }
}

function uncheckedIn({ file, isTemplate, rendered, unchecked }: InputFile): SkippedItem[] {
  if (isTemplate) return [{ type: 'template', path: file }];
  return rendered ? unchecked.map((item) => ({ ...item, line: undefined })) : unchecked;
}

/** A line of a rendered stream is in no file. */
function problemsOf({ problems, rendered }: InputFile): Problem[] {
  return problems.map(({ file, line, message }) =>
    rendered && line ? { file, message: `line ${line} of what it renders: ${message}` } : { file, line, message },
  );
}
