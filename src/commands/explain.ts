import { explain as explainWorkload } from '../core/index.js';
import { scan } from '../manifests/read/scan.js';
import { selectInputs, setTemplatesAside } from '../manifests/read/selection.js';
import { renderExplanations, renderExplanationsJson } from '../report/explanation.js';
import { describeNoWorkload, describeSkippedItem } from '../report/words.js';
import { formatOption, manifestCommand, offlineContext, type OfflineOptions } from '../cli/options.js';
import { printProblems, subjectOf } from '../cli/output.js';
import { print, printRemarks, terminal } from '../cli/print.js';

export const explain = manifestCommand('explain')
  .description('draw how each workload starts and stops, and what injection changes')
  .addOption(formatOption(['text', 'json']))
  .action(async (paths: string[], options: OfflineOptions & { format: 'text' | 'json' }) => {
    const context = offlineContext(options);
    const { files, unrendered } = await selectInputs(paths, {});
    const { workloads, skipped, ...scanned } = await scan(files, ({ workload, facts, file, document, path }) => {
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
    const { problems, templates } = setTemplatesAside(scanned.problems);
    await print(
      options.format === 'json'
        ? renderExplanationsJson(workloads, skipped, problems)
        : renderExplanations(workloads, terminal()),
    );
    if (workloads.length === 0)
      await printRemarks([describeNoWorkload({ subject: subjectOf(paths), skipped, problems })]);
    await printRemarks([...unrendered, ...templates].map((item) => `Skipped ${describeSkippedItem(item)}`));
    await printProblems(problems);
  });
