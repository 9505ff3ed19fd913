// Users are told to pin the wrapper's image, and that of 0.1 refuses any argument that came later.
import { VERSION } from '../../base/version.js';
import { FIRST_RELEASE, isAfter } from '../workload/policy.js';
import type { Hook } from '../workload/workload.js';
import type { MutationInput } from './mutation.js';
import { presentSidecar } from './sidecar-container.js';

const RELEASE_IN_TAG = /:v?(\d+\.\d+)(?:\.\d+)?(?:-[\w.-]+)?(?:@[\w:]+)?$/;

/** A tag above our own version is somebody's own numbering, and says nothing. */
function releaseOf(image: string): string {
  const [, release = FIRST_RELEASE] = RELEASE_IN_TAG.exec(image) ?? [];
  return isAfter(release, VERSION) ? FIRST_RELEASE : release;
}

function usesLaterArguments({ wrapping }: Hook): boolean {
  if (!wrapping?.injected) return false;
  return wrapping.handedOver || wrapping.delaySeconds > 0 || wrapping.limit.seconds === Infinity;
}

/** Whether the pod's wrapper is known to take `--hand-over`, `--delay` and `--timeout none`. */
export function hasCurrentWrapper({ workload, pod, context }: MutationInput): boolean {
  const { image, wrapperVersion } = context.policy.injection;
  const actual = presentSidecar(workload)?.image ?? image;
  const release = (actual === image ? wrapperVersion : undefined) ?? releaseOf(actual);
  return isAfter(release, FIRST_RELEASE) || pod.hooks.some(usesLaterArguments);
}
