import { rules } from '../core/index.js';
import { hasFindingAtOrAbove, type Problem, type Result } from '../report/result.js';
import { renderGithub } from '../report/github.js';
import { renderHtml } from '../report/html/page.js';
import { renderPolicyReports } from '../report/policy-report.js';
import { renderSarif } from '../report/sarif.js';
import { renderJson } from '../report/json.js';
import { renderText } from '../report/text.js';
import { describeNoWorkload, describeProblem, describeProblems, describeSkippedItems } from '../report/words.js';
import type { ReportFormat, ReportOptions } from './options.js';
import { EXIT, print, printRemarks, terminal } from './print.js';

const PATH_WORDS = new Map([
  ['-', 'standard input'],
  ['.', 'the current folder'],
]);

export async function printProblems(problems: readonly Problem[]): Promise<void> {
  if (problems.length > 0) process.exitCode = EXIT.unusable;
  await printRemarks(problems.map(describeProblem));
}

export function subjectOf(paths: readonly string[]): string {
  const names = paths.slice(0, 3).map((path) => PATH_WORDS.get(path) ?? path);
  return names.join(', ') + (paths.length > 3 ? ` and ${paths.length - 3} more` : '');
}

function render(result: Result, format: ReportFormat): string {
  switch (format) {
    case 'text':
      return renderText(result, terminal());
    case 'json':
      return renderJson(result);
    case 'sarif':
      return renderSarif(result, rules);
    case 'html':
      return renderHtml(result, rules);
    case 'policy-report':
      return renderPolicyReports(result);
    case 'github':
      return renderGithub(result);
  }
}

/** Prints the result, and sets the exit code. An incomplete result is never passed as a clean one. */
export async function printReport(result: Result, { format, failOn }: ReportOptions): Promise<void> {
  process.exitCode = hasFindingAtOrAbove(result, failOn) ? EXIT.findings : EXIT.clean;
  await print(render(result, format));
  if (result.workloads.length === 0 && format !== 'text') await printRemarks([describeNoWorkload(result)]);
  // The other formats name the skipped items themselves.
  if (result.skippedItems?.length && format === 'policy-report') {
    await printRemarks([describeSkippedItems(result.skippedItems)]);
  }
  if (result.problems.length > 0) process.exitCode = EXIT.unusable;
  // An annotation has named each problem, and the runner would read a file's name on standard error as a command.
  if (format !== 'github') await printRemarks(describeProblems(result.problems));
}
