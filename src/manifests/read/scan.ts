import type { FieldPath } from '../../base/path.js';
import type { Workload } from '../../core/index.js';
import { readInputFiles, type Input } from './files.js';
import { isKubernetesObject, readManifests, type Manifest, type Unreadable } from './objects.js';

/** A workload, with the place in a file where it was found. */
export interface FoundWorkload {
  workload: Workload;
  apiVersion: string;
  file: string;
  /** The chart's template that the document was rendered from, where Helm has said so. */
  template: string | undefined;
  lineOf: (path: FieldPath) => number;
}

/** What was kept of each workload in the files, how many other objects they hold, and what could not be read. */
export interface ScannedFiles<Kept> {
  workloads: Kept[];
  skipped: number;
  problems: Unreadable[];
}

/** Reads every workload under `paths`, and keeps only what `keep` makes of each. */
export async function scan<Kept>(
  paths: readonly Input[],
  keep: (found: FoundWorkload) => Kept,
): Promise<ScannedFiles<Kept>> {
  const result: ScannedFiles<Kept> = { workloads: [], skipped: 0, problems: [] };
  for await (const source of readInputFiles(paths)) {
    for (const manifest of readManifests(source)) {
      for (const problem of manifest.problems) result.problems.push(detach(problem));
      const found = workloadsOf(manifest, source.file);
      for (const each of found) result.workloads.push(detach(keep(each)));
      result.skipped += manifest.objects.length - found.length;
    }
  }
  return result;
}

function workloadsOf({ text, document, objects }: Manifest, file: string): FoundWorkload[] {
  const template = /^---\r?\n# Source: (.+)/.exec(text)?.[1];
  return objects.flatMap(({ path, value, workload }) => {
    if (!workload || !document || !isKubernetesObject(value)) return [];
    const lineOf = (field: FieldPath): number => document.lineOf([...path, ...field]);
    return [{ workload, apiVersion: value.apiVersion, file, template, lineOf }];
  });
}

/** A string that is sliced from a file's text keeps all of that text in memory, so what is kept is copied. */
function detach<Value>(value: Value): Value {
  return structuredClone(value);
}
