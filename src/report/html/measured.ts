// How a workload's containers really stopped, drawn as one thin bar for each stop.
import { formatDuration } from '../../base/duration.js';
import { groupBy } from '../../base/group-by.js';
import type { RecordedStop } from '../../core/index.js';
import { describeBeginning, measuredBars, tallyVerdicts, type MeasuredBar } from '../measured-stop.js';
import { count } from '../words.js';
import { markup, type Markup } from './markup.js';

const BAR_PIXELS = 4;
const PITCH_PIXELS = 6;

export function measurementsByContainer(stops: readonly RecordedStop[]): ReadonlyMap<string, readonly MeasuredBar[]> {
  return groupBy(stops.flatMap(measuredBars), ({ container }) => container);
}

export function timesOf(bars: readonly MeasuredBar[]): number[] {
  return bars.flatMap(({ seconds }) => seconds ?? []);
}

/** `place` gives a time's position in per cent. A stop whose time is unknown has no bar, but the sentence counts it. */
export function drawMeasurements(
  label: string,
  bars: readonly MeasuredBar[],
  place: (seconds: number) => number,
): Markup {
  const timed = bars.flatMap(({ seconds, ...bar }) => (seconds === null ? [] : { ...bar, seconds }));
  const shapes = timed.map(({ stop, seconds, word, tone, notes }, row) => {
    const title = [`${stop.pod}, ${describeBeginning(stop)}: ${word} after ${formatDuration(seconds)}`, ...notes].join(
      '; ',
    );
    // However quick a stop is, its bar can be seen.
    const width = Math.max(place(seconds), 1);
    return markup`<rect class="${tone}" width="${width}%" y="${row * PITCH_PIXELS}" height="${BAR_PIXELS}"><title>${title}</title></rect>`;
  });
  return markup`<div class="measured">
    ${shapes.length > 0 && markup`<svg aria-hidden="true" height="${shapes.length * PITCH_PIXELS}">${shapes}</svg>`}
    <p><b>${label}</b> ${describeMeasurements(bars)}</p>
  </div>`;
}

function describeMeasurements(bars: readonly MeasuredBar[]): string {
  const times = timesOf(bars);
  const span = [...new Set([Math.min(...times), Math.max(...times)])].map(formatDuration).join(' to ');
  return [
    `${count(bars.length, 'stop')}: ${tallyVerdicts(bars.map(({ verdict }) => verdict))}`,
    ...(times.length > 0 ? [`took ${span}`] : []),
    ...(bars.findLast(({ tone, notes }) => tone !== 'clean' && notes.length > 0)?.notes ?? []),
  ].join('; ');
}
