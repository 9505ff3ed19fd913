// What the engine must know of each namespace: its labels and its LimitRanges.
import * as z from 'zod';
import { hasStatus } from '../kube/client.js';
import { resourcePath } from '../kube/resources.js';
import { GracekeeperError } from '../base/errors.js';
import { INJECT_LABEL, limitRangeSchema, type Context, type LimitRange } from '../core/index.js';
import { LIMIT_RANGES, NAMESPACES } from './kinds.js';
import { isRefusal, reasonOf, type Gap, type Lister } from './lister.js';

const namespaceSchema = z.object({
  metadata: z.object({
    name: z.string(),
    labels: z.record(z.string(), z.string()).default({}),
    deletionTimestamp: z.string().optional(),
  }),
});

const placedLimitRange = limitRangeSchema.extend({ metadata: z.object({ namespace: z.string() }) });

type Namespace = z.infer<typeof namespaceSchema>['metadata'];

export interface Surroundings {
  contextOf: (namespace: string) => Context;
  /** Nothing can be created in these. */
  terminating: ReadonlySet<string>;
  gaps: Gap[];
  unknown: string[];
}

export async function readSurroundings(
  lister: Lister,
  base: Context,
  isGuarded: (namespace: string) => boolean,
): Promise<Surroundings> {
  const namespaces = new Map<string, Namespace>();
  const unknown = await readNamespaces(lister, ({ metadata }) => namespaces.set(metadata.name, metadata));
  lister.namespaces = namespaces.size > 0 ? [...namespaces.keys()] : [lister.client.namespace];

  const limitRanges = new Map<string, LimitRange[]>();
  const gaps = await lister.everywhere({
    resource: LIMIT_RANGES,
    schema: placedLimitRange,
    visit: ({ metadata: { namespace }, spec }) =>
      limitRanges.set(namespace, [...(limitRanges.get(namespace) ?? []), { spec }]),
  });

  const contexts = new Map<string, Context>();
  function contextOf(namespace: string): Context {
    const context = contexts.get(namespace) ?? {
      ...base,
      namespaceLabels: {
        ...namespaces.get(namespace)?.labels,
        ...(!isGuarded(namespace) && { [INJECT_LABEL]: 'disabled' }),
      },
      limitRanges: limitRanges.get(namespace),
    };
    contexts.set(namespace, context);
    return context;
  }

  return {
    contextOf,
    terminating: new Set([...namespaces.values()].filter((one) => one.deletionTimestamp).map(({ name }) => name)),
    gaps,
    unknown,
  };
}

/** Resolves with a sentence on what stays unknown, if anything does. */
async function readNamespaces(
  lister: Lister,
  visit: (one: z.infer<typeof namespaceSchema>) => void,
): Promise<string[]> {
  const { client, scope, signal } = lister;
  if (scope === undefined) {
    const refusal = await lister.within(undefined, { resource: NAMESPACES, schema: namespaceSchema, visit });
    if (!refusal) return [];
    const effect = `Their labels are unknown, and a kind that is refused cluster-wide is tried only in ${client.namespace}`;
    return [`not scanned: namespaces: ${reasonOf(refusal)}. ${effect}`];
  }
  try {
    visit(await client.get(resourcePath(NAMESPACES, undefined, scope), namespaceSchema, { signal }));
    return [];
  } catch (error) {
    if (hasStatus(error, 404)) throw new GracekeeperError('no-namespace', `${client.server} has no namespace ${scope}`);
    if (!isRefusal(error)) throw error;
    return [`not scanned: the labels of namespace ${scope}: ${error.message}`];
  }
}
