// The sidecar's requests and limits. They keep the pod's QoS class, suit its LimitRanges, take nothing from a quota, and
// leave an autoscaler's reading of CPU as it was.
import type { Context } from '../workload/facts.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { formatQuantity, MEBIBYTE, parseQuantity } from '../workload/quantity.js';
import type { ContainerSpec } from '../workload/schema.js';
import type { Workload } from '../workload/workload.js';
import { boundsOf, countedByQuota, defaultedResources, type Amounts, type Bounds } from './namespace-bounds.js';

/** A container's `resources`, with quantities as Kubernetes writes them. */
export type Resources = Partial<Record<'requests' | 'limits', Partial<Record<string, string>>>>;

const DISK = 'ephemeral-storage';
const RESOURCES = ['cpu', 'memory', DISK] as const;
const FIELDS = ['request', 'limit'] as const;

type Resource = (typeof RESOURCES)[number];
type Field = (typeof FIELDS)[number];

/** What the pod asks of one resource, and what its namespace allows. */
interface Usage {
  readonly resource: Resource;
  /** The amounts of each container in start order, with the defaults of the LimitRanges. */
  readonly amounts: readonly Amounts[];
  /** The same without the ordinary init containers, which a HorizontalPodAutoscaler does not count. */
  readonly lasting: readonly Amounts[];
  readonly pod: Amounts;
  /** Whether the API server will add up the containers' limits to a pod-level one, once admission is over. */
  readonly limitIsSummed: boolean;
  readonly bounds: Bounds;
  readonly podBounds: Bounds;
  /** Whether a quota counts the containers' amounts. It counts a pod-level amount in their place. */
  readonly counted: Readonly<Record<Field, boolean>>;
}

/** The pod's QoS class, or `pod-level` where its pod-level resources decide the class. */
type Qos = 'BestEffort' | 'Burstable' | 'Guaranteed' | 'pod-level';

/** The sidecar's size where it cannot be zero. Its memory holds the wrapper's copy, and its disk 50 MiB of log. */
const SIZE = {
  cpu: { request: 10, limit: 100 },
  memory: { request: 16 * MEBIBYTE, limit: 32 * MEBIBYTE },
  [DISK]: { request: 100 * MEBIBYTE, limit: 100 * MEBIBYTE },
};
/** The part of the pod's CPU request that the sidecar's should stay within, and the least limit that it starts well on. */
const CPU_SHARE = 1 / 20;
const LEAST_CPU_LIMIT = 25;
/** The disk that GKE Autopilot gives a container that requests none, and the most that it usually allows a pod. */
const AUTOPILOT_DISK = { default: 1024 * MEBIBYTE, most: 10 * 1024 * MEBIBYTE };

function amountsOf(resources: ContainerSpec['resources'], resource: Resource, defaults?: Amounts): Amounts {
  const limit = parseQuantity(resource, resources?.limits?.[resource]);
  // The API server copies a limit to a missing request before it applies a LimitRange.
  const request = parseQuantity(resource, resources?.requests?.[resource]) ?? limit;
  return { request: request ?? defaults?.request, limit: limit ?? defaults?.limit };
}

function usageOf({ containers, template }: Workload, resource: Resource, context: Context): Usage {
  const bounds = boundsOf(context, 'Container', resource);
  const amounts = containers.map(({ spec }) => amountsOf(spec.resources, resource, bounds.defaults));
  const pod = amountsOf(template.spec.resources, resource);
  const lacksLimit = pod.request !== undefined && pod.limit === undefined;
  const quota = countedByQuota(context, template.spec, resource);
  return {
    resource,
    amounts,
    lasting: amounts.filter((_, index) => containers[index]?.role !== 'init'),
    pod,
    limitIsSummed: lacksLimit && !isBefore(context.kubernetesVersion, 37) && amounts.every(({ limit }) => limit),
    bounds,
    podBounds: boundsOf(context, 'Pod', resource),
    counted: { request: quota.request && pod.request === undefined, limit: quota.limit && pod.limit === undefined },
  };
}

function qosOf(usages: readonly Usage[]): Qos {
  const deciding = usages.filter(({ resource }) => resource !== DISK);
  if (deciding.some(({ pod }) => pod.request !== undefined)) return 'pod-level';
  const amounts = deciding.flatMap((usage) => usage.amounts);
  if (amounts.every(({ request, limit }) => !request && !limit)) return 'BestEffort';
  return amounts.every(({ request, limit }) => Boolean(limit) && request === limit) ? 'Guaranteed' : 'Burstable';
}

/** Whether the sidecar has to name an amount. Quotas, policies and autoscalers all want one on every container or none. */
function mustSet(field: Field, usage: Usage, qos: Qos): boolean {
  const { resource, bounds } = usage;
  if (bounds.defaults[field] !== undefined || bounds.ratio < Infinity || usage.limitIsSummed) return true;
  // If a zero were the pod's only limit on disk, the kubelet would take it for the pod's total and evict the pod.
  if (resource === DISK) return usage.amounts.every(({ limit }) => limit);
  const models = field === 'request' ? usage.lasting : usage.amounts;
  return qos !== 'pod-level' && (usage.counted[field] || models.every((each) => each[field] !== undefined));
}

/** Whether the amount is better left at zero, which as a limit means that there is none. */
function prefersZero(field: Field, { resource, counted, podBounds, limitIsSummed }: Usage, qos: Qos): boolean {
  if (field === 'limit' && limitIsSummed) return false;
  if (resource === 'cpu' || counted[field]) return true;
  if (resource === 'memory') return qos === 'BestEffort';
  return field === 'request' || podBounds.max < Infinity || podBounds.ratio < Infinity;
}

/** The limit where it cannot be zero. Under a `ratio` it brings a request, and is therefore kept small. */
function nonZeroLimit({ resource, amounts, lasting }: Usage, ratio: number): number {
  const { limit } = SIZE[resource];
  if (ratio === Infinity) return resource === DISK ? Math.max(...amounts.map((each) => each.limit ?? 0)) : limit;
  if (resource !== 'cpu') return limit;
  // An autoscaler divides a pod's use by all its requests, so a large idle one can keep a busy pod under its target.
  const requested = lasting.reduce((sum, { request = 0 }) => sum + request, 0);
  return Math.min(Math.max(Math.floor(requested * CPU_SHARE * ratio), LEAST_CPU_LIMIT), limit);
}

/** GKE Autopilot replaces a request that is missing or zero with its own large default, and bills the pod for it. */
function choose(usage: Usage, qos: Qos, isAutopilot: boolean): Amounts {
  const { resource, bounds } = usage;
  const ratio = qos === 'Guaranteed' && resource !== DISK ? 1 : bounds.ratio;
  const isZero = (field: Field): boolean => !isAutopilot && prefersZero(field, usage, qos);
  const within = (value: number): number => Math.min(Math.max(value, bounds.min), bounds.max);
  const hasNoLimit = isZero('limit') && ratio === Infinity && bounds.min === 0;
  const limit = mustSet('limit', usage, qos) ? within(hasNoLimit ? 0 : nonZeroLimit(usage, ratio)) : undefined;
  if (!isAutopilot && !mustSet('request', usage, qos)) return { request: undefined, limit };
  const request = Math.max(within(isZero('request') ? 0 : SIZE[resource].request), Math.ceil((limit ?? 0) / ratio));
  return { request: Math.min(request, limit ?? Infinity), limit };
}

/** What the other containers need at their peak: an ordinary init container runs only beside earlier sidecars. */
function peak({ containers }: Workload, { amounts }: Usage, field: Field): number {
  let running = 0;
  let highest = 0;
  containers.forEach(({ role }, index) => {
    const amount = amounts[index]?.[field] ?? 0;
    highest = Math.max(highest, running + amount);
    if (role !== 'init') running += amount;
  });
  return highest;
}

function fitsPod(workload: Workload, usage: Usage, own: Amounts): boolean {
  const request = peak(workload, usage, 'request') + (own.request ?? 0);
  const limit = peak(workload, usage, 'limit') + (own.limit ?? 0);
  const { pod, podBounds, limitIsSummed } = usage;
  // A sum that grew past the pod's request would cost the pod its Guaranteed class.
  const outgrows = (total: number): boolean => total > (pod.request ?? Infinity);
  if (limitIsSummed && outgrows(limit) && !outgrows(limit - (own.limit ?? 0))) return false;
  if (pod.request !== undefined) return request <= pod.request && (own.limit ?? 0) <= (pod.limit ?? Infinity);
  const { max, ratio } = podBounds;
  return Math.max(request, limit) <= max && (ratio === Infinity || limit <= request * ratio);
}

/** What a quota has left now does not matter: the pod that finds it full would be a later one, and would be refused. */
function takesFromQuota(workload: Workload, usage: Usage, own: Amounts, isSidecar: boolean): boolean {
  // An ordinary init container has ended before the others start, so it adds nothing while it is the smaller.
  const free = (field: Field): number => (isSidecar ? 0 : peak(workload, usage, field));
  return FIELDS.some((field) => usage.counted[field] && (own[field] ?? 0) > free(field));
}

function outgrowsAutopilot({ resource, lasting }: Usage, own: Amounts): boolean {
  const total = lasting.reduce((sum, { request = AUTOPILOT_DISK.default }) => sum + request, 0);
  // A pod that is past the usual maximum already is of a class that has a higher one.
  return resource === DISK && total <= AUTOPILOT_DISK.most && total + (own.request ?? 0) > AUTOPILOT_DISK.most;
}

/** The zeros that turn down a LimitRange's default devices, such as a GPU, or undefined if it allows no zero. */
function declineDevices(context: Context): Resources | undefined {
  const devices = defaultedResources(context).filter((name) => !RESOURCES.some((resource) => resource === name));
  const bounds = devices.map((name) => boundsOf(context, 'Container', name));
  if (bounds.some(({ min, ratio }) => min > 0 || ratio < Infinity)) return undefined;
  const zeros = Object.fromEntries(devices.map((name) => [name, '0']));
  return devices.length > 0 ? { requests: zeros, limits: { ...zeros } } : {};
}

/** The sidecar's requests and limits, or undefined if adding it could get this pod or a later one refused. */
export function sidecarResources(workload: Workload, context: Context, isSidecar: boolean): Resources | undefined {
  const isAutopilot = context.policy.provider === 'gke-autopilot';
  const usages = RESOURCES.map((resource) => usageOf(workload, resource, context));
  const qos = qosOf(usages);
  const resources = declineDevices(context);
  if (!resources) return undefined;
  for (const usage of usages) {
    const { resource } = usage;
    const own = choose(usage, qos, isAutopilot);
    const isStarved = resource === 'memory' && own.limit && own.limit < SIZE.memory.limit;
    if (isStarved || !fitsPod(workload, usage, own) || takesFromQuota(workload, usage, own, isSidecar))
      return undefined;
    if (isAutopilot && outgrowsAutopilot(usage, own)) return undefined;
    for (const field of FIELDS) {
      if (own[field] !== undefined) (resources[`${field}s`] ??= {})[resource] = formatQuantity(resource, own[field]);
    }
  }
  return resources;
}

/** Whether a sidecar that is already in the pod leaves out a request or limit that it should have. */
export function lacksAny(present: ContainerSpec['resources'], { requests, limits }: Resources): boolean {
  return RESOURCES.some((resource) => {
    const { request, limit } = amountsOf(present, resource);
    return (requests?.[resource] && request === undefined) || (limits?.[resource] && limit === undefined);
  });
}
