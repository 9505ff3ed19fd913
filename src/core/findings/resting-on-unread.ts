// What may be concluded of a pod when some of its commands were too much work to read.
import type { AnalysedPod } from '../container/pod.js';
import type { Finding } from './finding.js';

/** Rules may warn of a hook of which they cannot tell, but give an error only for what is certain. */
export function restingOnUnread(findings: Finding[], { hooks, unread }: AnalysedPod): Finding[] {
  if (!hooks.some(({ handler }) => handler.type === 'exec' && unread.includes(handler.command))) return findings;
  return findings.map((finding) => (finding.severity === 'error' ? finding : { ...finding, unsure: true }));
}

/** Whether a command went unread in one pod that the other has read, or does not have. */
export function hidesMore(pod: AnalysedPod, other: AnalysedPod): boolean {
  const unreadInOther = new Set(other.unread.map((command) => JSON.stringify(command)));
  return pod.unread.some((command) => !unreadInOther.has(JSON.stringify(command)));
}
