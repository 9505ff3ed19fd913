// What injection decides for a pod, and its reasons in words.
import { quote } from '../../base/text.js';
import type { Injection, WrappedHook } from '../workload/injection.js';
import type { HookName } from '../workload/settings.js';
import type { Resources } from './sidecar-resources.js';

const SKIPS = {
  disabled: 'the pod is labelled gracekeeper.dev/inject: disabled',
  windows: 'the pod runs on Windows',
  architecture: 'the wrapper is built only for amd64 and arm64',
  'mirror-pod': 'the kubelet runs a static pod from its own file',
  'node-critical': 'a node-critical pod must not depend on another image',
  'name-taken': 'the pod has its own use for the name gracekeeper or the path /.gracekeeper',
  'no-room': 'a ResourceQuota, a LimitRange, the platform or the pod-level resources leave no room for the sidecar',
  'mesh-hook': 'a service mesh owns the hook',
  'starts-first': 'its container starts before the sidecar',
  'cannot-wrap': 'the wrapper cannot run this handler',
  'node-request': 'with host or hostNetwork the request has to come from the kubelet',
  'timeout-none': 'its timeout annotation is none',
  bounded: 'it visibly ends by itself',
  'prestop-request': 'an httpGet preStop is wrapped only on annotation',
  'low-memory': 'the memory limit is under 64Mi',
  'short-grace': 'grace is under 20s',
  'own-limit': 'it declares as much time as the default timeout would give',
  'grace-capped': 'the policy or the platform does not let grace be raised',
  'injected-earlier': 'the pod was injected before, and is left as it is',
};

/** Why a hook, or every hook of a pod, is left alone. Each completes the sentence "It is not wrapped because". */
export const SKIP_REASONS: Readonly<Record<SkipReason, string>> = SKIPS;

/** Why a wrapped hook has the timeout that it has. Each completes the sentence "That is because". */
export const TIMEOUT_REASONS = {
  annotation: 'an annotation asks for it',
  default: "it is the policy's default",
  'visible-time': 'it is 60s above the time that the hook visibly needs',
  'whole-grace': 'the hook keeps the whole grace period that it had',
  kept: 'the hook was already wrapped',
  observe: 'the pod is only observed',
  'ends-poststart': 'it is wrapped only to end a postStart that still runs',
  delayed: 'it is wrapped only for the drain delay',
} as const;

const SHORTEN = 'Shorten the wait with gracekeeper.dev/poststart-timeout, or end it with gracekeeper release';

/** Why a wrapped postStart blocks the kubelet and is not handed over, and how its owner can change that. */
export const BLOCK_REASONS = {
  never: ['its annotation says never', 'Remove the annotation gracekeeper.dev/poststart-hand-over'],
  'not-last': [
    'other containers start after it',
    'If they need not wait for it, annotate gracekeeper.dev/poststart-hand-over: always; otherwise shorten its timeout',
  ],
  'sidecar-in-job': ['it is a native sidecar in a pod that runs once', SHORTEN],
  'sidecar-probe-bug': [
    'it is a native sidecar, whose startup probe can keep a crashed app down on Kubernetes 1.35.0 to 1.35.3',
    'Upgrade to Kubernetes 1.35.4 or later',
  ],
  'startup-probe': ['it has a startup probe', SHORTEN],
  'prestop-unwrapped': [
    'its preStop is not wrapped',
    'Make its preStop an exec hook, or have it wrapped with gracekeeper.dev/prestop-timeout',
  ],
  'earlier-probe': [
    "another container's probe waits for it",
    'If that probe can pass without the hook, annotate gracekeeper.dev/poststart-hand-over: always',
  ],
  'init-delivery': ['delivery is init', 'Use delivery: sidecar, on Kubernetes 1.29 or later'],
  'injected-earlier': ['it was wrapped without hand-over', 'Inject the original manifest again'],
} as const satisfies Readonly<Record<string, readonly [cause: string, advice: string]>>;

/** The name of a reason for which a hook or a pod is left alone. */
export type SkipReason = keyof typeof SKIPS;
/** The name of a reason for a hook's timeout. */
export type TimeoutReason = keyof typeof TIMEOUT_REASONS;
/** The name of a reason for which a postStart is not handed over. */
export type BlockReason = keyof typeof BLOCK_REASONS;

/** A hook that will run under the wrapper, with the reasons for how it will. */
export interface PlannedHook extends WrappedHook {
  /** Whether the timeout is the user's own choice, and not a default. */
  readonly annotated: boolean;
  readonly reason?: TimeoutReason;
  readonly blocks?: BlockReason;
}

/** A hook, or a whole pod, that injection leaves alone. */
export interface Skip {
  readonly reason: SkipReason;
  /** The container and the hook are absent where the whole pod is skipped. */
  readonly container?: string;
  readonly hook?: HookName;
}

/** What injection does to a pod, whether or not anything asks for it. Its hooks include those already wrapped. */
export interface Plan extends Injection {
  readonly hooks: readonly PlannedHook[];
  readonly skips: readonly Skip[];
  /** Why the pod gets no drain delay although a label asks for one. */
  readonly delaySkip?: Skip | undefined;
  /** The sidecar's resources, if a sidecar has to be added, or if the one that is there lacks some. */
  readonly resources?: Resources;
}

export const NO_CHANGE: Plan = { hooks: [], skips: [], delaySeconds: 0, addedGrace: 0 };

/** Whether the pod is left exactly as it is, with whatever an earlier injection gave it. */
export function skipsWholePod({ skips }: Plan): boolean {
  return skips.some(({ hook }) => !hook);
}

/** Completes the sentence "The pod gets no drain delay because". */
export function describeDelaySkip({ reason, container }: Skip): string {
  return container === undefined ? SKIP_REASONS[reason] : `in ${quote(container)}, ${SKIP_REASONS[reason]}`;
}
