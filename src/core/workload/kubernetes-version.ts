/** A version of Kubernetes, such as 1.29 or 1.29.4. */
export interface KubernetesVersion {
  readonly major: number;
  readonly minor: number;
  /** The patch number is absent when only a minor version was named. */
  readonly patch?: number;
}

/** Reads `1.29`, `v1.29.4` or a vendor's `v1.29.4-gke.1043002`. */
export function parseKubernetesVersion(text: string): KubernetesVersion | undefined {
  const [, major, minor, patch] = /^v?(\d{1,3})\.(\d{1,3})(?:\.(\d{1,4}))?(?:[-+][\w.+-]*)?$/.exec(text) ?? [];
  if (major === undefined || minor === undefined) return undefined;
  return { major: Number(major), minor: Number(minor), ...(patch !== undefined && { patch: Number(patch) }) };
}

/** Whether the version is older than 1.`minor`. An unknown version counts as a current one. */
export function isBefore(version: KubernetesVersion | undefined, minor: number): boolean {
  return version?.major === 1 && version.minor < minor;
}
