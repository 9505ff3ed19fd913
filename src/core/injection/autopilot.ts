// GKE Autopilot gives its own large defaults to a container that requests nothing, and bills the pod for them.
import type { Context } from '../workload/facts.js';
import type { Workload } from '../workload/workload.js';
import { limitsOn } from './limit-ranges.js';
import { DISK } from './other-resources.js';
import { formatQuantity, MEBIBYTE, parseQuantity } from './quantity.js';

const DEFAULT_DISK = 1024 * MEBIBYTE;
const MOST_DISK_OF_POD = 10 * 1024 * MEBIBYTE;
/** Autopilot makes the request a limit too, so it must hold the sidecar's log, of which the kubelet keeps 50 MiB. */
const SIDECAR_DISK = 100 * MEBIBYTE;

export function isAutopilot({ policy }: Context): boolean {
  return policy.provider === 'gke-autopilot';
}

/** The sidecar's request for disk where Autopilot would choose one, or undefined if that would get the pod refused. */
export function autopilotDisk({ containers }: Workload, context: Context): Record<string, string> | undefined {
  const isBounded = limitsOn('Container', context.limitRanges ?? []).some((item) => item.defaultRequest?.[DISK]);
  if (!isAutopilot(context) || isBounded) return {};
  const total = containers
    .filter(({ role }) => role !== 'init')
    .map(({ spec: { resources } }) => resources?.requests?.[DISK] ?? resources?.limits?.[DISK])
    .reduce((sum, request) => sum + (parseQuantity('memory', request) ?? DEFAULT_DISK), 0);
  // A pod that is past the usual maximum already is of a class that has a higher one.
  if (total <= MOST_DISK_OF_POD && total + SIDECAR_DISK > MOST_DISK_OF_POD) return undefined;
  return { [DISK]: formatQuantity('memory', SIDECAR_DISK) };
}
