// What labels and the policy ask of injection for a pod, and whether the pod can be injected at all.
import type { Context } from '../workload/facts.js';
import { DRAIN_DELAY_LABEL, INJECT_LABEL, INJECTED_NAME, MIRROR_POD_ANNOTATION, MOUNT_PATH } from '../workload/keys.js';
import { isPinnedTo, runsOnWindows } from '../workload/placement.js';
import { isRetiredWrapper } from '../workload/policy.js';
import { declaresPort } from '../workload/ports.js';
import { memberOf, parseDelay } from '../workload/settings.js';
import type { Container, Workload } from '../workload/workload.js';
import type { MutationInput } from './mutation.js';
import { NO_CHANGE, type Plan, type SkipReason } from './plan.js';
import { isVeleroHelper, presentSidecar } from './sidecar-container.js';

export const INJECT_VALUES = ['enabled', 'observe', 'disabled'] as const;

const OTHER_ARCHITECTURES = ['386', 'arm', 'loong64', 'mips64le', 'ppc64le', 'riscv64', 's390x'];
/** A pod can reach Windows nodes through a RuntimeClass or a toleration, which do not prove it. Its programs do. */
const WINDOWS_PROGRAM = /^[a-z]:[\\/]|\.(?:exe|bat|cmd|ps1)$|^(?:cmd|powershell)$/i;

/** The pod's label wins over its namespace's, and that over the policy. */
export function injectLabelOf(
  { template }: Workload,
  { namespaceLabels, policy }: Context,
): (typeof INJECT_VALUES)[number] {
  return (
    memberOf(INJECT_VALUES, template.metadata.labels[INJECT_LABEL]) ??
    memberOf(INJECT_VALUES, namespaceLabels?.[INJECT_LABEL]) ??
    (policy.injection.everywhere ? 'enabled' : 'disabled')
  );
}

/** Whether labels or the policy ask for injection. */
export function wantsInjection(workload: Workload, context: Context): boolean {
  return injectLabelOf(workload, context) !== 'disabled';
}

/** The drain delay that labels ask for, in seconds. A namespace's label reaches only pods that look like servers. */
export function wantedDelay(workload: Workload, { namespaceLabels }: Context): number {
  const { metadata, spec } = workload.template;
  const own = parseDelay(metadata.labels[DRAIN_DELAY_LABEL]);
  // With no cluster at hand, a delay that the pod has is taken to be what its namespace asks for.
  if (own !== undefined || !namespaceLabels) return own ?? workload.graceRecord?.delay ?? 0;
  const isServer = (spec.restartPolicy ?? 'Always') === 'Always' && declaresPort(workload);
  return isServer ? (parseDelay(namespaceLabels[DRAIN_DELAY_LABEL]) ?? 0) : 0;
}

/** Whether the pod has the sidecar but no record of its grace: 0.1 injected it, or it is a copy with no annotations. */
export function wasInjectedEarlier({ injectedIndex, graceRecord }: Workload): boolean {
  return injectedIndex !== undefined && !graceRecord;
}

function takesOurNames({ name, spec }: Container): boolean {
  // In a restored pod, Velero's helper mounts our volume under a path of its own.
  if (isVeleroHelper(name)) return false;
  const clashes = spec.volumeMounts?.some(({ name: volume, mountPath }) =>
    volume === INJECTED_NAME ? mountPath !== MOUNT_PATH : `${mountPath ?? ''}/`.startsWith(`${MOUNT_PATH}/`),
  );
  return name === INJECTED_NAME || clashes === true;
}

function hasWindowsHook({ hooks }: Container): boolean {
  return hooks.some(({ handler }) => handler.type === 'exec' && WINDOWS_PROGRAM.test(handler.command[0] ?? ''));
}

export function podSkip(workload: Workload): SkipReason | undefined {
  const {
    template: { metadata, spec },
    containers,
  } = workload;
  if (metadata.labels[INJECT_LABEL] === 'disabled') return 'disabled';
  if (runsOnWindows(spec) || containers.some(hasWindowsHook)) return 'windows';
  if (isPinnedTo(spec, 'kubernetes.io/arch', (arch) => OTHER_ARCHITECTURES.includes(arch))) return 'architecture';
  if (metadata.annotations[MIRROR_POD_ANNOTATION] !== undefined) return 'mirror-pod';
  if (spec.priorityClassName === 'system-node-critical') return 'node-critical';
  if (isRetiredWrapper(presentSidecar(workload)?.image ?? '')) return 'injected-earlier';
  const volumeTaken = spec.volumes?.some(({ name, emptyDir }) => name === INJECTED_NAME && !emptyDir);
  return volumeTaken || containers.some(takesOurNames) ? 'name-taken' : undefined;
}

/** The plan for a pod that is left as it is. */
export function skipPod(reason: SkipReason, { workload, context }: MutationInput): Plan {
  const skipped = { ...NO_CHANGE, skips: [{ reason }] };
  return wantedDelay(workload, context) > 0 ? { ...skipped, delaySkip: { reason } } : skipped;
}
