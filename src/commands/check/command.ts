import { join } from 'node:path';
import { Option, type Command } from 'commander';
import { openBaseline, type BaselineOptions } from '../../cli/baseline-file.js';
import { addImageOptions, withImages, type AddImages, type ImageFlags } from '../../cli/images.js';
import { excludeOption, failOnOption, fixRuleOption, manifestCommand, offlineContext } from '../../cli/options.js';
import { reportFormatOption, type OfflineOptions, type ReportOptions } from '../../cli/options.js';
import { printProblems, printReport, subjectOf } from '../../cli/output.js';
import {
  analyse,
  editsUnder,
  excuseForErrors,
  isExemptNamespace,
  wouldBeRefused,
  type Context,
  type Remedy,
} from '../../core/index.js';
import { isRegularFile } from '../../manifests/read/files.js';
import { selectInputs } from '../../manifests/read/selection.js';
import { lineChanges, type LineChange } from '../../manifests/write/diff.js';
import { editDocument } from '../../manifests/write/editor.js';
import type { Result, WorkloadResult } from '../../report/result.js';
import { readInput, type InputWorkload } from '../../sources/files/index.js';
import type { FixOptions } from './fix.js';

/** Each of SARIF's suggested fixes edits the whole document, which would take hours for a List of thousands. */
const MAX_LENGTH_FOR_SUGGESTIONS = 256 * 1024;

type Flags = OfflineOptions & ReportOptions & BaselineOptions & FixOptions & ImageFlags & { fix?: boolean };

export const check = addImageOptions(manifestCommand('check'))
  .description('find lifecycle faults in manifests')
  .addOption(reportFormatOption())
  .addOption(failOnOption())
  .addOption(excludeOption())
  .option('--render', 'render the charts and kustomizations in a folder, with your helm and kubectl')
  .addOption(
    new Option('--values <file>', "as --render, with this file over a chart's default values; may be repeated")
      .implies({ render: true })
      .argParser((file, earlier: string[] | undefined) => [...(earlier ?? []), file]),
  )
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
    const withBaseline = openBaseline(flags, paths);
    await withImages(flags, async (addImages) => {
      const unfixed = flags.fix ? await (await import('./fix.js')).fixPaths(paths, flags, context, addImages) : [];
      if (!flags.dryRun)
        await printReport(await withBaseline(await checkPaths(paths, flags, context, addImages)), flags);
      await printProblems(unfixed);
    });
  });

async function checkPaths(
  paths: readonly string[],
  flags: Flags,
  context: Context,
  addImages: AddImages,
): Promise<Result> {
  const { workloads, skipped, skippedItems, problems } = await readInput(await selectInputs(paths, flags));
  return {
    command: 'check',
    subject: subjectOf(paths),
    time: new Date(),
    askedRegistries: flags.images,
    workloads: (await addImages(workloads)).map((found) => checkWorkload(found, context, flags.format)),
    skipped,
    skippedItems,
    problems,
  };
}

function checkWorkload(found: InputWorkload, context: Context, format: Flags['format']): WorkloadResult {
  const { workload, apiVersion, facts, source, document, path } = found;
  const analysis = analyse(workload, { ...context, ...facts });
  const findings = analysis.findings.map((finding) => ({
    ...finding,
    // A line of a rendered stream is in no file.
    line: source.rendered ? undefined : document.lineOf([...path, ...finding.path]),
    changes: format === 'sarif' ? changesFor(finding.remedy, found) : undefined,
  }));
  return {
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace,
    apiVersion,
    ...originOf(found),
    findings,
    ignored: analysis.rawFindings.length - findings.length,
    // Only the page shows this, and it takes a second run of the rules where ConfigMaps or images were read.
    refused: format === 'html' && wouldBeRefused(analysis),
    admittedBecause: excuseForErrors(workload, findings, analysis.context.policy),
    exempt: isExemptNamespace(workload.namespace, analysis.context.policy),
    unknownPrograms: analysis.pod.containers.filter(({ programIsUnread }) => programIsUnread).length,
    timeline: findings.length > 0 ? analysis.timeline : undefined,
  };
}

function changesFor(remedy: Remedy, { source, document, path, processed }: InputWorkload): LineChange[] {
  const isEditable = source.realPath && !processed && document.text.length <= MAX_LENGTH_FOR_SUGGESTIONS;
  if (remedy.kind === 'manual' || !isEditable) return [];
  const edited = editDocument(document, editsUnder(path, remedy.edits));
  return lineChanges(document.text, edited ?? document.text, document.firstLine);
}

/** A rendered workload is reported at its Helm template if that is on disk, and otherwise at the stream's own file. */
function originOf({ source, document }: InputWorkload): Pick<WorkloadResult, 'file' | 'template' | 'rendered'> {
  const { file, rendered } = source;
  const template = /^---\r?\n# Source: (.+)/.exec(document.text)?.[1];
  // Helm starts a template's path with the chart's name, which need not be its folder's.
  const onDisk = rendered && template && join(file, '..', ...template.split('/').slice(1));
  return onDisk && isRegularFile(onDisk) ? { file: onDisk, rendered } : { file, template, rendered };
}
