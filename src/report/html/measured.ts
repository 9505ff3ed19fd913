// How a workload's containers really stopped, drawn as one thin bar for each stop.
import { formatDuration } from '../../base/duration.js';
import { groupBy } from '../../base/group-by.js';
import type { RecordedStop, StoppedContainer } from '../../core/index.js';
import { describeBeginning, describeHookRun, OUTCOME_WORDS, tallyOutcomes } from '../stops-words.js';
import { count } from '../words.js';
import { markup, type Markup } from './markup.js';

const BAR_PIXELS = 4;
const PITCH_PIXELS = 6;

/** One container's part in one stop. */
export interface Measurement {
  readonly stop: RecordedStop;
  readonly container: StoppedContainer;
}

export function measurementsByContainer(stops: readonly RecordedStop[]): ReadonlyMap<string, readonly Measurement[]> {
  const measurements = stops.flatMap((stop) => stop.containers.map((container) => ({ stop, container })));
  return groupBy(measurements, ({ container }) => container.name);
}

export function timesOf(measurements: readonly Measurement[]): number[] {
  return measurements.flatMap(({ container }) => container.seconds ?? []);
}

/** `place` gives a time's position in per cent. A stop whose time is unknown has no bar, but the sentence counts it. */
export function drawMeasurements(
  label: string,
  measurements: readonly Measurement[],
  place: (seconds: number) => number,
): Markup {
  const timed = measurements.flatMap(({ stop, container }) =>
    container.seconds === null ? [] : { stop, container, seconds: container.seconds },
  );
  const bars = timed.map(({ stop, container: { outcome, hooks }, seconds }, row) => {
    const ending = `${OUTCOME_WORDS[outcome]} after ${formatDuration(seconds)}`;
    const title = [`${stop.pod}, ${describeBeginning(stop)}: ${ending}`, ...hooks.map(describeHookRun)].join('; ');
    // However quick a stop is, its bar can be seen.
    const width = Math.max(place(seconds), 1);
    return markup`<rect class="${outcome}" width="${width}%" y="${row * PITCH_PIXELS}" height="${BAR_PIXELS}"><title>${title}</title></rect>`;
  });
  return markup`<div class="measured">
    ${bars.length > 0 && markup`<svg aria-hidden="true" height="${bars.length * PITCH_PIXELS}">${bars}</svg>`}
    <p><b>${label}</b> ${describeMeasurements(measurements)}</p>
  </div>`;
}

function describeMeasurements(measurements: readonly Measurement[]): string {
  const containers = measurements.map(({ container }) => container);
  const times = timesOf(measurements);
  const [least, greatest] = [Math.min(...times), Math.max(...times)];
  const span = least === greatest ? formatDuration(least) : `${formatDuration(least)} to ${formatDuration(greatest)}`;
  const unsuccessful = containers.flatMap(({ hooks }) => hooks).findLast(({ outcome }) => outcome !== 'succeeded');
  return [
    `${count(containers.length, 'stop')}: ${tallyOutcomes(containers.map(({ outcome }) => outcome))}`,
    ...(times.length > 0 ? [`took ${span}`] : []),
    ...(unsuccessful ? [`a ${describeHookRun(unsuccessful)}`] : []),
    ...(containers.some(({ sigterm }) => sigterm === 'unhandled') ? ['PID 1 could not act on SIGTERM'] : []),
  ].join('; ');
}
