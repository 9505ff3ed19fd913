import type { WorkloadResult } from './result.js';
import { sha256 } from '../base/sha256.js';

/** The fields that tell one workload from another across runs. */
export type WorkloadIdentity = Pick<WorkloadResult, 'kind' | 'name' | 'namespace' | 'uid' | 'file'>;

function digest(parts: readonly unknown[]): string {
  return sha256(JSON.stringify(parts), 'hex').slice(0, 32);
}

export function workloadFingerprint({ uid, kind, name, namespace, file }: WorkloadIdentity): string {
  return digest(uid === undefined ? [file, kind, namespace, name] : [uid]);
}

/** Gives each finding a fingerprint that survives a change of wording, of line and of the containers' order. */
export function findingFingerprints(workload: WorkloadResult): string[] {
  const owner = workloadFingerprint(workload);
  const occurrences = new Map<string, number>();
  return workload.findings.map(({ rule, container, path }) => {
    const key = JSON.stringify([rule, container, path.filter((step) => typeof step === 'string')]);
    const occurrence = occurrences.get(key) ?? 0;
    occurrences.set(key, occurrence + 1);
    return digest([owner, key, occurrence]);
  });
}
