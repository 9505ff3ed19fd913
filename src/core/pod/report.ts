// Puts a StopReport together: its name, its stops, and the columns that kubectl shows.
import { MAX_STOPS_IN_REPORT, type RecordedStop, type StopReport } from '../workload/stop-report.js';
import { fnv1a } from './digests.js';
import { outcomeOfStop, secondsOfStop } from './outcome.js';

const MAX_NAME_LENGTH = 253;
const OBJECT_NAME = /^[a-z0-9]+(?:(?:-+|\.)[a-z0-9]+)*$/;
const BARS = '▁▂▃▄▅▆▇█';
const MARKS = { killed: 'X', 'out-of-memory': 'M', failed: '!', unknown: '?' } as const;

/** The name of a workload's report, such as `deployment-web`. One that Kubernetes would refuse ends in a hash. */
export function stopReportName({ kind, name }: { kind: string; name: string }): string {
  const plain = `${kind.toLowerCase()}-${name}`;
  if (plain.length <= MAX_NAME_LENGTH && OBJECT_NAME.test(plain)) return plain;
  const words = plain.slice(0, 200).match(/[a-z0-9]+/g) ?? [];
  return [...words, fnv1a(plain).toString(16)].join('-');
}

/**
 * The most recent stops of both lists, the oldest first. A pod that is in both keeps its earlier entry. A kill lasts
 * longer than the clean stops that begin after it, so an added kill is kept even if that many of them are there.
 */
export function mergeStops(earlier: readonly RecordedStop[], added: readonly RecordedStop[]): RecordedStop[] {
  const known = new Set(earlier.map(({ uid }) => uid));
  const fresh = added.filter(({ uid }) => !known.has(uid));
  const all = [...earlier, ...fresh].sort((a, b) => endOf(a) - endOf(b));
  const kills = fresh.filter((stop) => outcomeOfStop(stop) === 'killed');
  const kept = new Set([...new Set([...kills.toReversed(), ...all.toReversed()])].slice(0, MAX_STOPS_IN_REPORT));
  return all.filter((stop) => kept.has(stop)).sort((a, b) => Date.parse(a.began) - Date.parse(b.began));
}

function endOf(stop: RecordedStop): number {
  return Date.parse(stop.began) / 1000 + (secondsOfStop(stop) ?? 0);
}

export function stopReportOf({ apiVersion, kind, name }: StopReport['workload'], stops: RecordedStop[]): StopReport {
  const last = stops.at(-1);
  const times = stops.flatMap((stop) => secondsOfStop(stop) ?? []);
  const summary = last && {
    grace: `${last.originalGraceSeconds}s`,
    slowest: times.length > 0 ? `${Math.max(...times)}s` : 'unknown',
    stops: stops.length,
    killed: stops.filter((stop) => outcomeOfStop(stop) === 'killed').length,
    recent: pictureOfStops(stops),
    lastStop: last.began,
  };
  return { workload: { apiVersion, kind, name }, summary, stops };
}

/** One character for each stop. A clean one is a bar as high as its share of grace, and any other is a mark. */
export function pictureOfStops(stops: readonly RecordedStop[]): string {
  const draw = (stop: RecordedStop): string => {
    const [outcome, seconds] = [outcomeOfStop(stop), secondsOfStop(stop)];
    if (outcome === 'killed' && stop.shortened) return 'x';
    if (outcome !== 'clean') return MARKS[outcome];
    if (seconds === null) return MARKS.unknown;
    const share = seconds / Math.max(stop.graceSeconds ?? stop.originalGraceSeconds, 1);
    return BARS.charAt(Math.min(Math.floor(share * BARS.length), BARS.length - 1));
  };
  return stops.map(draw).join('');
}
