// The policy: what is refused, what is exempt, and how pods are injected.
import { WRAPPER_IMAGE } from '../../base/version.js';
import type { Provider } from '../catalog/platforms.js';

export { PROVIDERS, type Provider } from '../catalog/platforms.js';

/** From the most lenient to the most strict. */
export const MODES = ['audit', 'warn', 'enforce', 'strict'] as const;
/** From the most serious to the least. */
export const SEVERITIES = ['error', 'warning', 'note'] as const;
export const HOOK_OUTPUTS = ['tail', 'all', 'none'] as const;

/** A minor version of Gracekeeper that added a rule. */
export type Version = '0.1' | '0.2' | '0.3';

/** How far the webhook goes with a finding: from only logging it to denying even a warning. */
export type Mode = (typeof MODES)[number];
/** How serious a finding is. An error cannot work as written, and a warning is a likely risk. */
export type Severity = (typeof SEVERITIES)[number];
/** How much of a hook's output the sidecar logs. */
export type HookOutput = (typeof HOOK_OUTPUTS)[number];

/** A policy file with its defaults filled in. Keys added since 0.1 are optional, for programs that build their own. */
export interface Policy {
  readonly version: 1;
  readonly mode: Mode;
  readonly minimumMode: Mode;
  /** The last version whose rules can deny, such as `0.2`, or `latest`. */
  readonly denyRulesUpTo?: string;
  readonly provider: Provider | null;
  readonly maxGracePeriodSeconds: number | null;
  readonly rules: Readonly<Record<string, Severity | 'disabled'>>;
  readonly exemptions: {
    /** Names, or patterns in which `*` stands for any characters. */
    readonly namespaces: readonly string[];
    readonly users: readonly string[];
    readonly groups: readonly string[];
    readonly controllerUsers: readonly string[];
    readonly allowIgnoreAnnotation: boolean;
  };
  readonly injection: {
    readonly everywhere: boolean;
    readonly delivery: 'sidecar' | 'init';
    readonly image: string;
    readonly imagePullSecrets: readonly string[];
    /** A duration, as written in the file. */
    readonly postStartTimeout: string;
    readonly hookOutput: HookOutput;
    /** Whether injection may raise a grace period. */
    readonly addReserve?: boolean;
    /** Whether the webhook has a watcher, which the sidecar of a blocking postStart can ask about a delete. */
    readonly askWatcher?: boolean;
  };
}

export const defaultPolicy: Policy = {
  version: 1,
  mode: 'warn',
  minimumMode: 'audit',
  denyRulesUpTo: 'latest',
  provider: null,
  maxGracePeriodSeconds: null,
  rules: {},
  exemptions: { namespaces: [], users: [], groups: [], controllerUsers: [], allowIgnoreAnnotation: true },
  injection: {
    everywhere: false,
    delivery: 'sidecar',
    image: WRAPPER_IMAGE,
    imagePullSecrets: [],
    postStartTimeout: '300s',
    hookOutput: 'none',
    addReserve: true,
    askWatcher: true,
  },
};

/** The policy for an entry point that has no watcher's address to give to pods. */
export function withoutWatcher(policy: Policy): Policy {
  return { ...policy, injection: { ...policy.injection, askWatcher: false } };
}

/** The wrapper of 0.1 refuses the arguments that injection now writes, and so would fail every hook that has them. */
export function isRetiredWrapper(image: string): boolean {
  return /:v?0\.1(?:\.\d+)?(?:-[\w.-]+)?(?:@[\w:]+)?$/.test(image);
}
