import { formatLongDuration } from '../../base/duration.js';
import type { RecordedStop, Timeline } from '../../core/index.js';
import { deadlineBar, describeHeldDeletes, horizonOf, stopBar, type Bar } from '../bars.js';
import type { WorkloadResult } from '../result.js';
import { markup, type Markup } from './markup.js';
import { drawMeasurements, measurementsByContainer, timesOf } from './measured.js';

/** Gives the position of a time on a figure's axis, in per cent. */
type Scale = (seconds: number) => number;

/** A workload's predicted and measured stops. The sentence under each drawing says the same to a screen reader. */
export function stopPictures({ timeline, stops = [] }: WorkloadResult): Markup | undefined {
  if (!timeline && stops.length === 0) return undefined;
  const predicted = timeline === 'too-large' ? undefined : timeline;
  const deadline = predicted && deadlineBar(predicted);
  return markup`<div class="pictures">
    ${timeline === 'too-large' && markup`<p>The timeline is left out: the pod has too many containers.</p>`}
    ${(predicted !== undefined || stops.length > 0) && deleteFigure(predicted, stops)}
    ${predicted && describeHeldDeletes(predicted).map((sentence) => markup`<p class="warning">${sentence}</p>`)}
    ${deadline && figure('When it reaches its deadline', horizonOf([deadline]), (place) => [drawBar(deadline, place)])}
  </div>`;
}

/** Findings speak of the grace period that the author wrote, so a longer one needs its reason. */
function describeGrace({ grace, addedGrace }: Timeline): string {
  const whole = `a grace period of ${formatLongDuration(grace)}`;
  if (!addedGrace) return whole;
  return `${whole}: its own ${formatLongDuration(grace - addedGrace)}, and ${formatLongDuration(addedGrace)} that injection adds`;
}

/** Each container's measured stops go under its predicted bar, and all of them are on one scale. */
function deleteFigure(timeline: Timeline | undefined, stops: readonly RecordedStop[]): Markup {
  const bars = new Map(timeline?.stops.map((stop) => [stop.container, stopBar(stop)]));
  const measured = measurementsByContainer(stops);
  const horizon = Math.max(horizonOf([...bars.values()]), ...[...measured.values()].flatMap(timesOf));
  const caption = timeline ? `When it is deleted, with ${describeGrace(timeline)}` : 'How its pods stopped';
  // A pod can have a container that its template lacks, such as a service mesh's.
  const names = [...new Set([...bars.keys(), ...measured.keys()])];
  return figure(caption, horizon, (place) =>
    names.map((name) => {
      const [bar, measurements] = [bars.get(name), measured.get(name)];
      return markup`${bar && drawBar(bar, place)}${measurements && drawMeasurements(`${name}, measured`, measurements, place)}`;
    }),
  );
}

function figure(caption: string, latest: number, draw: (place: Scale) => Markup[]): Markup {
  const horizon = Math.max(latest, 1);
  const ticks = [0, horizon / 2, horizon].map((seconds) => markup`<span>${formatLongDuration(seconds)}</span>`);
  return markup`<figure>
    <figcaption>${caption}</figcaption>
    <div class="axis" aria-hidden="true">${ticks}</div>
    ${draw((seconds) => Number((Math.min(seconds / horizon, 1) * 100).toFixed(2)))}
  </figure>`;
}

function drawBar({ label, segments, marks, sentence }: Bar, place: Scale): Markup {
  const shapes = [
    segments.map(({ phase, from, to }) => {
      const width = (place(to) - place(from)).toFixed(2);
      return markup`<rect class="${phase}" x="${place(from)}%" width="${width}%" y="5" height="14"/>`;
    }),
    marks.map(({ event, at }) => upright(event, place(at))),
  ];
  return markup`<div class="bar"><svg aria-hidden="true">${shapes}</svg><p><b>${label}</b> ${sentence}</p></div>`;
}

function upright(kind: string, place: number): Markup {
  return markup`<line class="${kind}" x1="${place}%" x2="${place}%" y1="1" y2="23"/>`;
}

export function legend(workloads: readonly WorkloadResult[]): Markup {
  const box = (phase: string): Markup => markup`<rect class="${phase}" width="100%" y="6" height="12"/>`;
  const thin = (outcome: string): Markup => markup`<rect class="${outcome}" width="100%" y="10" height="4"/>`;
  const keys: [Markup, string][] = [
    [box('hook'), 'preStop runs'],
    [box('maybe'), 'may still run or wait'],
    [box('waiting'), 'waits'],
    [upright('sigterm', 50), 'SIGTERM, at the latest'],
    [box('signalled'), 'time to stop'],
    [upright('sigkill', 50), 'SIGKILL'],
    [upright('deadline', 50), 'deadline'],
  ];
  const measuredKeys: [Markup, string][] = [
    [thin('clean'), 'a measured stop that was clean'],
    [thin('failed'), 'failed or out of memory'],
    [thin('killed'), 'killed'],
  ];
  const rows = workloads.some(({ stops = [] }) => stops.length > 0) ? [keys, measuredKeys] : [keys];
  const item = ([shape, text]: [Markup, string]): Markup => markup`<li><svg>${shape}</svg>${text}</li>`;
  return markup`${rows.map((row) => markup`<ul class="legend" aria-hidden="true">${row.map(item)}</ul>`)}`;
}
