// GitHub Actions' workflow commands, which annotate the lines of a pull request.
import { relative, sep } from 'node:path';
import { printable } from '../base/text.js';
import { SEVERITIES } from '../core/index.js';
import { isFile, type Result } from './result.js';
import * as words from './words.js';

const LEVELS = { error: 'error', warning: 'warning', note: 'notice' } as const;

/** One annotation. `lines` are its message, and a terminal can show them as they are. */
interface Annotation {
  level: (typeof LEVELS)[keyof typeof LEVELS];
  title: string;
  file?: string | undefined;
  line?: number | undefined;
  lines: readonly string[];
}

/** The most serious come first, since GitHub shows only so many annotations of a step. */
export function renderGithub(result: Result): string {
  const { workloads, problems, skippedItems = [] } = result;
  const findings = workloads.flatMap((workload) => workload.findings.map((finding) => ({ ...finding, workload })));
  findings.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
  const annotations: Annotation[] = [
    ...problems.map((problem) => ({
      ...problem,
      level: LEVELS.error,
      title: 'Gracekeeper could not read this',
      lines: [words.describeProblem(problem)],
    })),
    ...findings.map(({ workload, severity, rule, line, message, fix, remedy }) => ({
      level: LEVELS[severity],
      title: rule,
      file: workload.file,
      line,
      lines: [
        `${words.titleOf(workload)}: ${printable(message)}`,
        `Fix: ${printable(fix)}`,
        ...words.pasteLines(remedy),
        `To read more: gracekeeper rules ${rule}`,
      ],
    })),
  ];
  const summary = [
    words.describeTotals(result),
    ...words.describeLeftOut(result),
    ...words.describeUnknownPrograms(result),
    ...(skippedItems.length > 0 ? [words.describeSkippedItems(skippedItems)] : []),
  ];
  return [...annotations.map(toCommand), summary.join(' '), ''].join('\n');
}

function toCommand({ level, title, file, line, lines }: Annotation): string {
  const place = isFile(file) ? { file: printable(relative('.', file).split(sep).join('/')), line } : {};
  const properties = Object.entries({ ...place, title }).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${String(value).replace(/[%:,]/g, encodeURIComponent)}`,
  );
  return `::${level} ${properties.join(',')}::${lines.join('\n').replace(/[%\r\n]/g, encodeURIComponent)}`;
}
