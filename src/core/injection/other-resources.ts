// A LimitRange gives its defaults to every container that names none, so it could give the sidecar a GPU or much disk.
import type { LimitRange } from '../workload/schema.js';
import { limitsOn } from './limit-ranges.js';
import { parseQuantity } from './quantity.js';
import type { Resources } from './sidecar-resources.js';

export const DISK = 'ephemeral-storage';

function boundsDiskOfPod(ranges: readonly LimitRange[]): boolean {
  return limitsOn('Pod', ranges).some(({ max, maxLimitRequestRatio }) => max?.[DISK] ?? maxLimitRequestRatio?.[DISK]);
}

/** Gives the zeros that turn those defaults down, or undefined if a default that could get the pod refused must stay. */
export function declineDefaults(ranges: readonly LimitRange[]): Resources | undefined {
  const items = limitsOn('Container', ranges);
  const names = items.flatMap((item) => Object.keys({ ...item.default, ...item.defaultRequest }));
  const zeros: Resources = {};
  for (const name of names) {
    if (name === 'cpu' || name === 'memory') continue;
    // A ratio cannot be worked out from zero, so a LimitRange that sets a ratio refuses a zero.
    const isCompulsory = items.some(
      ({ min, maxLimitRequestRatio }) => Boolean(parseQuantity('memory', min?.[name])) || maxLimitRequestRatio?.[name],
    );
    // A limit on disk takes nothing from the node, but adds to the pod's total. For a container, zero means no limit.
    const isHarmless = name === DISK && !boundsDiskOfPod(ranges);
    if (isCompulsory && !isHarmless) return undefined;
    if (isCompulsory) continue;
    (zeros.requests ??= {})[name] = '0';
    // A zero with no default limit beside it could be the pod's whole total, for which the kubelet does evict.
    const isLimited = name !== DISK || items.some((item) => item.default?.[DISK]);
    if (isLimited && !isHarmless) (zeros.limits ??= {})[name] = '0';
  }
  return zeros;
}
