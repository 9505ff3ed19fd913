// The first half of `check --fix`: edits the files, which are then checked as they have become.
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from 'diff';
import { causeOf, GracekeeperError } from '../../base/errors.js';
import { STANDARD_INPUT } from '../../base/standard-input.js';
import { printable } from '../../base/text.js';
import { fix, type Context } from '../../core/index.js';
import { factsIn, type FactsOf } from '../../sources/files/index.js';
import { InputError } from '../../manifests/read/errors.js';
import { readInputFiles, type InputFile } from '../../manifests/read/files.js';
import { selectInputs, type SelectionOptions } from '../../manifests/read/selection.js';
import { replaceFile, replacementFor } from '../../manifests/write/replace.js';
import { rewriteFile } from '../../manifests/write/rewrite.js';
import type { Problem } from '../../report/result.js';
import { count, titleOf } from '../../report/words.js';
import { print, printRemarks } from '../../cli/print.js';

export interface FixOptions extends SelectionOptions {
  fixRule?: readonly string[];
  dryRun?: boolean;
}

interface Job extends FixOptions {
  context: Context;
  factsOf: FactsOf;
}

/** Returns the files that had a remedy, but were left as they are. */
export async function fixPaths(paths: readonly string[], options: FixOptions, context: Context): Promise<Problem[]> {
  const { files } = await selectInputs(paths, { ...options, render: false });
  const pipe = files.find(({ file, onDisk }) => onDisk === false || (paths.includes('-') && file === STANDARD_INPUT));
  if (pipe) throw new GracekeeperError('unreadable-input', `--fix edits files, and ${pipe.file} is not one`);
  const sources: InputFile[] = [];
  for await (const source of readInputFiles(files)) sources.push(source);

  const job = { ...options, context, factsOf: factsIn(sources) };
  const problems: Problem[] = [];
  let changed = 0;
  for (const source of sources) {
    try {
      if ('text' in source && (await fixFile(source, job))) changed++;
    } catch (error) {
      problems.push({ file: source.file, message: `was not fixed: ${causeOf(error)}` });
    }
  }
  await printRemarks([`${options.dryRun ? 'Would change' : 'Changed'} ${count(changed, 'file')}.`]);
  return problems;
}

/** Returns whether the file has a change. */
async function fixFile(source: InputFile & { text: string }, job: Job): Promise<boolean> {
  const { file, text: before } = source;
  const done: string[] = [];
  const notDone: string[] = [];
  const { documents, problems, reformatted } = rewriteFile(source, (workload, object) => {
    const { fixed, edits, declined } = fix(object, { ...job.context, ...job.factsOf(workload, file) }, job.fixRule);
    const place = `${printable(file)}: ${titleOf(workload)}`;
    done.push(...fixed.map(({ rule }) => `${place}: ${job.dryRun ? 'would fix' : 'fixed'} ${rule}.`));
    notDone.push(
      ...declined.map(({ rule }) => `${place}: left ${rule}, since its edit would lead to another finding.`),
    );
    return edits;
  });
  if (problems.some(({ inTemplate }) => inTemplate)) return false;
  await printRemarks(notDone);
  if (done.length === 0) return false;
  if (problems.length > 0) throw new InputError('part of it could not be read');
  if (reformatted.length > 0) throw new InputError('it cannot be edited without losing its comments or layout');

  const after = documents.join('');
  const bytes = replacementFor(file, before, after);
  if (job.dryRun) await print(diffOf(file, before, after));
  else replaceFile(file, bytes);
  await printRemarks(done);
  return true;
}

/** A unified diff. It is exact in a pipe, so that `patch -p0` applies it. */
function diffOf(file: string, before: string, after: string): string {
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  const diff = createTwoFilesPatch(file, file, before, after, undefined, undefined, options);
  return process.stdout.isTTY ? diff.split(/\r?\n/).map(printable).join('\n') : diff;
}
