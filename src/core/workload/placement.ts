import type { PodSpec } from './schema.js';

/** The value that the operator `Exists` is taken to ask for, since a label that marks spot nodes is absent or `true`. */
const ANY_VALUE = 'true';

/**
 * Whether the pod can run only on nodes with some label and value that `accepts`.
 * A node selector or a required affinity proves that; a toleration or a preference does not.
 */
export function isPinnedToAny(spec: PodSpec, accepts: (label: string, value: string) => boolean): boolean {
  const { nodeSelector, affinity } = spec;
  if (nodeSelector && Object.entries(nodeSelector).some(([label, value]) => accepts(label, value))) return true;
  const terms = affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  if (!terms?.length) return false;
  return terms.every(({ matchExpressions }) =>
    matchExpressions?.some(({ key, operator, values }) => {
      if (!key) return false;
      if (operator === 'Exists') return accepts(key, ANY_VALUE);
      return operator === 'In' && values?.length && values.every((value) => accepts(key, value));
    }),
  );
}

export function isPinnedTo(spec: PodSpec, label: string, accepts: (value: string) => boolean): boolean {
  return isPinnedToAny(spec, (key, value) => key === label && accepts(value));
}

export function runsOnWindows(spec: PodSpec): boolean {
  const isWindows = (value: string): boolean => value === 'windows';
  return (
    spec.os?.name === 'windows' ||
    Boolean(spec.securityContext?.windowsOptions) ||
    isPinnedTo(spec, 'kubernetes.io/os', isWindows) ||
    isPinnedTo(spec, 'beta.kubernetes.io/os', isWindows) ||
    isPinnedTo(spec, 'node.kubernetes.io/windows-build', () => true)
  );
}
