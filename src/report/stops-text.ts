// Measured stops on a terminal. Each container has a bar, which its pod's grace period would just fill.
import { formatDuration } from '../base/duration.js';
import { printable, truncate } from '../base/text.js';
import { outcomeOfStop, type RecordedStop, type StopOutcome, type StoppedContainer } from '../core/index.js';
import type { WorkloadStops } from './result.js';
import { describeBeginning, describeHookRun, OUTCOME_WORDS, tallyOutcomes } from './stops-words.js';
import { asTyped, paint, wrap, type Style, type Terminal } from './terminal.js';
import { count, titleOf } from './words.js';

/** The width of output that goes to no terminal. With the longest label and outcome, a container's line just fits. */
const COLUMNS = 80;
const BAR_CELLS = 24;
const MAX_LABEL = 26;
const CONTAINER_INDENT = 4;
/** How many stops of each workload an overview draws. */
const NEWEST = 5;

const OUTCOME_STYLES: Readonly<Record<StopOutcome, Style>> = {
  killed: 'red',
  'out-of-memory': 'red',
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
    const tally = `${count(stops.length, 'stop')}: ${tallyOutcomes(stops.map(outcomeOfStop))}`;
    return [
      ...heading(titleOf(workload), tally, 0, terminal),
      ...(shown.length < stops.length ? [paint(terminal, 'dim', `  The newest ${NEWEST}:`)] : []),
      ...shown.flatMap((stop) => stopLines(stop, labelWidth, terminal)),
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
export function renderStopText(workload: WorkloadStops['workload'], stop: RecordedStop, terminal: Terminal): string {
  const title = paint(terminal, 'bold', titleOf(workload));
  return `${[title, ...stopLines(stop, labelWidthOf([stop]), terminal)].join('\n')}\n`;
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

function stopLines(stop: RecordedStop, labelWidth: number, terminal: Terminal): string[] {
  const circumstances = `${CAUSE_WORDS[stop.cause]} ${describeBeginning(stop)}, ${describeGrace(stop)}`;
  return [
    ...heading(printable(stop.pod), circumstances, 2, terminal),
    ...stop.containers.flatMap((container) => {
      const { seconds, outcome } = container;
      const label = ' '.repeat(CONTAINER_INDENT) + labelOf(container).padEnd(labelWidth);
      const time = (seconds === null ? '?' : formatDuration(seconds)).padStart(6);
      const notes = notesOn(container, stop);
      return [
        `${label}${drawBar(container, stop, terminal)} ${time}  ${paint(terminal, OUTCOME_STYLES[outcome], OUTCOME_WORDS[outcome])}`,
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

function labelOf({ name }: StoppedContainer): string {
  return truncate(printable(name), MAX_LABEL);
}

function labelWidthOf(stops: readonly RecordedStop[]): number {
  return (
    stops.flatMap(({ containers }) => containers).reduce((widest, one) => Math.max(widest, labelOf(one).length), 0) + 2
  );
}

function drawBar({ seconds, outcome }: StoppedContainer, { graceSeconds }: RecordedStop, terminal: Terminal): string {
  if (seconds === null || !graceSeconds) return paint(terminal, 'dim', '?'.padEnd(BAR_CELLS + 1));
  // However quick a stop is, it gets a cell.
  const used = Math.max(Math.round(Math.min(seconds / graceSeconds, 1) * BAR_CELLS), 1);
  const style = OUTCOME_STYLES[outcome];
  if (outcome === 'killed') return paint(terminal, style, `${'█'.repeat(BAR_CELLS)}K`);
  return paint(terminal, style, '█'.repeat(used)) + paint(terminal, 'dim', `${'·'.repeat(BAR_CELLS - used)}|`);
}

function notesOn({ name, exitCode, outcome, sigterm, hooks }: StoppedContainer, stop: RecordedStop): string[] {
  const heldThePod =
    name === stop.heldBy && stop.containers.some(({ seconds }) => seconds !== stop.containers[0]?.seconds);
  return [
    ...(outcome === 'failed' && exitCode !== null ? [`exit code ${exitCode}`] : []),
    ...(heldThePod ? ['held the pod'] : []),
    ...hooks.map(describeHookRun),
    ...(sigterm === 'unhandled' ? ['PID 1 could not act on SIGTERM'] : []),
  ];
}
