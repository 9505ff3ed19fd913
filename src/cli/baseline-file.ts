import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { formatPath, valueAt } from '../base/path.js';
import { readOneValue } from '../manifests/read/document.js';
import { replaceFile } from '../manifests/write/replace.js';
import { readText } from '../manifests/read/text.js';
import { applyBaseline, BASELINE_VERSION, baselineOf, baselineSchema, renderBaseline } from '../report/baseline.js';
import type { BaselineEntry } from '../report/baseline.js';
import type { Result } from '../report/result.js';
import { count } from '../report/words.js';
import { namingFile } from './options.js';
import { printRemarks } from './print.js';

/** The flags that name a baseline. */
export interface BaselineOptions {
  baseline?: string;
  writeBaseline?: string;
}

/** Reads or vets the baseline file at once, so that a bad one costs no scan. Gives the step that applies it. */
export function openBaseline({ baseline, writeBaseline }: BaselineOptions): (result: Result) => Promise<Result> {
  if (writeBaseline !== undefined) {
    namingFile('baseline', writeBaseline, () => {
      refuseToReplaceOtherFile(writeBaseline);
    });
    return (result) => write(writeBaseline, result);
  }
  if (baseline === undefined) return (result) => Promise.resolve(result);
  const entries = namingFile('baseline', baseline, () => read(baseline));
  return (result) => Promise.resolve(applyBaseline(result, entries, dirname(baseline)));
}

function read(file: string): BaselineEntry[] {
  const value = readOneValue(readText(file));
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
function refuseToReplaceOtherFile(file: string): void {
  const text = existsSync(file) ? readText(file) : '';
  if (text.trim() !== '' && !/"accepted"\s*:\s*\[/.test(text)) {
    throw new Error('exists and is not a baseline, so it is left as it is');
  }
}

async function write(file: string, result: Result): Promise<Result> {
  if (result.problems.length > 0) {
    await printRemarks(['No baseline was written, since some input could not be read. Fix it, or --exclude it.']);
    return result;
  }
  const entries = baselineOf(result, dirname(file));
  namingFile('baseline', file, () => {
    replaceFile(file, renderBaseline(entries));
  });
  await printRemarks([`Wrote ${count(entries.length, 'finding')} to the baseline.`]);
  return applyBaseline(result, entries, dirname(file));
}
