const UNIT_SECONDS = new Map([
  ['ms', 0.001],
  ['s', 1],
  ['m', 60],
  ['h', 3600],
]);
const PLAIN_SECONDS = /^\d{1,12}s?$/;
const WITH_UNITS = /^(?:\d{1,12}(?:\.\d{1,9})?(?:ms|s|m|h)){1,4}$/;
const TERM = /([\d.]+)(ms|s|m|h)/g;

/** About 31 years. Go, and so the kubelet and the wrapper, cannot hold ten times as much. */
export const MAX_DURATION_SECONDS = 1e9;

/** Reads `90`, `90s`, `5m` or `1m30s` as seconds. */
export function parseDuration(text: string): number | undefined {
  let seconds = 0;
  if (PLAIN_SECONDS.test(text)) {
    seconds = Number.parseInt(text, 10);
  } else if (WITH_UNITS.test(text)) {
    for (const [, count, unit = ''] of text.matchAll(TERM)) seconds += Number(count) * (UNIT_SECONDS.get(unit) ?? 0);
  } else {
    return undefined;
  }
  return seconds <= MAX_DURATION_SECONDS ? seconds : undefined;
}

/** Always in seconds, the unit of the pod fields that a duration is compared with. */
export function formatDuration(seconds: number): string {
  if (seconds === Infinity) return 'for ever';
  return `${Number.isInteger(seconds) ? seconds : Number(seconds.toFixed(3))}s`;
}

/** For a drawing: seconds below an hour, and from there days, hours, minutes and seconds, as `3d` or `1h 30m`. */
export function formatLongDuration(seconds: number): string {
  if (seconds < 3600 || seconds === Infinity) return formatDuration(seconds);
  const parts = { d: seconds / 86_400, h: (seconds / 3600) % 24, m: (seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts)
    .flatMap(([unit, amount]) => (amount >= 1 ? `${Math.floor(amount)}${unit}` : []))
    .join(' ');
}
