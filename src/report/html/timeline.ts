import { formatDuration } from '../../base/duration.js';
import type { Timeline } from '../../core/index.js';
import { deadlineBar, describeHeldDeletes, horizonOf, stopBar, type Bar } from '../bars.js';
import { markup, type Markup } from './markup.js';

/** Every container's stop, on one scale. The sentence under each bar says the same to a screen reader. */
export function stopPicture(timeline: Timeline): Markup {
  const deadline = deadlineBar(timeline);
  return markup`<div class="pictures">
    ${picture(`When it is deleted, with a grace period of ${formatDuration(timeline.grace)}`, timeline.stops.map(stopBar))}
    ${describeHeldDeletes(timeline).map((sentence) => markup`<p class="warning">${sentence}</p>`)}
    ${deadline && picture('When it reaches its deadline', [deadline])}
  </div>`;
}

function picture(caption: string, bars: readonly Bar[]): Markup {
  const horizon = Math.max(horizonOf(bars), 1);
  const ticks = [0, horizon / 2, horizon].map((seconds) => markup`<span>${formatDuration(seconds)}</span>`);
  return markup`<figure>
    <figcaption>${caption}</figcaption>
    <div class="axis" aria-hidden="true">${ticks}</div>
    ${bars.map((bar) => drawBar(bar, horizon))}
  </figure>`;
}

function drawBar({ label, segments, marks, sentence }: Bar, horizon: number): Markup {
  const place = (seconds: number): number => Number((Math.min(seconds / horizon, 1) * 100).toFixed(2));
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

export function legend(): Markup {
  const box = (phase: string): Markup => markup`<rect class="${phase}" width="100%" y="6" height="12"/>`;
  const keys: [Markup, string][] = [
    [box('hook'), 'preStop runs'],
    [box('maybe'), 'may still run or wait'],
    [box('waiting'), 'waits'],
    [upright('sigterm', 50), 'SIGTERM, at the latest'],
    [box('signalled'), 'time to stop'],
    [upright('sigkill', 50), 'SIGKILL'],
    [upright('deadline', 50), 'deadline'],
  ];
  const items = keys.map(([shape, text]) => markup`<li><svg>${shape}</svg>${text}</li>`);
  return markup`<ul class="legend" aria-hidden="true">${items}</ul>`;
}
