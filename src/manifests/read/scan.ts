import { isDeepStrictEqual } from 'node:util';
import type { FieldPath } from '../../base/path.js';
import type { Facts, Workload } from '../../core/index.js';
import { demandOf, FactFiles, type Demand } from '../../sources/files/index.js';
import type { Document } from './document.js';
import { readInputFiles, rereader, type Input, type InputFile } from './files.js';
import { isKubernetesObject, readManifests, type Manifest, type Unreadable } from './objects.js';

/** A workload, with the place in a file where it was found. */
export interface FoundWorkload {
  workload: Workload;
  /** What the rest of the input says of it. */
  facts: Facts;
  apiVersion: string;
  file: string;
  /** The chart's template that the document was rendered from, where Helm has said so. */
  template: string | undefined;
  document: Document;
  /** Where the workload is in its document, which may be a list. */
  path: FieldPath;
}

/** What was kept of each workload in the files, how many other objects they hold, and what could not be read. */
export interface ScannedFiles<Kept> {
  workloads: Kept[];
  skipped: number;
  problems: Unreadable[];
}

/** A workload that needs facts: what it asks for, its document's position in the file, and its own in the result. */
interface Waiting {
  demand: Demand;
  document: number;
  position: number;
}

/**
 * Reads every workload under `paths`, and keeps only what `keep` makes of each. A workload's facts may come later in
 * the input, so `keep` first gets it without them, and once more if there are any. It must have no side effect.
 */
export async function scan<Kept>(
  paths: readonly Input[],
  keep: (found: FoundWorkload) => Kept,
): Promise<ScannedFiles<Kept>> {
  const result: ScannedFiles<Kept> = { workloads: [], skipped: 0, problems: [] };
  const factFiles = new FactFiles();
  const waitingIn = new Map<() => InputFile, Waiting[]>();
  for await (const source of readInputFiles(paths)) {
    factFiles.add(source);
    const waiting = scanFile(source, keep, result);
    if (waiting.length > 0) waitingIn.set(rereader(source), waiting);
  }
  if (factFiles.isEmpty) return result;
  const facts = factFiles.gather([...waitingIn.values()].flat().map(({ demand }) => demand));
  for (const [read, waiting] of waitingIn) {
    for (const [position, found] of withFacts(read, waiting, facts)) result.workloads[position] = detach(keep(found));
  }
  return result;
}

function scanFile<Kept>(
  source: InputFile,
  keep: (found: FoundWorkload) => Kept,
  result: ScannedFiles<Kept>,
): Waiting[] {
  const waiting: Waiting[] = [];
  let document = 0;
  for (const manifest of readManifests(source)) {
    for (const problem of manifest.problems) result.problems.push(detach(problem));
    const found = workloadsOf(manifest, source.file);
    for (const each of found) {
      const demand = demandOf(each.workload, source.file);
      if (demand) waiting.push({ demand, document, position: result.workloads.length });
      result.workloads.push(detach(keep(each)));
    }
    result.skipped += manifest.objects.length - found.length;
    document++;
  }
  return detach(waiting);
}

/** Reads again the workloads of one file that have facts. One that has changed meanwhile keeps its first result. */
function* withFacts(
  read: () => InputFile,
  waiting: readonly Waiting[],
  gathered: ReadonlyMap<Demand, Facts>,
): Generator<[position: number, found: FoundWorkload]> {
  const documents = new Set(waiting.filter(({ demand }) => gathered.has(demand)).map(({ document }) => document));
  if (documents.size === 0) return;
  const expected = waiting.filter(({ document }) => documents.has(document)).reverse();
  const source = read();
  for (const manifest of readManifests(source, (_text, index) => documents.has(index))) {
    for (const found of workloadsOf(manifest, source.file)) {
      const demand = demandOf(found.workload, source.file);
      const first = demand && expected.pop();
      const facts = first && isDeepStrictEqual(first.demand, demand) && gathered.get(first.demand);
      if (facts) yield [first.position, { ...found, facts }];
    }
  }
}

function workloadsOf({ text, document, objects }: Manifest, file: string): FoundWorkload[] {
  const template = /^---\r?\n# Source: (.+)/.exec(text)?.[1];
  return objects.flatMap(({ path, value, workload }) => {
    if (!workload || !document || !isKubernetesObject(value)) return [];
    return [{ workload, facts: {}, apiVersion: value.apiVersion, file, template, document, path }];
  });
}

/** A string that is sliced from a file's text keeps all of that text in memory, so what is kept is copied. */
function detach<Value>(value: Value): Value {
  return structuredClone(value);
}
