// Ingresses and Gateway routes, reduced to the Services to which they send requests.
import * as z from 'zod';
import { declaredDeregistration } from './deregistration.js';
import { metadataSchema, namespaceOf } from './schema.js';

const GATEWAY_API = 'gateway.networking.k8s.io';

/** The kinds that send requests from outside to a Service. The version is the one in which a cluster is asked. */
export const ROUTER_KINDS = [
  { kind: 'Ingress', plural: 'ingresses', group: 'networking.k8s.io', version: 'v1' },
  { kind: 'HTTPRoute', plural: 'httproutes', group: GATEWAY_API, version: 'v1' },
  { kind: 'GRPCRoute', plural: 'grpcroutes', group: GATEWAY_API, version: 'v1' },
  { kind: 'TLSRoute', plural: 'tlsroutes', group: GATEWAY_API, version: 'v1alpha2' },
  { kind: 'TCPRoute', plural: 'tcproutes', group: GATEWAY_API, version: 'v1alpha2' },
] as const;

/** One port of a Service to which a router sends requests. */
export interface Backend {
  readonly service: string;
  /** The Service's namespace, which is the router's own unless a Gateway route names another. */
  readonly namespace: string | undefined;
  /** The number or the name of the Service's port. */
  readonly port: number | string | undefined;
}

/** An Ingress or a Gateway route. */
export interface Router {
  readonly kind: string;
  readonly name: string;
  readonly namespace: string | undefined;
  readonly backends: readonly Backend[];
  readonly deregistrationSeconds: number | undefined;
}

const text = z.coerce.string().nullish();
const portNumber = z.number().nullish();
const list = <Item extends z.ZodType>(item: Item): z.ZodOptional<z.ZodNullable<z.ZodArray<Item>>> =>
  z.array(item).nullish();

const ingressBackend = z
  .object({
    service: z.object({ name: text, port: z.object({ name: text, number: portNumber }).nullish() }).nullish(),
  })
  .nullish();
const backendRef = z.object({
  group: text,
  kind: text,
  name: text,
  namespace: text,
  port: portNumber,
  weight: portNumber,
});

const routerSchema = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: metadataSchema,
  spec: z.object({
    defaultBackend: ingressBackend,
    rules: list(
      z.object({
        http: z.object({ paths: list(z.object({ backend: ingressBackend })) }).nullish(),
        backendRefs: list(backendRef),
      }),
    ),
  }),
});

function backendsOf({ metadata, spec }: z.infer<typeof routerSchema>): Backend[] {
  const own = namespaceOf(metadata);
  const rules = spec.rules ?? [];
  const ofIngress = [spec.defaultBackend, ...rules.flatMap(({ http }) => http?.paths ?? []).map((one) => one.backend)]
    .flatMap((backend) => backend?.service ?? [])
    .map(({ name, port }) => ({ name, namespace: own, port: port?.number ?? port?.name }));
  const ofRoute = rules
    .flatMap(({ backendRefs }) => backendRefs ?? [])
    .filter(({ group, kind, weight }) => !group && (kind ?? 'Service') === 'Service' && weight !== 0);
  const backends = [...ofIngress, ...ofRoute].flatMap(({ name, namespace, port }) =>
    name ? { service: name, namespace: namespace ?? own, port: port ?? undefined } : [],
  );
  return [...new Map(backends.map((backend) => [JSON.stringify(backend), backend])).values()];
}

/** Reads an Ingress or a Gateway route. Any other object, or a malformed one, gives nothing. */
export function readRouter(object: unknown): Router | undefined {
  const router = routerSchema.safeParse(object).data;
  if (!router) return undefined;
  const { apiVersion, kind, metadata } = router;
  if (!ROUTER_KINDS.some((known) => known.kind === kind && apiVersion.startsWith(`${known.group}/`))) return undefined;
  return {
    kind,
    name: metadata?.name ?? '',
    namespace: namespaceOf(metadata),
    backends: backendsOf(router),
    deregistrationSeconds: declaredDeregistration(metadata?.annotations ?? {}),
  };
}
