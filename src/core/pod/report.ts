// Puts a StopReport together: its name, its stops, and the columns that kubectl shows.
import { valueAt } from '../../base/path.js';
import {
  MAX_STOPS_IN_REPORT,
  recordedStopSchema,
  type RecordedStop,
  type StopReport,
} from '../workload/stop-report.js';
import { fnv1a } from './digests.js';
import { secondsOfStop, shareOfGrace, verdictOfStop } from './outcome.js';

const MAX_NAME_LENGTH = 253;
const OBJECT_NAME = /^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/;
const BARS = '▁▂▃▄▅▆▇█';
const MARKS = { killed: 'X', 'out-of-memory': 'M', failed: '!', 'hook-failed': 'H', late: '>', unknown: '?' } as const;

/** The name of a workload's report, such as `deployment-web`. One that Kubernetes would refuse ends in a hash. */
export function stopReportName({ kind, name }: { kind: string; name: string }): string {
  const plain = `${kind.toLowerCase()}-${name}`;
  if (plain.length <= MAX_NAME_LENGTH && OBJECT_NAME.test(plain)) return plain;
  const words = plain.slice(0, 200).match(/[a-z0-9]+/g) ?? [];
  return [...words, fnv1a(plain).toString(16)].join('-');
}

/** Those of a report's stored stops that we can read. */
export function readableStops(stored: readonly unknown[]): RecordedStop[] {
  return stored.flatMap((stop) => recordedStopSchema.safeParse(stop).data ?? []);
}

/**
 * The most recent stops of both lists, the oldest first. A `stored` one stays exactly as it is, whether or not we can
 * read it, until newer ones push it out. A kill lasts longer than the clean stops that begin after it, so an added kill
 * is kept even if that many of them are there.
 */
export function mergeStops<Stored>(
  stored: readonly Stored[],
  added: readonly RecordedStop[],
): (Stored | RecordedStop)[] {
  const known = new Set(stored.map((stop) => valueAt(stop, ['uid'])));
  const fresh = added.filter(({ uid }) => !known.has(uid));
  const byEnd = [
    ...stored.map((stop) => ({ stop, seconds: readableStops([stop]).map(secondsOfStop)[0] })),
    ...fresh.map((stop) => ({ stop, seconds: secondsOfStop(stop) })),
  ]
    .sort((a, b) => beginningOf(a.stop) + (a.seconds ?? 0) - beginningOf(b.stop) - (b.seconds ?? 0))
    .map(({ stop }) => stop);
  const kills = fresh.filter((stop) => verdictOfStop(stop) === 'killed');
  // A later version may keep more stops than we do.
  const room = Math.max(MAX_STOPS_IN_REPORT, stored.length);
  const kept = new Set([...new Set([...kills.toReversed(), ...byEnd.toReversed()])].slice(0, room));
  return [...stored, ...fresh].filter((stop) => kept.has(stop)).sort((a, b) => beginningOf(a) - beginningOf(b));
}

function beginningOf(stop: unknown): number {
  const began = valueAt(stop, ['began']);
  return (typeof began === 'string' && Date.parse(began) / 1000) || 0;
}

export function stopReportOf({ apiVersion, kind, name }: StopReport['workload'], stops: RecordedStop[]): StopReport {
  const last = stops.at(-1);
  const times = stops.flatMap((stop) => secondsOfStop(stop) ?? []);
  const summary = last && {
    grace: `${last.originalGraceSeconds}s`,
    slowest: times.length > 0 ? `${Math.max(...times)}s` : 'unknown',
    stops: stops.length,
    killed: stops.filter((stop) => verdictOfStop(stop) === 'killed').length,
    recent: pictureOfStops(stops.slice(-MAX_STOPS_IN_REPORT)),
    lastStop: last.began,
  };
  return { workload: { apiVersion, kind, name }, summary, stops };
}

/** One character for each stop. A clean one is a bar as high as its share of grace, and any other is a mark. */
export function pictureOfStops(stops: readonly RecordedStop[]): string {
  const draw = (stop: RecordedStop): string => {
    const [verdict, share] = [verdictOfStop(stop), shareOfGrace(secondsOfStop(stop), stop)];
    if (verdict === 'killed' && stop.shortened) return 'x';
    if (verdict !== 'clean') return MARKS[verdict];
    return share === undefined ? MARKS.unknown : BARS.charAt(Math.min(share * BARS.length, BARS.length - 1));
  };
  return stops.map(draw).join('');
}
