// The first half of `check --fix`: edits the files, which are then checked as they have become.
import { existsSync, realpathSync } from 'node:fs';
import { join, sep } from 'node:path';
import { causeOf } from '../../base/errors.js';
import { groupBy } from '../../base/group-by.js';
import { printable } from '../../base/text.js';
import type { AddImages } from '../../cli/images.js';
import { print, printRemarks } from '../../cli/print.js';
import { fix, type Context } from '../../core/index.js';
import { InputError } from '../../manifests/read/errors.js';
import { selectInputs, type SelectionOptions } from '../../manifests/read/selection.js';
import { unifiedDiff } from '../../manifests/write/diff.js';
import { replaceFile, replacementFor } from '../../manifests/write/replace.js';
import { rewrite } from '../../manifests/write/rewrite.js';
import type { Problem } from '../../report/result.js';
import { count, titleOf } from '../../report/words.js';
import { readInput, type InputFile, type InputWorkload } from '../../sources/files/index.js';

export interface FixOptions extends SelectionOptions {
  fixRule?: readonly string[];
  dryRun?: boolean;
}

/** The comments at the top of a file, and the words by which generators mark their output there. */
const HEADER = /^(?:\s*(?:#.*|---))*/;
const GENERATED =
  /@generated|do not (edit|modify)|\b(auto(matically)?[- ]?|machine[- ]|code |is |was )generated|# *generated\b/i;

/** Returns what could not be read or fixed. A dry run is not followed by a check, so it gets the input's problems too. */
export async function fixPaths(
  paths: readonly string[],
  options: FixOptions,
  context: Context,
  addImages: AddImages,
): Promise<Problem[]> {
  const selection = await selectInputs(paths, { exclude: options.exclude });
  const pipe = selection.files.find(
    ({ file, named, realPath }) => named && !realPath && (!paths.includes(file) || existsSync(file)),
  );
  if (pipe) throw new InputError(`--fix edits files, and ${pipe.file} is not one`);
  const input = await readInput(selection);
  const roots = paths.filter((path) => existsSync(path)).map((path) => join(realpathSync.native(path), sep));

  const problems = options.dryRun ? input.problems : [];
  let changed = 0;
  for (const [source, workloads] of groupBy(await addImages(input.workloads), (found) => found.source)) {
    if (source.isTemplate) continue;
    const { file, text: before } = source;
    const { text, reformatted, done } = await applyRemedies(source, workloads, options, context);
    const reason = done.length > 0 && reasonToLeave(source, roots);
    if (reason) await printRemarks([printable(`${file}: was left as it is, since ${reason}.`)]);
    if (reason || done.length === 0) continue;
    try {
      if (source.problems.length > 0) throw new InputError('part of it could not be read');
      if (reformatted.length > 0) throw new InputError('it cannot be edited without losing its comments or layout');
      const bytes = replacementFor(file, before, text);
      if (!options.dryRun) replaceFile(file, bytes);
    } catch (error) {
      problems.push({ file, message: `was not fixed: ${causeOf(error)}` });
      continue;
    }
    if (options.dryRun) await printDiff(unifiedDiff(file, before, text));
    await printRemarks(done);
    changed++;
  }
  await printRemarks([`${options.dryRun ? 'Would change' : 'Changed'} ${count(changed, 'file')}.`]);
  return problems;
}

/** Gives the file's new text, and a line for each finding that it fixes. */
async function applyRemedies(
  { file, text }: InputFile,
  workloads: readonly InputWorkload[],
  { fixRule, dryRun }: FixOptions,
  context: Context,
): Promise<ReturnType<typeof rewrite> & { done: string[] }> {
  const done: string[] = [];
  const notDone: string[] = [];
  const rewritten = rewrite(text, workloads, ({ workload, facts }) => {
    const { fixed, edits, declined } = fix(workload.object, { ...context, ...facts }, fixRule);
    const place = `${printable(file)}: ${titleOf(workload)}`;
    for (const { rule } of fixed) done.push(`${place}: ${dryRun ? 'would fix' : 'fixed'} ${rule}.`);
    for (const { rule } of declined)
      notDone.push(`${place}: left ${rule}, since its edit would lead to another finding.`);
    return edits;
  });
  await printRemarks(notDone);
  return { ...rewritten, done };
}

/** Some files are not ours to edit. Their findings are still reported, and decide the exit code. */
function reasonToLeave({ text, realPath = '' }: InputFile, roots: readonly string[]): string | undefined {
  if (GENERATED.test(HEADER.exec(text)?.[0] ?? '')) return 'it is marked as generated; fix its source';
  const isInside = roots.some((root) => join(realPath, sep).startsWith(root));
  return isInside ? undefined : `a link leads from the paths that you named to ${realPath}`;
}

/** The diff is exact in a pipe, so that it can be applied. */
function printDiff(diff: string): Promise<void> {
  return print(process.stdout.isTTY ? diff.split(/\r?\n/).map(printable).join('\n') : diff);
}
