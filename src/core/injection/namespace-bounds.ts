// What a namespace's LimitRanges and ResourceQuotas ask of a pod's resources.
import type { Context } from '../workload/facts.js';
import type { LimitRange, ResourceQuota } from '../workload/namespace-limits.js';
import { parseQuantity } from '../workload/quantity.js';
import type { PodSpec } from '../workload/schema.js';

/** A request and a limit of one resource, in millicores, bytes or devices. */
export interface Amounts {
  readonly request: number | undefined;
  readonly limit: number | undefined;
}

/** What all the LimitRanges together ask of one resource. */
export interface Bounds {
  readonly min: number;
  readonly max: number;
  /** The most that a limit may be, as a multiple of its request. A LimitRange that sets one refuses a zero. */
  readonly ratio: number;
  /** What a container gets that names no amount. */
  readonly defaults: Amounts;
}

type Item = NonNullable<NonNullable<LimitRange['spec']>['limits']>[number];

function itemsOf({ limitRanges = [] }: Context, type: 'Container' | 'Pod'): Item[] {
  return limitRanges.flatMap(({ spec }) => spec?.limits ?? []).filter((item) => item.type === type);
}

export function boundsOf(context: Context, type: 'Container' | 'Pod', resource: string): Bounds {
  const items = itemsOf(context, type);
  const all = (field: 'min' | 'max' | 'default' | 'defaultRequest'): number[] =>
    items.flatMap((item) => parseQuantity(resource, item[field]?.[resource]) ?? []);
  // A ratio is a quantity too, and reading it as CPU keeps its thousandths.
  const ratios = items.map((item) => (parseQuantity('cpu', item.maxLimitRequestRatio?.[resource]) ?? Infinity) / 1000);
  // The API server fills in missing defaults in this way, but a LimitRange from a file has not been through it.
  const limit = all('default')[0] ?? all('max')[0];
  const request = all('defaultRequest')[0] ?? limit ?? all('min')[0];
  return {
    min: Math.max(0, ...all('min')),
    max: Math.min(...all('max')),
    ratio: Math.min(...ratios),
    defaults: { request, limit },
  };
}

/** The resources that a LimitRange gives to every container that does not name them. */
export function defaultedResources(context: Context): string[] {
  return itemsOf(context, 'Container').flatMap((item) =>
    Object.keys({ ...item.min, ...item.max, ...item.default, ...item.defaultRequest }),
  );
}

/** A scope that we do not work out is taken to match, since a needless zero is better than a refused pod. */
function appliesTo(pod: PodSpec, { spec }: ResourceQuota): boolean {
  const listed = (spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: 'Exists', values: [] }));
  return [...(spec?.scopeSelector?.matchExpressions ?? []), ...listed].every(({ scopeName, operator, values }) => {
    if (scopeName === 'Terminating') return Boolean(pod.activeDeadlineSeconds);
    if (scopeName === 'NotTerminating') return !pod.activeDeadlineSeconds;
    if (scopeName !== 'PriorityClass') return true;
    const name = pod.priorityClassName;
    const isNamed = Boolean(name) && (!values?.length || values.some((value) => value === name));
    return isNamed === (operator === 'In' || operator === 'Exists');
  });
}

/** Whether a ResourceQuota counts this pod's request of a resource, and its limit. */
export function countedByQuota(context: Context, pod: PodSpec, resource: string): Record<keyof Amounts, boolean> {
  const keys = (context.resourceQuotas ?? []).flatMap((quota) =>
    appliesTo(pod, quota) ? Object.keys(quota.spec?.hard ?? {}) : [],
  );
  return {
    request: keys.includes(resource) || keys.includes(`requests.${resource}`),
    limit: keys.includes(`limits.${resource}`),
  };
}
