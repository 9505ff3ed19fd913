import { Option } from 'commander';
import { analyse, wouldBeRefused, type Context } from '../core/index.js';
import { scan, type FoundWorkload } from '../manifests/read/scan.js';
import { selectInputs, setTemplatesAside, sourceOf, type SelectionOptions } from '../manifests/read/selection.js';
import type { Problem, Result, WorkloadResult } from '../report/result.js';
import { openBaseline, type BaselineOptions } from './baseline-file.js';
import { excludeOption, failOnOption, manifestCommand, offlineContext, reportFormatOption } from './options.js';
import type { OfflineOptions, ReportOptions } from './options.js';
import { printReport, subjectOf } from './output.js';

type Flags = OfflineOptions & ReportOptions & SelectionOptions & BaselineOptions;

export const check = manifestCommand('check')
  .description('find lifecycle faults in manifests')
  .addOption(reportFormatOption())
  .addOption(failOnOption())
  .addOption(excludeOption())
  .option('--render', 'render the charts and kustomizations in a folder, with your helm and kubectl')
  .option('--baseline <file>', 'report only the findings that this file does not have')
  .addOption(
    new Option('--write-baseline <file>', 'accept every finding, and list them in this file').conflicts('baseline'),
  )
  .action(async (paths: string[], flags: Flags) => {
    const context = offlineContext(flags);
    const withBaseline = openBaseline(flags);
    await printReport(await withBaseline(await checkPaths(paths, flags, context)), flags);
  });

async function checkPaths(paths: readonly string[], options: SelectionOptions, context: Context): Promise<Result> {
  const { files, rendered, unrendered } = await selectInputs(paths, options);
  const streams = new Set(rendered.map(({ file }) => file));
  const scanned = await scan([...files, ...rendered], (found) => {
    const result = checkWorkload(found, context);
    return streams.has(found.file) ? atSource(result, found) : result;
  });
  const { problems, templates } = setTemplatesAside(scanned.problems);
  return {
    command: 'check',
    subject: subjectOf(paths),
    time: new Date(),
    ...scanned,
    skippedItems: [...unrendered, ...templates],
    problems: problems.map((problem) => (streams.has(problem.file) ? inStream(problem) : problem)),
  };
}

function checkWorkload({ workload, facts, lineOf, ...origin }: FoundWorkload, context: Context): WorkloadResult {
  const analysis = analyse(workload, { ...context, ...facts });
  const findings = analysis.findings.map((finding) => ({ line: lineOf(finding.path), ...finding }));
  return {
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace,
    ...origin,
    findings,
    ignored: analysis.rawFindings.length - findings.length,
    refused: wouldBeRefused(analysis),
    timeline: findings.length > 0 ? analysis.timeline : undefined,
  };
}

/** A line of a rendered stream is in no file, so a rendered workload is reported at its source, with no line. */
function atSource(result: WorkloadResult, { file, template }: FoundWorkload): WorkloadResult {
  const source = sourceOf(file, template);
  const findings = result.findings.map((finding) => ({ ...finding, line: undefined }));
  return { ...result, file: source, template: source === file ? template : undefined, rendered: true, findings };
}

function inStream({ file, line, message }: Problem): Problem {
  return { file, message: line === undefined ? message : `line ${line} of what it renders: ${message}` };
}
