import { groupBy } from '../base/group-by.js';
import { analyse, refuseRetiredWrapper, withoutWatcher, type Edit } from '../core/index.js';
import { listFiles } from '../manifests/read/files.js';
import { rewrite } from '../manifests/write/rewrite.js';
import { toJsonList, toYamlStream } from '../manifests/write/stream.js';
import { describePlan } from '../report/plan.js';
import { describeNoWorkload, describeProblem, titleOf } from '../report/words.js';
import { readInput, type InputWorkload } from '../sources/files/index.js';
import { formatOption, manifestCommand, offlineContext, type OfflineOptions } from '../cli/options.js';
import { printProblems, subjectOf } from '../cli/output.js';
import { print, printRemarks } from '../cli/print.js';

export const inject = manifestCommand('inject')
  .description('print the manifests with the sidecar in them, and a timeout on their hooks')
  .addOption(formatOption(['yaml', 'json']))
  .action(async (paths: string[], options: OfflineOptions & { format: 'yaml' | 'json' }) => {
    const context = offlineContext(options);
    refuseRetiredWrapper(context.policy);
    // Only the webhook can tell a pod where the watcher is.
    const policy = withoutWatcher(context.policy);
    const { files, workloads } = await readInput({ files: listFiles(paths) });
    const problems = files.flatMap((file) => [...file.problems, ...file.incomplete]);
    // The output goes to `kubectl apply` or to Helm, where a missing document is a deleted object.
    if (problems.length > 0) return printProblems(problems);

    const remarks =
      workloads.length > 0 ? [] : [describeNoWorkload({ subject: subjectOf(paths), skipped: 0, problems })];
    const editsOf = ({ workload, facts }: InputWorkload): readonly Edit[] => {
      const { edits, plan, plannedTimeline } = analyse(workload, { ...context, ...facts, policy });
      remarks.push(...describePlan(plan, plannedTimeline).map((sentence) => `${titleOf(workload)}: ${sentence}`));
      return edits;
    };
    for (const { workload } of workloads.filter(({ processed }) => processed)) {
      remarks.push(`${titleOf(workload)}: It is left as it is. Run its Template through oc process first.`);
    }
    const bySource = groupBy(workloads, ({ source }) => source);
    const texts = files.map((source) => {
      const { text, reformatted } = rewrite(source.text, bySource.get(source) ?? [], editsOf);
      const message = 'this document could not be edited in place, and was written without its comments';
      for (const each of reformatted) remarks.push(describeProblem({ ...source, line: each.lineOf([]), message }));
      return text;
    });
    const stream = toYamlStream(texts);
    await print(options.format === 'json' ? toJsonList(stream) : stream);
    return printRemarks(remarks);
  });
