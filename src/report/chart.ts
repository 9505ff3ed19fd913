import { formatDuration } from '../base/duration.js';
import { printable, truncate } from '../base/text.js';
import { horizonOf, type Bar, type Mark, type Phase } from './bars.js';
import { paint, wrap, type Style, type Terminal } from './terminal.js';

interface Cell {
  glyph: string;
  style: Style;
}

const PHASES: Record<Phase, Cell> = {
  hook: { glyph: '█', style: 'blue' },
  maybe: { glyph: '░', style: 'blue' },
  waiting: { glyph: '·', style: 'dim' },
  signalled: { glyph: '─', style: 'green' },
};
const MARKS: Record<Mark['event'], Cell> = {
  running: { glyph: 'R', style: 'green' },
  deadline: { glyph: 'D', style: 'yellow' },
  sigterm: { glyph: 'T', style: 'yellow' },
  sigkill: { glyph: 'K', style: 'red' },
};
const ENDLESS: Cell = { glyph: '>', style: 'red' };
const BLANK: Cell = { glyph: ' ', style: 'dim' };

const INDENT = 4;
const MAX_LABEL = 32;
/** Sixty steps divide the usual grace periods evenly. */
const MAX_STEPS = 60;
const ENDLESS_STEPS = 6;

export const LEGEND = [
  '█ hook runs   ░ may still run or wait   · waits   ─ time to stop   > no limit',
  'R running   D deadline   T SIGTERM   K SIGKILL   small letter: at the latest',
];

/** Charts that are compared with each other are drawn with the same layout. */
export interface ChartLayout {
  labelWidth: number;
  steps: number;
  horizon: number;
}

export function layOut(bars: readonly Bar[], labels: readonly Bar[], terminal: Terminal): ChartLayout {
  const labelWidth = labels.reduce((widest, bar) => Math.max(widest, labelOf(bar).length), 0) + 2;
  const room = terminal.columns - INDENT - labelWidth - ENDLESS_STEPS - 2;
  return { labelWidth, steps: Math.max(20, Math.min(MAX_STEPS, room)), horizon: horizonOf(bars) };
}

function labelOf(bar: Bar): string {
  return truncate(printable(bar.label), MAX_LABEL);
}

export function drawChart(bars: readonly Bar[], layout: ChartLayout, terminal: Terminal): string[] {
  const margin = INDENT + layout.labelWidth;
  const end = formatDuration(layout.horizon);
  const axis = ' '.repeat(margin) + paint(terminal, 'dim', `0s${end.padStart(layout.steps - 1)}`);
  return [
    ...(layout.horizon > 0 ? [axis] : []),
    ...bars.flatMap((bar) => [
      ' '.repeat(INDENT) + labelOf(bar).padEnd(layout.labelWidth) + paintCells(cellsOf(bar, layout), terminal),
      ...wrap(bar.sentence, margin, terminal.columns),
    ]),
  ];
}

function cellsOf({ segments, marks }: Bar, { steps, horizon }: ChartLayout): Cell[] {
  const stepOf = (seconds: number): number => (horizon === 0 ? 0 : Math.round((seconds / horizon) * steps));
  const cells: Cell[] = [];
  for (const { phase, to } of segments) {
    const end = to === Infinity ? steps + ENDLESS_STEPS : stepOf(to);
    // However short a phase is, it gets a cell.
    do cells.push(PHASES[phase]);
    while (cells.length < end);
    if (to === Infinity) cells.push(ENDLESS);
  }
  let step = -1;
  for (const { event, at, certain } of marks) {
    step = Math.max(step + 1, at > 0 ? 1 : 0, stepOf(at));
    while (cells.length < step) cells.push(BLANK);
    const { glyph, style } = MARKS[event];
    cells[step] = { glyph: certain ? glyph : glyph.toLowerCase(), style };
  }
  return cells;
}

function paintCells(cells: readonly Cell[], terminal: Terminal): string {
  let text = '';
  let run = '';
  for (const [index, cell] of cells.entries()) {
    run += cell.glyph;
    if (cells[index + 1] === cell) continue;
    text += paint(terminal, cell.style, run);
    run = '';
  }
  return text;
}
