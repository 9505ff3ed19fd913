import { analyse, wouldBeRefused, type Context } from '../core/index.js';
import { scan, type FoundWorkload } from '../manifests/read/scan.js';
import type { WorkloadResult } from '../report/result.js';
import { failOnOption, manifestCommand, offlineContext, reportFormatOption } from './options.js';
import type { OfflineOptions, ReportOptions } from './options.js';
import { printReport, subjectOf } from './output.js';

export const check = manifestCommand('check')
  .description('find lifecycle faults in manifests')
  .addOption(reportFormatOption())
  .addOption(failOnOption())
  .action(async (paths: string[], options: OfflineOptions & ReportOptions) => {
    const context = offlineContext(options);
    const scanned = await scan(paths, (found) => checkWorkload(found, context));
    await printReport({ command: 'check', subject: subjectOf(paths), time: new Date(), ...scanned }, options);
  });

function checkWorkload({ workload, lineOf, ...origin }: FoundWorkload, context: Context): WorkloadResult {
  const analysis = analyse(workload, context);
  const findings = analysis.findings.map((finding) => ({ line: lineOf(finding.path), ...finding }));
  return {
    kind: workload.kind,
    name: workload.name,
    namespace: workload.namespace,
    ...origin,
    findings,
    refused: wouldBeRefused(analysis),
    timeline: findings.length > 0 ? analysis.timeline : undefined,
  };
}
