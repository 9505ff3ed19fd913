import type { Injection } from '../model/injection.js';
import type { HookName } from '../model/settings.js';
import type { PodSkip } from './eligibility.js';
import type { HookSkip } from './hook-limit.js';
import type { Resources } from './sidecar-resources.js';

export type SkipReason = PodSkip | HookSkip | 'no-room';

/** The reasons in words. Each completes the sentence "It is not wrapped because". */
export const SKIP_REASONS: Readonly<Record<SkipReason, string>> = {
  disabled: 'the pod is labelled gracekeeper.dev/inject: disabled',
  windows: 'the pod runs on Windows',
  architecture: 'the wrapper is built only for amd64 and arm64',
  'mirror-pod': 'the kubelet runs a static pod from its own file',
  'node-critical': 'a node-critical pod must not depend on another image',
  'name-taken': 'the pod has its own use for the name gracekeeper or the path /.gracekeeper',
  'no-room': 'a LimitRange or the pod-level resources leave no room for the sidecar',
  'mesh-hook': 'a service mesh owns the hook',
  'starts-first': 'its container starts before the sidecar',
  'cannot-wrap': 'the wrapper cannot run this handler',
  'node-request': 'with host or hostNetwork the request has to come from the kubelet',
  'timeout-none': 'its timeout annotation is none',
  bounded: 'it visibly ends by itself',
  'prestop-request': 'an httpGet preStop is wrapped only on annotation',
  'low-memory': 'the memory limit is under 64Mi',
  'short-grace': 'grace is under 20s',
  'own-limit': 'it declares as much time as the default limit would give',
};

/** A hook, or a whole pod, that injection leaves alone. */
export interface Skip {
  readonly reason: SkipReason;
  /** The container and the hook are absent where the whole pod is skipped. */
  readonly container?: string;
  readonly hook?: HookName;
}

/** What injection does to a pod, whether or not anything asks for it. Its hooks include those already wrapped. */
export interface Plan extends Injection {
  readonly skips: readonly Skip[];
  /** The sidecar's resources, if a sidecar has to be added, or if the one that is there lacks some. */
  readonly resources?: Resources;
}
