// The sidecar's requests and limits. They must keep the pod's QoS class, and suit any quota, LimitRange and autoscaler.
import type { Context } from '../workload/facts.js';
import { isBefore } from '../workload/kubernetes-version.js';
import type { ContainerSpec, LimitRange } from '../workload/schema.js';
import type { Workload } from '../workload/workload.js';
import { autopilotDisk, isAutopilot } from './autopilot.js';
import { limitsOn } from './limit-ranges.js';
import { declineDefaults } from './other-resources.js';
import { formatQuantity, MEBIBYTE, parseQuantity, type ComputeResource } from './quantity.js';

/** A container's `resources`, with quantities as Kubernetes writes them. */
export type Resources = Partial<Record<'requests' | 'limits', Partial<Record<string, string>>>>;

interface Amounts {
  readonly request: number | undefined;
  readonly limit: number | undefined;
}

interface Bounds {
  readonly min: number;
  readonly max: number;
  readonly ratio: number;
  /** Whether every container must have a request, or a limit: the API server fills it in, or needs it for a ratio. */
  readonly required: Readonly<Record<keyof Amounts, boolean>>;
}

/** What each container, in start order, and the pod as a whole ask of one resource. */
interface Usage {
  readonly resource: ComputeResource;
  readonly amounts: readonly Amounts[];
  /** The same without the ordinary init containers, which a HorizontalPodAutoscaler does not count. */
  readonly lasting: readonly Amounts[];
  readonly pod: Amounts;
  /** Whether the API server will add up the containers' limits to a pod-level one, once admission is over. */
  readonly limitIsSummed: boolean;
}

/** The pod's QoS class, or `pod-level` where its pod-level resources alone decide the class and meet a quota. */
type Qos = 'BestEffort' | 'Burstable' | 'Guaranteed' | 'pod-level';

const UNBOUNDED: Bounds = { min: 0, max: Infinity, ratio: Infinity, required: { request: false, limit: false } };
const RESOURCES = ['cpu', 'memory'] as const;
/** The sidecar's usual size. A lower CPU limit would slow the pod's start, and the memory holds the wrapper's copy too. */
const WANTED = {
  cpu: { request: 10, limit: 100 },
  memory: { request: 16 * MEBIBYTE, limit: 32 * MEBIBYTE },
};
/** The part of the pod's CPU request that the sidecar's should stay within, and the least limit that it starts well on. */
const CPU_SHARE = 1 / 20;
const LEAST_CPU_LIMIT = 25;

function amountsOf(resources: ContainerSpec['resources'], resource: ComputeResource): Amounts {
  const limit = parseQuantity(resource, resources?.limits?.[resource]);
  // The API server copies a limit to a missing request.
  return { request: parseQuantity(resource, resources?.requests?.[resource]) ?? limit, limit };
}

function boundsOf(ranges: readonly LimitRange[], type: 'Container' | 'Pod', resource: ComputeResource): Bounds {
  if (ranges.length === 0) return UNBOUNDED;
  const items = limitsOn(type, ranges);
  const all = (field: 'min' | 'max' | 'default' | 'defaultRequest'): number[] =>
    items.flatMap((item) => parseQuantity(resource, item[field]?.[resource]) ?? []);
  const ratios = items.map((item) => (parseQuantity('cpu', item.maxLimitRequestRatio?.[resource]) ?? Infinity) / 1000);
  const ratio = Math.min(...ratios);
  const demands = (field: 'default' | 'defaultRequest'): boolean => ratio < Infinity || all(field).length > 0;
  return {
    min: Math.max(0, ...all('min')),
    max: Math.min(...all('max')),
    ratio,
    required: { request: demands('defaultRequest'), limit: demands('default') },
  };
}

function usageOf({ containers, template }: Workload, resource: ComputeResource, { kubernetesVersion }: Context): Usage {
  const amounts = containers.map(({ spec }) => amountsOf(spec.resources, resource));
  const lasting = amounts.filter((_, index) => containers[index]?.role !== 'init');
  const pod = amountsOf(template.spec.resources, resource);
  const lacksLimit = pod.request !== undefined && pod.limit === undefined;
  const limitIsSummed = lacksLimit && !isBefore(kubernetesVersion, 37) && amounts.every(({ limit }) => limit);
  return { resource, amounts, lasting, pod, limitIsSummed };
}

function qosOf(usages: readonly Usage[], context: Context): Qos {
  if (usages.some(({ pod }) => pod.request !== undefined)) return 'pod-level';
  const all = (holds: (amounts: Amounts) => boolean): boolean => usages.every(({ amounts }) => amounts.every(holds));
  // Autopilot fills in what a container does not request, so no pod stays BestEffort there.
  if (!isAutopilot(context) && all(({ request, limit }) => !request && !limit)) return 'BestEffort';
  return all(({ request, limit }) => Boolean(limit) && request === limit) ? 'Guaranteed' : 'Burstable';
}

/**
 * An autoscaler divides a pod's use by all its requests, so a large idle one can keep a busy pod under its target for
 * good. Where the limit may be only `ratio` times the request, it is therefore the limit that gives way.
 */
function wantedLimit({ resource, lasting }: Usage, ratio: number): number {
  const { limit } = WANTED[resource];
  if (resource !== 'cpu' || ratio === Infinity) return limit;
  const requested = lasting.reduce((sum, { request = 0 }) => sum + request, 0);
  return Math.min(Math.max(Math.floor(requested * CPU_SHARE * ratio), LEAST_CPU_LIMIT), limit);
}

function choose(usage: Usage, qos: Qos, bounds: Bounds): Amounts {
  const { resource, amounts, lasting } = usage;
  // An autoscaler stops scaling a workload if one lasting container has no request.
  const models = { request: lasting, limit: amounts };
  const needs = (field: keyof Amounts): boolean =>
    bounds.required[field] ||
    usage.limitIsSummed ||
    (qos !== 'pod-level' && models[field].every((each) => each[field] !== undefined));
  const within = (value: number): number =>
    Math.min(Math.max(qos === 'BestEffort' ? 0 : value, bounds.min), bounds.max);
  const ratio = qos === 'Guaranteed' ? 1 : bounds.ratio;
  const limit = needs('limit') ? within(wantedLimit(usage, ratio)) : undefined;
  const least = Math.ceil((limit ?? 0) / ratio);
  return { request: needs('request') ? Math.max(within(WANTED[resource].request), least) : undefined, limit };
}

/** What the other containers need at their peak: an ordinary init container runs only beside earlier sidecars. */
function peak({ containers }: Workload, { amounts }: Usage, field: keyof Amounts): number {
  let running = 0;
  let highest = 0;
  containers.forEach(({ role }, index) => {
    const amount = amounts[index]?.[field] ?? 0;
    highest = Math.max(highest, running + amount);
    if (role !== 'init') running += amount;
  });
  return highest;
}

function fitsPod(workload: Workload, usage: Usage, own: Amounts, bounds: Bounds): boolean {
  const request = peak(workload, usage, 'request') + (own.request ?? 0);
  const limit = peak(workload, usage, 'limit') + (own.limit ?? 0);
  const { pod, limitIsSummed } = usage;
  // A sum that grew past the pod's request would cost the pod its Guaranteed class.
  const outgrows = (total: number): boolean => total > (pod.request ?? Infinity);
  if (limitIsSummed && outgrows(limit) && !outgrows(limit - (own.limit ?? 0))) return false;
  if (pod.request !== undefined) return request <= pod.request && (own.limit ?? 0) <= (pod.limit ?? Infinity);
  return Math.max(request, limit) <= bounds.max && (bounds.ratio === Infinity || limit <= request * bounds.ratio);
}

/** The sidecar's requests and limits, or undefined if there is no room and adding it would get the pod refused. */
export function sidecarResources(workload: Workload, context: Context): Resources | undefined {
  const ranges = context.limitRanges ?? [];
  const usages = RESOURCES.map((resource) => usageOf(workload, resource, context));
  const qos = qosOf(usages, context);
  const resources = declineDefaults(ranges);
  const disk = autopilotDisk(workload, context);
  if (!resources || !disk) return undefined;
  if (isAutopilot(context)) resources.requests = { ...resources.requests, ...disk };
  for (const usage of usages) {
    const { resource } = usage;
    const bounds = boundsOf(ranges, 'Container', resource);
    const required = { ...bounds.required, request: bounds.required.request || isAutopilot(context) };
    const own = choose(usage, qos, { ...bounds, required });
    const starved = resource === 'memory' && own.limit && own.limit < WANTED.memory.limit;
    if (starved || !fitsPod(workload, usage, own, boundsOf(ranges, 'Pod', resource))) return undefined;
    if (own.request !== undefined) (resources.requests ??= {})[resource] = formatQuantity(resource, own.request);
    if (own.limit !== undefined) (resources.limits ??= {})[resource] = formatQuantity(resource, own.limit);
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
