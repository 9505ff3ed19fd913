import type { FieldPath } from '../../../base/path.js';
import type { HookName } from '../../model/settings.js';
import type { Finding } from '../finding.js';
import type { RuleDoc } from '../rule.js';
import type { LivePod, LiveWorkload } from './state.js';

export interface LiveFinding extends Omit<Finding, 'remedy' | 'since'> {
  /** Published with the finding. */
  readonly properties?: Readonly<Record<string, string>>;
}

/** A finding's text holds no elapsed time: it would change a published report at every cycle. */
export interface LiveRule extends RuleDoc {
  check(workload: LiveWorkload, now: number): LiveFinding[];
}

export interface PodFault extends Omit<LiveFinding, 'rule'> {
  readonly cause: string;
  /** Reads on from "Pod NAME". */
  readonly message: string;
}

/** One finding for each cause and container, however many pods share it. It names the first of them. */
export function oncePerCause(
  rule: string,
  pods: readonly LivePod[],
  faultOf: (pod: LivePod) => PodFault | undefined,
): LiveFinding[] {
  const groups = new Map<string, { fault: PodFault; pod: string; others: number }>();
  for (const pod of pods.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    const fault = faultOf(pod);
    if (!fault) continue;
    const key = `${fault.cause}/${fault.container ?? ''}`;
    const group = groups.get(key);
    if (group) group.others++;
    else groups.set(key, { fault, pod: pod.name, others: 0 });
  }
  return [...groups.values()].map(({ fault: { cause, message, ...fault }, pod, others }) => ({
    ...fault,
    rule,
    message: `Pod ${pod}${others > 0 ? `, like ${others} more,` : ''} ${message}`,
    properties: { cause },
  }));
}

export function podSpecPath({ outlines }: LiveWorkload, ...field: FieldPath): FieldPath {
  return [...(outlines[0]?.specPath ?? ['spec']), ...field];
}

export function hookPath(workload: LiveWorkload, container: string, hook: HookName): FieldPath {
  const found = workload.outlines.flatMap(({ containers }) => containers).find(({ name }) => name === container);
  return found ? [...found.path, 'lifecycle', hook] : podSpecPath(workload);
}
