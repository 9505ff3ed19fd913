// A timeline as bars and sentences. The terminal and the HTML page draw the same ones.
import { formatLongDuration } from '../base/duration.js';
import { printable, quote } from '../base/text.js';
import type { HookRun, Span, Start, Stop, Timeline } from '../core/index.js';

/** `maybe` is the part of a span between its least and its greatest. */
export type Phase = 'hook' | 'maybe' | 'waiting' | 'signalled';

/** A stretch of a bar, in seconds from its start. */
export interface Segment {
  phase: Phase;
  from: number;
  /** The end is Infinity where nothing limits the phase. */
  to: number;
}

/** A moment on a bar, such as when SIGTERM comes. */
export interface Mark {
  event: 'running' | 'deadline' | 'sigterm' | 'sigkill';
  at: number;
  /** Whether the moment is exact. If it is not, `at` is the latest that it can be. */
  certain: boolean;
}

/** The start or the stop of one container, to be drawn and to be read aloud. */
export interface Bar {
  label: string;
  segments: Segment[];
  marks: Mark[];
  sentence: string;
}

function labelOf({ container, role }: Start | Stop): string {
  return role === 'app' ? container : `${container} (${role})`;
}

/** Lays phases end to end. Each is given by where it ends, and one that ends before it starts is left out. */
export function chain(phases: readonly (readonly [Phase, number])[]): Segment[] {
  const segments: Segment[] = [];
  let from = 0;
  for (const [phase, to] of phases) {
    if (to > from) segments.push({ phase, from, to });
    from = Math.max(from, to);
  }
  return segments;
}

function markAt(event: Mark['event'], { least, greatest }: Span): Mark[] {
  return Number.isFinite(greatest) ? [{ event, at: greatest, certain: least === greatest }] : [];
}

export function describeMoment({ least, greatest }: Span): string {
  if (least === Infinity) return 'never';
  if (greatest === 0) return 'at once';
  if (least === greatest) return `at ${formatLongDuration(least)}`;
  if (greatest === Infinity)
    return least > 0 ? `at ${formatLongDuration(least)} or later` : 'at a time that nothing limits';
  return least > 0
    ? `between ${formatLongDuration(least)} and ${formatLongDuration(greatest)}`
    : `by ${formatLongDuration(greatest)}`;
}

function describeLength({ least, greatest }: Span): string {
  if (least === Infinity) return 'never returns';
  if (greatest === 0) return 'returns at once';
  if (least === greatest) return `takes ${formatLongDuration(least)}`;
  if (greatest === Infinity) return least > 0 ? `takes ${formatLongDuration(least)} or more` : 'may take any time';
  return `takes ${least > 0 ? `${formatLongDuration(least)} to` : 'up to'} ${formatLongDuration(greatest)}`;
}

function describeHook(name: string, { duration, limit, handedOver, failsAtOnce }: HookRun): string {
  if (failsAtOnce) return `${name} fails at once`;
  const notes = [
    ...(limit ? [`timeout ${formatLongDuration(limit.seconds)}`, limit.onTimeout] : []),
    ...(handedOver ? ['handed over'] : []),
  ];
  return `${name} ${describeLength(duration)}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}`;
}

function describeBeginning(startsAt: Span, followsInit: boolean): string {
  if (startsAt.least === Infinity) return 'never starts';
  if (!followsInit) return `starts ${describeMoment(startsAt)}`;
  return startsAt.greatest === 0
    ? 'starts once the init containers before it have finished'
    : `starts ${describeMoment(startsAt)}, not counting the time of init containers`;
}

export function startBar(start: Start): Bar {
  const { apartFromInit, startsAt: withInit, postStart, role } = start;
  const startsAt = apartFromInit ?? withInit;
  const duration = postStart?.duration ?? { least: 0, greatest: 0 };
  const running = { least: startsAt.least + duration.least, greatest: startsAt.greatest + duration.greatest };
  const begins = describeBeginning(startsAt, apartFromInit !== undefined);
  const then = role === 'init' ? ['runs to its end'] : postStart ? [describeHook('postStart', postStart)] : [];
  return {
    label: labelOf(start),
    segments: chain([
      ['waiting', startsAt.least],
      ['hook', running.least],
      ['maybe', running.greatest],
    ]),
    marks: postStart?.failsAtOnce ? [] : markAt('running', running),
    sentence: [begins, ...then].join('; '),
  };
}

export function stopBar(stop: Stop): Bar {
  const { preStop, earliestSignal, sigterm, sigkill, role, delay = 0, signal = 'SIGTERM' } = stop;
  const hookEnds = Math.min(delay + (preStop?.duration.least ?? 0), sigterm.least);
  const waits = role === 'sidecar' ? ['waits for the containers that started after it'] : [];
  return {
    label: labelOf(stop),
    segments: chain([
      ['waiting', Math.min(delay, sigterm.least)],
      ['hook', hookEnds],
      ['waiting', sigterm.least],
      ['maybe', sigterm.greatest],
      ['signalled', sigkill.greatest],
    ]),
    marks: [...markAt('sigterm', sigterm), ...markAt('sigkill', sigkill)],
    sentence: [
      ...(delay > 0 ? [`waits ${formatLongDuration(delay)} for requests to stop`] : []),
      ...(preStop ? [describeHook('preStop', preStop)] : []),
      ...(earliestSignal < hookEnds ? ['it signals the app itself before that'] : []),
      ...waits,
      `${printable(signal)} ${describeMoment(sigterm)}`,
      ...(signal === 'SIGKILL' ? [] : [`SIGKILL ${describeMoment(sigkill)} if it still runs`]),
    ].join('; '),
  };
}

/** The kubelet only begins to stop a pod at its deadline. */
export function deadlineBar({ deadline, stopped, stops }: Timeline): Bar | undefined {
  if (!deadline) return undefined;
  const { seconds, source } = deadline;
  const gone = { least: seconds + stopped.least, greatest: seconds + stopped.greatest };
  const apps = stops.filter(({ role }) => role === 'app');
  const lastSigterm = (end: keyof Span): number => seconds + Math.max(0, ...apps.map(({ sigterm }) => sigterm[end]));
  return {
    label: source,
    segments: chain([
      ['waiting', seconds],
      ['hook', lastSigterm('least')],
      ['maybe', lastSigterm('greatest')],
      ['signalled', gone.greatest],
    ]),
    marks: [{ event: 'deadline', at: seconds, certain: true }, ...markAt('sigkill', gone)],
    sentence: `the stop begins at ${formatLongDuration(seconds)}; the last container is gone ${describeMoment(gone)}`,
  };
}

/** The latest finite moment of any bar, which sets the scale. */
export function horizonOf(bars: readonly Bar[]): number {
  const moments = bars.flatMap(({ segments, marks }) => [
    ...segments.map(({ to }) => to),
    ...marks.map(({ at }) => at),
  ]);
  return moments.reduce((latest, moment) => (Number.isFinite(moment) ? Math.max(latest, moment) : latest), 0);
}

/** The stop is drawn from when it begins, which a postStart with no timeout can put off for ever. */
export function describeHeldDeletes({ starts }: Timeline): string[] {
  return starts
    .filter(
      ({ postStart }) => postStart?.duration.greatest === Infinity && !postStart.handedOver && !postStart.endsAtDelete,
    )
    .map(({ container }) => `No stop begins while the postStart of ${quote(container)} runs, and nothing limits that.`);
}
