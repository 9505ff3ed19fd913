import { analyse } from '../core/index.js';
import { rewrite } from '../manifests/write/rewrite.js';
import { toJsonList, toYamlStream } from '../manifests/write/stream.js';
import { describePlan } from '../report/plan.js';
import { describeNoWorkload, describeProblem, titleOf } from '../report/words.js';
import { formatOption, manifestCommand, offlineContext, type OfflineOptions } from '../cli/options.js';
import { printProblems, subjectOf } from '../cli/output.js';
import { print, printRemarks } from '../cli/print.js';

export const inject = manifestCommand('inject')
  .description('print the manifests with the sidecar in them, and their hooks limited')
  .addOption(formatOption(['yaml', 'json']))
  .action(async (paths: string[], options: OfflineOptions & { format: 'yaml' | 'json' }) => {
    const context = offlineContext(options);
    const remarks: string[] = [];
    const files = await rewrite(paths, (workload, facts) => {
      const { edits, plan, plannedTimeline } = analyse(workload, { ...context, ...facts });
      remarks.push(...describePlan(plan, plannedTimeline).map((sentence) => `${titleOf(workload)}: ${sentence}`));
      return edits;
    });
    const problems = files.flatMap((file) => file.problems);
    // The output goes to `kubectl apply` or to Helm, where a missing document is a deleted object.
    if (problems.length > 0) return printProblems(problems);
    if (files.every(({ workloads }) => workloads === 0)) {
      remarks.push(describeNoWorkload({ subject: subjectOf(paths), skipped: 0, problems }));
    }
    // A values.yaml or a package.json from a folder would only make kubectl refuse the stream.
    const text = toYamlStream(files.filter(({ isManifest }) => isManifest).map(({ documents }) => documents));
    await print(options.format === 'json' ? toJsonList(text) : text);
    return printRemarks([...remarks, ...files.flatMap(({ reformatted }) => reformatted.map(describeProblem))]);
  });
