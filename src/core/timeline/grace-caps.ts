// How much grace a policy, a kubelet or a platform will give.
import { MAX_DURATION_SECONDS } from '../../base/duration.js';
import type { Context } from '../workload/facts.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { isPinnedToAny } from '../workload/placement.js';
import type { Provider, Severity } from '../workload/policy.js';
import type { PodSpec } from '../workload/schema.js';
import type { Workload } from '../workload/workload.js';
import { DEFAULT_GRACE_SECONDS, graceOf } from './grace.js';
import {
  DO_NOT_EVICT,
  SCALE_DOWN_SECONDS,
  GKE_SCALE_DOWN_SECONDS,
  SCALES_DOWN,
  SPOT_NOTICE_SECONDS,
  SPOT_LABELS,
} from '../catalog/platforms.js';

/** The most grace that something will give. Asking for more is a fault of this severity. */
export interface GraceCap {
  readonly severity: Severity;
  readonly seconds: number;
  /** The words that come before the number, such as "cluster-autoscaler gives". */
  readonly source: string;
  /** Whether it holds only when an autoscaler evicts the pod, which the pod can forbid. */
  readonly byAutoscaler?: true;
}

/** Above this a grace period counts as long. */
export const LONG_GRACE_SECONDS = 120;

const SHORTEST_NOTICE_FIRST = [...new Set(Object.values(SPOT_NOTICE_SECONDS))].sort((a, b) => a - b);

/** What the nodes that a pod is pinned to mean for its grace period, on one provider's cluster. */
interface Nodes {
  readonly provider: Provider | null;
  readonly spotNotice: number | undefined;
  readonly areKarpenters: boolean;
}

/** The advice of each finding asks for this, and working it out reads the pod's whole selector and affinity. */
const knownNodes = new WeakMap<PodSpec, Nodes>();

function nodesOf({ template: { spec } }: Workload, { policy: { provider } }: Context): Nodes {
  const known = knownNodes.get(spec);
  if (known && known.provider === provider) return known;
  const areKarpenters = isPinnedToAny(spec, (label) => label.startsWith('karpenter.sh/'));
  const nodes = { provider, spotNotice: spotNotice(spec, provider), areKarpenters };
  knownNodes.set(spec, nodes);
  return nodes;
}

/** The notice of the spot nodes that the pod is pinned to. Where it has a choice among them, the longest counts. */
function spotNotice(spec: PodSpec, provider: Provider | null): number | undefined {
  const noticeOf = (label: string, value: string): number => {
    const spot = SPOT_LABELS.find((each) => each.label === label && each.value === value);
    return spot ? SPOT_NOTICE_SECONDS[spot.provider ?? provider ?? 'eks'] : Infinity;
  };
  return SHORTEST_NOTICE_FIRST.find((seconds) =>
    isPinnedToAny(spec, (label, value) => noticeOf(label, value) <= seconds),
  );
}

/** The seconds that injection may add to the grace period. Beyond a spot node's notice they would be taken from it. */
export function roomToRaiseGrace(workload: Workload, context: Context): number {
  const { injection, maxGracePeriodSeconds, provider } = context.policy;
  if (injection.addReserve === false) return 0;
  const caps = [
    maxGracePeriodSeconds ?? Infinity,
    nodesOf(workload, context).spotNotice ?? Infinity,
    provider === 'gke-autopilot' ? SCALE_DOWN_SECONDS : MAX_DURATION_SECONDS,
  ];
  return Math.min(...caps) - graceOf(workload);
}

/** The cap that this grace period is above: one that is known to hold, or else the tightest. */
export function exceededCap(grace: number, workload: Workload, context: Context): GraceCap | undefined {
  const { policy, kubernetesVersion: version } = context;
  const most = policy.maxGracePeriodSeconds ?? Infinity;
  if (Math.min(grace, most) > 120 && version?.major === 1 && version.minor === 3 && (version.patch ?? Infinity) <= 5) {
    return { severity: 'error', seconds: 120, source: 'a kubelet of 1.3.0 to 1.3.5 fails above' };
  }
  if (grace > most) return { severity: 'error', seconds: most, source: 'the policy allows' };
  if (grace <= DEFAULT_GRACE_SECONDS) return undefined;
  const notice = nodesOf(workload, context).spotNotice ?? Infinity;
  if (grace > notice)
    return { severity: 'warning', seconds: notice, source: 'the spot nodes that it is pinned to give' };
  const cap = scaleDownCap(workload, context);
  return cap && grace > cap.seconds ? cap : undefined;
}

/** What an autoscaler gives when it removes the node. Karpenter by default waits for as long as the pod asks. */
function scaleDownCap(workload: Workload, context: Context): GraceCap | undefined {
  const [{ template }, { provider }, version] = [workload, context.policy, context.kubernetesVersion];
  if (DO_NOT_EVICT.some(([key, value]) => template.metadata.annotations[key] === value)) return undefined;
  if (nodesOf(workload, context).areKarpenters) return undefined;
  const isLongOnGke =
    provider === 'gke' && !isBefore(version, 32) && !(version?.minor === 32 && (version.patch ?? 7) < 7);
  const source = provider ? SCALES_DOWN[provider] : 'cluster-autoscaler by default gives';
  return {
    severity: 'warning',
    seconds: isLongOnGke ? GKE_SCALE_DOWN_SECONDS : SCALE_DOWN_SECONDS,
    source,
    byAutoscaler: true,
  };
}
