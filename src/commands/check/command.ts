import { Option, type Command } from 'commander';
import { analyse, editsUnder, wouldBeRefused, type Context } from '../../core/index.js';
import { scan, type FoundWorkload } from '../../manifests/read/scan.js';
import { selectInputs, setTemplatesAside, sourceOf } from '../../manifests/read/selection.js';
import { lineChanges } from '../../manifests/write/line-changes.js';
import { isFile, type Problem, type Result, type WorkloadResult } from '../../report/result.js';
import { openBaseline, type BaselineOptions } from '../../cli/baseline-file.js';
import type { FixOptions } from './fix.js';
import {
  excludeOption,
  failOnOption,
  fixRuleOption,
  manifestCommand,
  offlineContext,
  reportFormatOption,
} from '../../cli/options.js';
import type { OfflineOptions, ReportOptions } from '../../cli/options.js';
import { printProblems, printReport, subjectOf } from '../../cli/output.js';

type Flags = OfflineOptions & ReportOptions & BaselineOptions & FixOptions & { fix?: boolean };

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
  .addOption(
    new Option('--fix', 'apply the remedies that only give a pod more time').conflicts(['baseline', 'writeBaseline']),
  )
  .addOption(fixRuleOption())
  .addOption(new Option('--dry-run', 'with --fix, print a diff and change no file').conflicts(['format', 'failOn']))
  .action(async (paths: string[], flags: Flags, command: Command) => {
    if (flags.dryRun && !flags.fix) command.error('error: --dry-run needs --fix or --fix-rule');
    const context = offlineContext(flags);
    const withBaseline = openBaseline(flags);
    const unfixed = flags.fix ? await (await import('./fix.js')).fixPaths(paths, flags, context) : [];
    const result = await checkPaths(paths, flags, context);
    if (flags.dryRun) return printProblems([...result.problems, ...unfixed]);
    await printReport(await withBaseline(result), flags);
    return printProblems(unfixed);
  });

async function checkPaths(paths: readonly string[], options: Flags, context: Context): Promise<Result> {
  const { files, rendered, unrendered } = await selectInputs(paths, options);
  const streams = new Set(rendered.map(({ file }) => file));
  const scanned = await scan([...files, ...rendered], (found) => {
    const result = checkWorkload(found, context, options.format === 'sarif' && isFile(found.file));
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

function checkWorkload(found: FoundWorkload, context: Context, withChanges: boolean): WorkloadResult {
  const { workload, facts, document, path, ...origin } = found;
  const analysis = analyse(workload, { ...context, ...facts });
  const findings = analysis.findings.map((finding) => ({
    line: document.lineOf([...path, ...finding.path]),
    ...finding,
    ...(withChanges &&
      finding.remedy.kind !== 'manual' && { changes: lineChanges(document, editsUnder(path, finding.remedy.edits)) }),
  }));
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
  const findings = result.findings.map((finding) => ({ ...finding, line: undefined, changes: undefined }));
  return { ...result, file: source, template: source === file ? template : undefined, rendered: true, findings };
}

function inStream({ file, line, message }: Problem): Problem {
  return { file, message: line === undefined ? message : `line ${line} of what it renders: ${message}` };
}
