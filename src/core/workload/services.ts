// The fact `services`: the Services in front of a workload's pods, and what sends requests to them.
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { declaredDeregistration } from './deregistration.js';
import type { Backend, Router } from './routers.js';
import { metadataSchema, namespaceOf } from './schema.js';
import type { Labels, Workload } from './workload.js';

/** One port of a Service. */
export interface ServicePort {
  readonly name: string | undefined;
  readonly port: number;
  /** The number or the name of the pod's port. It is `port` where the Service gives none. */
  readonly targetPort: number | string;
  readonly protocol: string;
}

/** An Ingress or a route that sends requests to one port of a Service. */
export interface Route {
  readonly kind: string;
  readonly name: string;
  readonly port: ServicePort;
}

/** What a Service says of itself. */
interface ServiceTraits {
  readonly name: string;
  /** `ClusterIP`, `NodePort` or `LoadBalancer`. */
  readonly type: string;
  readonly ports: readonly ServicePort[];
  readonly headless: boolean;
  /** Whether pods are behind it before they are ready. */
  readonly publishesNotReady: boolean;
  /** For how long its load balancer, or that of one of its Ingresses, declares that it drains a pod that leaves. */
  readonly deregistrationSeconds: number | undefined;
}

/** A Service, reduced to what bears on the pods behind it. */
export interface Service extends ServiceTraits {
  readonly namespace: string | undefined;
  /** It is empty for a Service that selects no pods. */
  readonly selector: Labels;
}

/** A Service that selects a workload's pods. */
export interface SelectingService extends ServiceTraits {
  /** Whether the pods of another workload are behind it too. It is undefined where we cannot tell. */
  readonly shared: boolean | undefined;
  readonly routes: readonly Route[];
}

const portSchema = z.object({
  name: z.coerce.string().nullish(),
  port: z.number(),
  targetPort: z.union([z.number(), z.string()]).nullish(),
  protocol: z.string().nullish(),
});

const serviceSchema = z.object({
  apiVersion: z.literal('v1'),
  kind: z.literal('Service'),
  metadata: metadataSchema,
  spec: z.object({
    type: z.string().nullish(),
    clusterIP: z.string().nullish(),
    publishNotReadyAddresses: z.boolean().nullish(),
    selector: z.record(z.string(), z.coerce.string()).nullish(),
    ports: z.array(portSchema).nullish(),
  }),
});

function toPort({ name, port, targetPort, protocol }: z.infer<typeof portSchema>): ServicePort {
  return { name: name ?? undefined, port, targetPort: targetPort ?? port, protocol: protocol ?? 'TCP' };
}

/** Reads a Service. Any other object, or a malformed one, gives nothing. */
export function readService(object: unknown): Service | undefined {
  const service = serviceSchema.safeParse(object).data;
  if (!service?.metadata?.name) return undefined;
  const { metadata, spec } = service;
  return {
    name: service.metadata.name,
    namespace: namespaceOf(metadata),
    type: spec.type ?? 'ClusterIP',
    // Kubernetes ignores the selector of an ExternalName.
    selector: spec.type === 'ExternalName' ? {} : (spec.selector ?? {}),
    ports: (spec.ports ?? []).map(toPort),
    headless: spec.clusterIP === 'None',
    publishesNotReady: spec.publishNotReadyAddresses === true,
    deregistrationSeconds: declaredDeregistration(metadata.annotations ?? {}),
  };
}

/** Whether pods with these labels are behind the Service. The caller compares the namespaces. */
export function selects({ selector }: Pick<Service, 'selector'>, labels: Labels): boolean {
  const required = Object.entries(selector);
  return required.length > 0 && required.every(([key, value]) => labels[key] === value);
}

function reaches({ port, targetPort }: Backend, candidate: ServicePort): boolean {
  if (targetPort !== undefined) return targetPort === candidate.targetPort;
  return port === undefined || port === candidate.port || port === candidate.name;
}

function routesTo({ name: service, ports }: Service, { kind, name, backends }: Router): Route[] {
  const own = backends.filter((backend) => backend.service === service);
  return ports.filter((port) => own.some((backend) => reaches(backend, port))).map((port) => ({ kind, name, port }));
}

const selectorSchema = z.union([
  z
    .object({ matchLabels: z.record(z.string(), z.string()), matchExpressions: z.array(z.unknown()).max(0).nullish() })
    .transform(({ matchLabels }) => matchLabels),
  // A ReplicationController and a DeploymentConfig give the labels directly.
  z.record(z.string(), z.string()),
]);

/** Workloads' selectors must not overlap, so a Service that asks for all of this one's labels has no other pods. */
function selectsOnly(service: Service, { kind, controlled, object }: Workload): boolean {
  // A Pod has no selector, and the pods of a ReplicaSet have siblings in its Deployment's other revisions.
  if (kind === 'Pod' || (controlled && kind.startsWith('Replica'))) return false;
  const selector = selectorSchema.safeParse(valueAt(object, ['spec', 'selector'])).data ?? {};
  return selects({ selector }, service.selector);
}

/**
 * Joins a Service that selects the workload's pods with the routers that reach it. The caller leaves out backends in
 * other namespaces, and says so if it has seen another workload behind the Service.
 */
export function toSelectingService(
  service: Service,
  routers: readonly Router[],
  workload: Workload,
  hasOtherWorkload = false,
): SelectingService {
  const shared = hasOtherWorkload || (selectsOnly(service, workload) ? false : undefined);
  const { name, type, ports, headless, publishesNotReady } = service;
  const reaching = routers.filter((router) => routesTo(service, router).length > 0);
  const declared = reaching.flatMap(({ deregistrationSeconds }) => deregistrationSeconds ?? []);
  // A load balancer's controller lets the Service's own annotation override that of an Ingress.
  const deregistrationSeconds =
    service.deregistrationSeconds ?? (declared.length > 0 ? declared.reduce((a, b) => Math.max(a, b)) : undefined);
  const routes = reaching.flatMap((router) => routesTo(service, router));
  return { name, type, ports, headless, publishesNotReady, deregistrationSeconds, shared, routes };
}
