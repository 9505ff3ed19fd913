// Whether a pod is to be injected at all.
import { INJECT_LABEL, INJECTED_NAME, MIRROR_POD_ANNOTATION, MOUNT_PATH } from '../model/keys.js';
import { memberOf } from '../model/settings.js';
import { isPinnedTo, runsOnWindows } from '../model/placement.js';
import type { Context } from '../model/facts.js';
import type { Container, Workload } from '../model/workload.js';

export const INJECT_VALUES = ['enabled', 'disabled'] as const;

const OTHER_ARCHITECTURES = ['386', 'arm', 'loong64', 'mips64le', 'ppc64le', 'riscv64', 's390x'];
/** A pod can reach Windows nodes through a RuntimeClass or a toleration, which do not prove it. Its programs do. */
const WINDOWS_PROGRAM = /^[a-z]:[\\/]|\.(?:exe|bat|cmd|ps1)$|^(?:cmd|powershell)$/i;

export type PodSkip = 'disabled' | 'windows' | 'architecture' | 'mirror-pod' | 'node-critical' | 'name-taken';

/** Whether labels or policy ask for injection. The pod's label wins over its namespace's, and that over the policy. */
export function wantsInjection({ template }: Workload, { namespaceLabels, policy }: Context): boolean {
  const label =
    memberOf(INJECT_VALUES, template.metadata.labels[INJECT_LABEL]) ??
    memberOf(INJECT_VALUES, namespaceLabels?.[INJECT_LABEL]);
  return label ? label === 'enabled' : policy.injection.everywhere;
}

function takesOurNames({ name, spec }: Container): boolean {
  const clashes = spec.volumeMounts?.some(({ name: volume, mountPath }) =>
    volume === INJECTED_NAME ? mountPath !== MOUNT_PATH : `${mountPath ?? ''}/`.startsWith(`${MOUNT_PATH}/`),
  );
  return name === INJECTED_NAME || clashes === true;
}

function hasWindowsHook({ hooks }: Container): boolean {
  return hooks.some(({ handler }) => handler.type === 'exec' && WINDOWS_PROGRAM.test(handler.command[0] ?? ''));
}

export function podSkip({ template: { metadata, spec }, containers }: Workload): PodSkip | undefined {
  if (metadata.labels[INJECT_LABEL] === 'disabled') return 'disabled';
  if (runsOnWindows(spec) || containers.some(hasWindowsHook)) return 'windows';
  if (isPinnedTo(spec, 'kubernetes.io/arch', (arch) => OTHER_ARCHITECTURES.includes(arch))) return 'architecture';
  if (metadata.annotations[MIRROR_POD_ANNOTATION] !== undefined) return 'mirror-pod';
  if (spec.priorityClassName === 'system-node-critical') return 'node-critical';
  const volumeTaken = spec.volumes?.some(({ name, emptyDir }) => name === INJECTED_NAME && !emptyDir);
  return volumeTaken || containers.some(takesOurNames) ? 'name-taken' : undefined;
}
