import { explain as explainWorkload } from '../core/index.js';
import { selectInputs } from '../manifests/read/selection.js';
import { renderExplanations, renderExplanationsJson } from '../report/explanation.js';
import { describeNoWorkload, describeSkippedItem } from '../report/words.js';
import { readInput } from '../sources/files/index.js';
import { addImageOptions, withImages, type AddImages, type ImageFlags } from '../cli/images.js';
import { formatOption, manifestCommand, offlineContext, type OfflineOptions } from '../cli/options.js';
import { printProblems, subjectOf } from '../cli/output.js';
import { print, printRemarks, terminal } from '../cli/print.js';

type Flags = OfflineOptions & ImageFlags & { format: 'text' | 'json' };

export const explain = addImageOptions(manifestCommand('explain'))
  .description('draw how each workload starts and stops, and what injection changes')
  .addOption(formatOption(['text', 'json']))
  .action((paths: string[], options: Flags) =>
    withImages(options, (addImages) => explainPaths(paths, options, addImages)),
  );

async function explainPaths(paths: readonly string[], options: Flags, addImages: AddImages): Promise<void> {
  const context = offlineContext(options);
  const { skipped, skippedItems, problems, ...input } = await readInput(await selectInputs(paths, {}));
  const workloads = (await addImages(input.workloads)).map(({ workload, facts, file, document, path }) => {
    const { kind, name, namespace } = workload;
    return {
      kind,
      name,
      namespace,
      file,
      line: document.lineOf(path),
      ...explainWorkload(workload, { ...context, ...facts }),
    };
  });
  await print(
    options.format === 'json'
      ? renderExplanationsJson(workloads, skipped, problems)
      : renderExplanations(workloads, terminal()),
  );
  if (workloads.length === 0)
    await printRemarks([describeNoWorkload({ subject: subjectOf(paths), skipped, skippedItems, problems })]);
  await printRemarks(skippedItems.map((item) => `Not checked: ${describeSkippedItem(item)}`));
  await printProblems(problems);
}
