// Ingresses and routes, reduced to the Services to which they send requests from outside the cluster.
import * as z from 'zod';
import { declaredDeregistration } from './deregistration.js';
import { metadataSchema, namespaceOf } from './schema.js';

/** One port of a Service to which a router sends requests. With neither port given, it may be any. */
export interface Backend {
  readonly service: string;
  /** The Service's namespace, which is the router's own unless the route names another. */
  readonly namespace: string | undefined;
  /** The number or the name of the Service's port. */
  readonly port: number | string | undefined;
  /** The number of the pod's port, by which an OpenShift Route chooses the Service's. */
  readonly targetPort?: number;
}

/** An Ingress, a Gateway route, an Istio VirtualService on a gateway, or an OpenShift Route. */
export interface Router {
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly backends: readonly Backend[];
  readonly deregistrationSeconds: number | undefined;
}

/** A backend as a spec names it. One with a weight of 0 gets no requests. */
interface Target {
  readonly name?: string | null | undefined;
  readonly namespace?: string | null | undefined;
  readonly port?: number | string | null | undefined;
  readonly targetPort?: number;
  readonly weight?: number | null | undefined;
}

const text = z.coerce.string().nullish();
const number = z.number().nullish();
const list = <Item extends z.ZodType>(item: Item): z.ZodType<z.output<Item>[]> =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? []);

const ingressBackend = z
  .object({ service: z.object({ name: text, port: z.object({ name: text, number }).nullish() }).nullish() })
  .nullish();
const ingressRule = z.object({ http: z.object({ paths: list(z.object({ backend: ingressBackend })) }).nullish() });
const ingress = z
  .object({ defaultBackend: ingressBackend, rules: list(ingressRule) })
  .transform((spec): Target[] =>
    [spec.defaultBackend, ...spec.rules.flatMap(({ http }) => http?.paths ?? []).map(({ backend }) => backend)]
      .flatMap((backend) => backend?.service ?? [])
      .map(({ name, port }) => ({ name, port: port?.number ?? port?.name })),
  );

const backendRef = z.object({ group: text, kind: text, name: text, namespace: text, port: number, weight: number });
const gatewayRoute = z
  .object({ rules: list(z.object({ backendRefs: list(backendRef) })) })
  .transform(({ rules }): Target[] =>
    rules
      .flatMap(({ backendRefs }) => backendRefs)
      .filter(({ group, kind }) => !group && (kind ?? 'Service') === 'Service'),
  );

/** Istio takes a host with no dot for a Service of the route's own namespace. */
const SERVICE_HOST = /^([^.]+)(?:\.([^.]+)\.svc(?:\..+)?)?$/;
const destination = z.object({ host: z.string(), port: z.object({ number }).nullish() });
const istioRoutes = list(z.object({ route: list(z.object({ destination, weight: number })) }));
const virtualService = z
  .object({ gateways: list(z.string()), http: istioRoutes, tls: istioRoutes, tcp: istioRoutes })
  .transform(({ gateways, http, tls, tcp }): Target[] =>
    (gateways.some((gateway) => gateway !== 'mesh') ? [...http, ...tls, ...tcp] : []).flatMap(({ route }) =>
      route.map(({ destination: { host, port }, weight }) => {
        const [, name, namespace] = SERVICE_HOST.exec(host) ?? [];
        // A lone destination gets all requests, whatever its weight.
        return { name, namespace, port: port?.number, weight: route.length > 1 ? (weight ?? 0) : undefined };
      }),
    ),
  );

const routeTarget = z.object({ name: text, weight: number });
const openShiftRoute = z
  .object({
    to: routeTarget,
    alternateBackends: list(routeTarget),
    port: z.object({ targetPort: z.union([z.number(), z.string()]) }).nullish(),
  })
  .transform(({ to, alternateBackends, port }): Target[] => {
    const targetPort = port?.targetPort;
    const chosen = typeof targetPort === 'number' ? { targetPort } : { port: targetPort };
    return [to, ...alternateBackends].map((target) => ({ ...target, ...chosen }));
  });

const GATEWAY_API = 'gateway.networking.k8s.io';

/**
 * The kinds that send requests from outside to a Service, with the version in which a cluster is asked for them. The
 * Gateway API serves TLSRoute and TCPRoute only as v1alpha2 in its older versions, and only as v1 in its newer ones.
 */
export const ROUTER_KINDS = [
  { kind: 'Ingress', plural: 'ingresses', group: 'networking.k8s.io', version: 'v1', spec: ingress },
  { kind: 'HTTPRoute', plural: 'httproutes', group: GATEWAY_API, version: 'v1', spec: gatewayRoute },
  { kind: 'GRPCRoute', plural: 'grpcroutes', group: GATEWAY_API, version: 'v1', spec: gatewayRoute },
  { kind: 'TLSRoute', plural: 'tlsroutes', group: GATEWAY_API, version: 'v1', spec: gatewayRoute },
  { kind: 'TLSRoute', plural: 'tlsroutes', group: GATEWAY_API, version: 'v1alpha2', spec: gatewayRoute },
  { kind: 'TCPRoute', plural: 'tcproutes', group: GATEWAY_API, version: 'v1', spec: gatewayRoute },
  { kind: 'TCPRoute', plural: 'tcproutes', group: GATEWAY_API, version: 'v1alpha2', spec: gatewayRoute },
  {
    kind: 'VirtualService',
    plural: 'virtualservices',
    group: 'networking.istio.io',
    version: 'v1beta1',
    spec: virtualService,
  },
  { kind: 'Route', plural: 'routes', group: 'route.openshift.io', version: 'v1', spec: openShiftRoute },
] as const;

const routerSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: metadataSchema,
  spec: z.unknown(),
});

/** Reads an object of one of the `ROUTER_KINDS`, in any version. Any other object, or a malformed one, gives nothing. */
export function readRouter(object: unknown): Router | undefined {
  const router = routerSchema.safeParse(object).data;
  if (!router) return undefined;
  const { kind, metadata } = router;
  // Templates still write a Route with the apiVersion v1, which OpenShift's own tools accept.
  const apiVersion = kind === 'Route' && router.apiVersion === 'v1' ? 'route.openshift.io/v1' : router.apiVersion;
  const known = ROUTER_KINDS.find((one) => one.kind === kind && apiVersion.startsWith(`${one.group}/`));
  const targets = known?.spec.safeParse(router.spec).data;
  if (!targets) return undefined;
  const own = namespaceOf(metadata);
  const backends = targets.flatMap(({ name, namespace, port, targetPort, weight }) =>
    name && weight !== 0 ? { service: name, namespace: namespace ?? own, port: port ?? undefined, targetPort } : [],
  );
  return {
    kind,
    name: metadata?.name ?? '',
    namespace: own,
    backends: [...new Map(backends.map((backend) => [JSON.stringify(backend), backend])).values()],
    deregistrationSeconds: declaredDeregistration(metadata?.annotations ?? {}),
  };
}
