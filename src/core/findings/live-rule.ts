import { groupBy } from '../../base/group-by.js';
import type { FieldPath } from '../../base/path.js';
import type { Analysis } from '../engine.js';
import type { DisruptionBudget } from '../workload/disruption-budgets.js';
import type { HookName } from '../workload/settings.js';
import type { RecordedStop } from '../workload/stop-report.js';
import type { Handler, Labels } from '../workload/workload.js';
import type { Skip } from '../injection/plan.js';
import type { Fault } from './finding.js';
import type { RuleDoc } from './rule.js';
import type { HookDigests } from '../pod/digests.js';
import type { EndsWithApp } from '../pod/prestop.js';
import type { HookRunSeen } from '../pod/sidecar-record.js';
import type { FailedHook, NodeState, PodEvent } from '../pod/evidence.js';
import type { PodState } from '../pod/state.js';

/** A pod that has just been listed, as it is offered to each rule. */
export interface PodCandidate {
  readonly pod: PodState;
  readonly now: number;
  /** Whether someone has asked about this very pod, so that it is kept whatever its state. */
  readonly asked?: boolean;
  /** Whether the webhook sees the pods of this namespace. */
  readonly behindWebhook: boolean;
  readonly namespaceLabels?: Labels | undefined;
  /** Gives the analysis of the pod, unless its spec is invalid. The first call takes time, so a rule makes it last. */
  readonly analysis: () => Analysis | undefined;
}

/** A postStart hook of a running pod. */
export interface PostStartHook {
  readonly handler: Handler['type'];
  /** How long the hook may run before it counts as stuck. */
  readonly allowedSeconds: number;
  /** The most time that the hook visibly takes, which is Infinity if that cannot be told. */
  readonly neededSeconds: number;
  readonly wrapped: boolean;
  /** Whether the sidecar ends the hook by itself once the watcher says that the pod has to stop. */
  readonly endsAtDelete: boolean;
  /** Whether a startup probe waits for the hook, so that the kubelet does not. */
  readonly handedOver: boolean;
  /** Whether the pod has a running sidecar that can end the hook. */
  readonly releasable: boolean;
}

/** The most serious thing that a pod lacks: its hooks' timeouts (`limits`), its drain delay or its record. Or why it was skipped. */
export type MissedInjection = 'limits' | 'delay' | 'record' | 'no-room' | Skip;

/** A pod that at least one rule wanted a closer look at. */
export interface ObservedPod extends PodState {
  /** Whether one of those rules reads its events and its node. */
  readonly needsEvidence: boolean;
  /** The postStart hooks, by the name of their container. */
  readonly postStarts: ReadonlyMap<string, PostStartHook>;
  /** What injection should have given the pod, and has not. */
  readonly missed?: MissedInjection | undefined;
  /** The disruption budget that allows no eviction while this pod is unready. */
  readonly spentBudget?: DisruptionBudget | undefined;
  /** The node and the events are absent where they were not needed, or could not be read. */
  readonly node?: NodeState | undefined;
  readonly events?: readonly PodEvent[] | undefined;
  /** The containers that seem to be there only to serve the others. */
  readonly helpers: readonly string[];
  /** The hooks that were seen from inside the pod, if anyone could look. */
  readonly hookRuns?: readonly HookRunSeen[] | undefined;
}

/** A hook that an event, or a report published after one, says has failed, with the digest that it had then. */
export interface HookFailure extends FailedHook {
  readonly digest: string;
}

/** What the live rules know of a pod template: where its fields are, and which hooks it has. */
export interface LiveTemplate {
  readonly specPath: FieldPath;
  readonly jobPath: FieldPath | undefined;
  readonly digests: HookDigests;
  /** Whether the template itself shows that its pods cannot get the drain delay that is asked for. */
  readonly skipsDelay: boolean;
  /** `longestTimeout` is what the timeout of a postStart can grow to, if it doubles after each kill. */
  readonly containers: readonly {
    name: string;
    path: FieldPath;
    endsWithApp: EndsWithApp | undefined;
    longestTimeout: number | undefined;
  }[];
}

/** A top owner, such as a Deployment or a custom resource, with what was observed of the pods below it. */
export interface LiveWorkload {
  /** The API version, kind and name may come from an ownerReference, which can hold any text. */
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly namespace: string;
  /** A custom resource may have several pod templates, or none. */
  readonly templates: readonly LiveTemplate[];
  readonly pods: readonly ObservedPod[];
  readonly hookFailures: readonly HookFailure[];
  /** The recorded stops that count for one of its templates. */
  readonly stops: readonly RecordedStop[];
  /** Whether someone is asking about it right now. The rules then wait for no threshold, and may say how long it has been. */
  readonly asked?: boolean;
  /** The last event that says why its controller cannot create a pod, if it has created none since. */
  readonly refusal?: PodEvent | undefined;
}

/** A fault in running pods. Unless someone asked, it gives no elapsed time, which would change a report at every scan. */
export interface LiveFault extends Fault {
  /** These are published with the finding. */
  readonly properties?: Readonly<Record<string, string>>;
  /** The pods that share the fault, where there are several. */
  readonly pods?: readonly string[];
}

/** A rule on what is happening in a cluster. Only `audit` and `why` run these. */
export interface LiveRule extends RuleDoc {
  /** Whether the rule wants a closer look at a pod. It is asked of every pod, and one that no rule wants is dropped. */
  wants?(candidate: PodCandidate): boolean;
  /** Whether the events and the node of the pods that it wants are to be fetched. */
  readonly needsEvidence?: true;
  check(workload: LiveWorkload, now: number): LiveFault[];
}

/** A fault in one pod. Its message reads on from "Pod NAME". */
export interface PodFault extends Fault {
  readonly cause: string;
}

/** Gives one fault for each cause and container, however many pods share it, and names the first of those pods. */
export function oncePerCause(
  pods: readonly ObservedPod[],
  faultsOf: (pod: ObservedPod) => PodFault | readonly PodFault[] | undefined,
): LiveFault[] {
  const faults = pods
    .toSorted((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((pod) => [faultsOf(pod) ?? []].flat().map((fault) => ({ ...fault, pod: pod.name })));
  const groups = groupBy(faults, ({ cause, severity, container = '' }) => `${cause}/${severity}/${container}`);
  return [...groups.values()].map((group) => {
    const [{ pod, cause, ...fault }, ...others] = group;
    const found = { ...fault, message: `Pod ${pod} ${fault.message}`, properties: { cause } };
    if (others.length === 0) return found;
    const message = `${found.message} The same goes for ${others.length} other ${others.length > 1 ? 'pods' : 'pod'}.`;
    return { ...found, message, pods: group.map((one) => one.pod) };
  });
}

/** A pod as kubectl's commands name it. */
export function targetOf({ name, namespace }: PodState): string {
  return `${name} -n ${namespace}`;
}

export function podSpecPath({ templates }: LiveWorkload): FieldPath {
  return templates[0]?.specPath ?? ['spec'];
}

export function hookPath(workload: LiveWorkload, container: string, hook: HookName): FieldPath {
  const path = workload.templates.flatMap(({ containers }) => containers).find(({ name }) => name === container)?.path;
  return path ? [...path, 'lifecycle', hook] : podSpecPath(workload);
}
