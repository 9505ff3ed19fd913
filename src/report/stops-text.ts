// Measured stops on a terminal. Each container has a bar, which its pod's grace period would just fill.
import { formatDuration } from '../base/duration.js';
import { printable, truncate } from '../base/text.js';
import { verdictOfStop, type RecordedStop } from '../core/index.js';
import type { WorkloadStops } from './result.js';
import { describeBeginning, measuredBars, tallyVerdicts, type MeasuredBar } from './measured-stop.js';
import { asTyped, paint, wrap, type Style, type Terminal } from './terminal.js';
import { count, titleOf } from './words.js';

/** The width of output that goes to no terminal. With the longest label and outcome, a container's line just fits. */
const COLUMNS = 80;
const BAR_CELLS = 24;
const MAX_LABEL = 26;
const CONTAINER_INDENT = 4;
/** How many stops of each workload an overview draws. */
const NEWEST = 5;

const STYLES: Readonly<Record<MeasuredBar['tone'], Style>> = {
  killed: 'red',
  failed: 'yellow',
  unknown: 'dim',
  clean: 'green',
};

const CAUSE_WORDS: Readonly<Record<RecordedStop['cause'], string>> = {
  deleted: 'deleted',
  evicted: 'evicted',
  deadline: 'deadline at',
};

export const STOPS_LEGEND = '█ time to stop   · grace left   | end of grace   K SIGKILL   ? not known';

/** Each workload's stops, the oldest first. An `overview` leaves out the older ones. */
export function renderStopsText(recorded: readonly WorkloadStops[], overview: boolean, terminal: Terminal): string {
  const blocks = recorded.map(({ workload, stops }) => {
    const shown = overview ? stops.slice(-NEWEST) : stops;
    const labelWidth = labelWidthOf(shown);
    const tally = `${count(stops.length, 'stop')}: ${tallyVerdicts(stops.map(verdictOfStop))}`;
    return [
      ...heading(titleOf(workload), tally, 0, terminal),
      ...(shown.length < stops.length ? [paint(terminal, 'dim', `  The newest ${NEWEST}:`)] : []),
      ...shown.flatMap((stop) => stopLines(stop, measuredBars(stop), labelWidth, terminal)),
    ];
  });
  const isCut = overview && recorded.some(({ stops }) => stops.length > NEWEST);
  const footer = [
    STOPS_LEGEND,
    ...(isCut ? ['For all stops of one workload, run: gracekeeper stops KIND/NAME -n NAMESPACE'] : []),
  ];
  return [...blocks, footer.map((line) => paint(terminal, 'dim', asTyped(line, terminal)))]
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');
}

/** One stop, as `--watch` prints it. */
export function renderStopText(
  workload: WorkloadStops['workload'],
  stop: RecordedStop,
  terminal: Terminal,
  bars = measuredBars(stop),
): string {
  const title = paint(terminal, 'bold', titleOf(workload));
  return `${[title, ...stopLines(stop, bars, labelWidthOf([stop]), terminal)].join('\n')}\n`;
}

function columnsOf({ columns }: Terminal): number {
  return Number.isFinite(columns) ? columns : COLUMNS;
}

/** The name of a workload or, indented, of a pod. What is said of it goes beside it if that fits, or else below. */
function heading(name: string, text: string, indent: number, terminal: Terminal): string[] {
  const first = ' '.repeat(indent) + paint(terminal, indent === 0 ? 'bold' : 'cyan', name);
  const fits = indent + name.length + 2 + text.length <= columnsOf(terminal);
  return fits ? [`${first}  ${text}`] : [first, ...wrap(text, indent + 2, columnsOf(terminal))];
}

function stopLines(stop: RecordedStop, bars: readonly MeasuredBar[], labelWidth: number, terminal: Terminal): string[] {
  const circumstances = `${CAUSE_WORDS[stop.cause]} ${describeBeginning(stop)}, ${describeGrace(stop)}`;
  return [
    ...heading(printable(stop.pod), circumstances, 2, terminal),
    ...bars.flatMap((bar) => {
      const { container, seconds, tone, word, notes } = bar;
      const label = ' '.repeat(CONTAINER_INDENT) + labelOf(container).padEnd(labelWidth);
      const time = (seconds === null ? '?' : formatDuration(seconds)).padStart(6);
      return [
        `${label}${drawBar(bar, terminal)} ${time}  ${paint(terminal, STYLES[tone], word)}`,
        ...(notes.length > 0 ? wrap(notes.join('; '), label.length, columnsOf(terminal)) : []),
      ];
    }),
  ];
}

function describeGrace({ graceSeconds, originalGraceSeconds, shortened }: RecordedStop): string {
  if (graceSeconds === null) return 'grace not known';
  if (shortened) return graceSeconds === 0 ? 'with no grace' : `grace cut to ${formatDuration(graceSeconds)}`;
  const addedSeconds = graceSeconds - originalGraceSeconds;
  if (addedSeconds <= 0) return `grace ${formatDuration(graceSeconds)}`;
  return `grace ${formatDuration(originalGraceSeconds)} + ${formatDuration(addedSeconds)}`;
}

function labelOf(name: string): string {
  return truncate(printable(name), MAX_LABEL);
}

function labelWidthOf(stops: readonly RecordedStop[]): number {
  return (
    stops
      .flatMap(({ containers }) => containers)
      .reduce((widest, one) => Math.max(widest, labelOf(one.name).length), 0) + 2
  );
}

function drawBar({ share, tone }: MeasuredBar, terminal: Terminal): string {
  if (share === undefined) return paint(terminal, 'dim', '?'.padEnd(BAR_CELLS + 1));
  if (tone === 'killed') return paint(terminal, STYLES[tone], `${'█'.repeat(BAR_CELLS)}K`);
  // However quick a stop is, it gets a cell.
  const used = Math.max(Math.round(share * BAR_CELLS), 1);
  return paint(terminal, STYLES[tone], '█'.repeat(used)) + paint(terminal, 'dim', `${'·'.repeat(BAR_CELLS - used)}|`);
}
