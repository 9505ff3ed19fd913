// What the scheduler reads of a node, a pod and a volume. Preferences are left out, since they stop no pod from running.
import * as z from 'zod';
import { labelSelectorSchema, requireLabels, requirementsSchema, type Requirement } from '../../base/label-selector.js';
import { parseQuantity } from '../workload/quantity.js';

const text = z.string().default('');
const labels = z.record(z.string(), z.string()).default({});
const list = <Item extends z.ZodType>(item: Item): z.ZodDefault<z.ZodArray<Item>> => z.array(item).default([]);

const amounts = labels.transform(
  (all) => new Map(Object.entries(all).map(([resource, amount]) => [resource, parseQuantity(resource, amount) ?? 0])),
);
const resources = z.object({ requests: amounts }).prefault({});
const taint = z.object({ key: text, value: text, effect: text });

/** Reads a node selector as its alternatives. A node's name is among its labels here, as `metadata.name`. */
const nodeSelector = z
  .object({
    nodeSelectorTerms: list(z.object({ matchExpressions: requirementsSchema, matchFields: requirementsSchema })),
  })
  .transform(({ nodeSelectorTerms }) =>
    nodeSelectorTerms.map((term) => [...term.matchExpressions, ...term.matchFields]),
  );

export const CORDON = { key: 'node.kubernetes.io/unschedulable', value: '', effect: 'NoSchedule' };

export const schedulableNodeSchema = z
  .object({
    metadata: z.object({ name: z.string(), labels }),
    spec: z.object({ unschedulable: z.boolean().optional(), taints: list(taint) }).prefault({}),
    status: z.object({ allocatable: amounts, conditions: list(z.object({ type: text, status: text })) }).prefault({}),
  })
  .transform(({ metadata: { name, ...metadata }, spec, status }) => ({
    name,
    labels: Object.assign(metadata.labels, { 'metadata.name': name }),
    isReady: status.conditions.some((one) => one.type === 'Ready' && one.status === 'True'),
    taints: [
      ...(spec.unschedulable ? [CORDON] : []),
      ...spec.taints.filter(({ effect }) => effect !== 'PreferNoSchedule'),
    ],
    allocatable: status.allocatable,
  }));

/** Reads the nodes from which a PersistentVolume can be used, if it is not all of them. */
export const volumeNodesSchema = z
  .object({ spec: z.object({ nodeAffinity: z.object({ required: nodeSelector.optional() }).optional() }) })
  .transform(({ spec }) => spec.nodeAffinity?.required);

const term = z.object({ labelSelector: labelSelectorSchema.optional(), topologyKey: text, matchLabelKeys: list(text) });
const affinity = z.object({ requiredDuringSchedulingIgnoredDuringExecution: list(term) }).prefault({});
const container = z.object({
  restartPolicy: text,
  resources,
  ports: list(z.object({ hostPort: z.number().optional(), protocol: text })),
});
const specSchema = z.object({
  containers: list(container),
  initContainers: list(container),
  resources,
  overhead: amounts,
  priority: z.number().default(0),
  nodeSelector: labels,
  tolerations: list(taint.extend({ operator: text })),
  affinity: z
    .object({
      nodeAffinity: z.object({ requiredDuringSchedulingIgnoredDuringExecution: nodeSelector.optional() }).optional(),
      podAffinity: affinity,
      podAntiAffinity: affinity,
    })
    .prefault({}),
  topologySpreadConstraints: list(
    term.extend({
      maxSkew: z.number(),
      minDomains: z.number().default(1),
      whenUnsatisfiable: text,
      nodeTaintsPolicy: text,
    }),
  ),
  volumes: list(z.object({ persistentVolumeClaim: z.object({ claimName: text }).optional() })),
});

/** An ordinary init container runs before the others, so it counts only where it asks for more than all of them. */
function requestsOf(spec: z.infer<typeof specSchema>): Map<string, number> {
  const total = new Map([['pods', 1]]);
  const merge = (more: ReadonlyMap<string, number>, combine: (sofar: number, amount: number) => number): void => {
    for (const [resource, amount] of more) total.set(resource, combine(total.get(resource) ?? 0, amount));
  };
  const lasting = [
    ...spec.containers,
    ...spec.initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always'),
  ];
  for (const one of lasting) merge(one.resources.requests, (sofar, amount) => sofar + amount);
  for (const one of spec.initContainers) merge(one.resources.requests, Math.max);
  merge(spec.resources.requests, Math.max);
  merge(spec.overhead, (sofar, amount) => sofar + amount);
  return total;
}

export const podSchedulingSchema = z
  .object({ metadata: z.object({ labels }), spec: specSchema })
  .transform(({ metadata, spec }) => {
    const { nodeAffinity, podAffinity, podAntiAffinity } = spec.affinity;
    const withSelector = <Term extends z.infer<typeof term>>(one: Term): (Term & { selector: Requirement[] })[] => {
      const shared = Object.entries(metadata.labels).filter(([key]) => one.matchLabelKeys.includes(key));
      return one.labelSelector
        ? [{ ...one, selector: [...one.labelSelector, ...requireLabels(Object.fromEntries(shared))] }]
        : [];
    };
    const ports = spec.containers.flatMap((one) => one.ports);
    return {
      labels: metadata.labels,
      priority: spec.priority,
      requests: requestsOf(spec),
      hostPorts: ports.flatMap(({ hostPort, protocol }) => (hostPort ? `${hostPort}/${protocol}` : [])),
      tolerations: spec.tolerations,
      /** The node must match one of these selectors. */
      nodes: (nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [[]]).map((alternative) => [
        ...alternative,
        ...requireLabels(spec.nodeSelector),
      ]),
      beside: podAffinity.requiredDuringSchedulingIgnoredDuringExecution.flatMap(withSelector),
      apartFrom: podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.flatMap(withSelector),
      spreads: spec.topologySpreadConstraints
        .filter((one) => one.whenUnsatisfiable === 'DoNotSchedule')
        .flatMap(withSelector),
      claims: spec.volumes.flatMap(({ persistentVolumeClaim }) => persistentVolumeClaim?.claimName ?? []),
    };
  });

/** A node, with what it offers to pods. */
export type SchedulableNode = z.infer<typeof schedulableNodeSchema>;
/** What a pod asks of a node. */
export type PodScheduling = z.infer<typeof podSchedulingSchema>;
