import { existsSync } from 'node:fs';
import { dirname, join, resolve, sep } from 'node:path';
import { parseJson } from '../base/json.js';
import { formatPath, valueAt } from '../base/path.js';
import { readOneValue } from '../manifests/read/document.js';
import { replaceFile } from '../manifests/write/replace.js';
import { readText } from '../manifests/read/text.js';
import { applyBaseline, BASELINE_VERSION, baselineOf, baselineSchema, renderBaseline } from '../report/baseline.js';
import type { BaselineEntry } from '../report/baseline.js';
import { isFile, type Result } from '../report/result.js';
import { count } from '../report/words.js';
import { namingFile } from './options.js';
import { printRemarks } from './print.js';

/** The flags that name a baseline. */
export interface BaselineOptions {
  baseline?: string;
  writeBaseline?: string;
}

/** Reads or vets the baseline file at once, so that a bad one costs no scan. Gives the step that applies it. */
export function openBaseline(
  { baseline, writeBaseline }: BaselineOptions,
  paths: readonly string[],
): (result: Result) => Promise<Result> {
  if (writeBaseline !== undefined) {
    const old = namingFile('baseline', writeBaseline, () => readBeforeReplacing(writeBaseline));
    return (result) => write(writeBaseline, result, notCheckedNow(old, dirname(writeBaseline), paths, result));
  }
  if (baseline === undefined) return (result) => Promise.resolve(result);
  const entries = namingFile('baseline', baseline, () => parse(readText(baseline)));
  return (result) => Promise.resolve(applyBaseline(result, entries, dirname(baseline)));
}

function parse(text: string): BaselineEntry[] {
  const value = readOneValue(text);
  const version = valueAt(value, ['version']);
  if (typeof version === 'number' && version > BASELINE_VERSION) {
    throw new Error(`has version ${version}, which needs a newer Gracekeeper`);
  }
  if (valueAt(value, ['accepted']) === undefined) {
    throw new Error('is not a baseline; make one with --write-baseline');
  }
  const { data, error } = baselineSchema.safeParse(value);
  if (data) return data.accepted;
  const path = error.issues[0]?.path.filter((step) => typeof step !== 'symbol') ?? [];
  throw new Error(`${formatPath(path)}: ${error.issues[0]?.message ?? 'is not valid'}`);
}

/** A forgotten argument makes the first manifest the baseline's name. A baseline with a merge conflict may be replaced. */
function readBeforeReplacing(file: string): BaselineEntry[] {
  const text = existsSync(file) ? readText(file) : '';
  if (text.trim() !== '' && !/"accepted"\s*:\s*\[/.test(text)) {
    throw new Error('exists and is not a baseline, so it is left as it is');
  }
  return parseJson(text) === undefined ? [] : parse(text);
}

/** The entries of which this run can say nothing: their files still exist, outside `paths` or in an unrendered chart. */
function notCheckedNow(
  entries: BaselineEntry[],
  folder: string,
  paths: readonly string[],
  { workloads, skippedItems = [] }: Result,
): BaselineEntry[] {
  const charts = skippedItems.flatMap(({ type, kind, path }) => (type === 'chart' && !kind ? path : []));
  return entries.filter(({ file }) => {
    if (file === null) return !workloads.some((workload) => !isFile(workload.file));
    const isIn = (path: string): boolean => join(resolve(folder, file), sep).startsWith(join(resolve(path), sep));
    return existsSync(resolve(folder, file)) && (!paths.some(isIn) || charts.some(isIn));
  });
}

async function write(file: string, result: Result, kept: readonly BaselineEntry[]): Promise<Result> {
  if (result.problems.length > 0) {
    await printRemarks(['No baseline was written, since some input could not be read. Fix it, or --exclude it.']);
    return result;
  }
  const entries = baselineOf(result, dirname(file));
  namingFile('baseline', file, () => {
    replaceFile(file, renderBaseline([...kept, ...entries]));
  });
  const others = kept.length > 0 ? `, and kept ${count(kept.length, 'finding')} of files that were not checked` : '';
  await printRemarks([`Wrote ${count(entries.length, 'finding')} to the baseline${others}.`]);
  return applyBaseline(result, entries, dirname(file));
}
