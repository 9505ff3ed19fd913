// What a pod template shows of a service mesh's proxy that will be a regular container, and so is signalled at once.
import { parseDuration } from '../../base/duration.js';
import type { Container, Labels, Workload } from '../workload/workload.js';

export const ISTIO_CONFIG = 'proxy.istio.io/config';
export const LINKERD_WAIT = 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds';
const ISTIO_DRAIN = /terminationDrainDuration["']? {0,9}: {0,9}["']?([\w.]{1,20})/;
const WAITS_FOR_CONNECTIONS = /^[^#\n]{0,200}EXIT_ON_ZERO_ACTIVE_CONNECTIONS["']? {0,9}[:=] {0,9}["']?(?:true|t|1)\b/im;
const ISTIO_DEFAULT_DRAIN_SECONDS = 5;

/** A mesh's proxy, how long it runs on after SIGTERM, and the annotation that sets that time. */
export interface MeshProxy {
  readonly mesh: string;
  readonly seconds: number;
  readonly annotation: string;
}

export function isMeshProxy({ name }: Container): boolean {
  return /^(?:istio|linkerd)-proxy$/.test(name);
}

/** Whether the container is Istio's proxy, as a sidecar or as a gateway. */
export function isIstioProxy({ name }: Container): boolean {
  return name === 'istio-proxy';
}

/** How long Istio's proxy serves on after SIGTERM, by its own variables or else by the template's annotation. */
export function istioProxySeconds({ template }: Workload, proxy?: Container): number {
  const env = proxy?.spec.env?.map(({ name, value }) => `${name ?? ''}=${value ?? ''}`) ?? [];
  const config = [...env, template.metadata.annotations[ISTIO_CONFIG] ?? ''].join('\n');
  if (WAITS_FOR_CONNECTIONS.test(config)) return Infinity;
  return istioDrainSeconds(config) ?? ISTIO_DEFAULT_DRAIN_SECONDS;
}

export function istioDrainSeconds(config: string): number | undefined {
  return parseDuration(ISTIO_DRAIN.exec(config.replace(/#.*/g, ''))?.[1] ?? '');
}

/** Linkerd's proxy is a native sidecar by default, and then ignores its wait before exit. */
export function hasRegularLinkerdProxy(annotations: Labels): boolean {
  const values = ['config', 'config.beta', 'config.alpha'].map(
    (prefix) => annotations[`${prefix}.linkerd.io/proxy-enable-native-sidecar`],
  );
  return values.find((value) => value !== undefined) === 'false';
}

/** An injector has put the proxy there. With the image `auto`, the container only holds settings for the injector. */
export function injectedProxy(containers: readonly Container[], name: string): Container | undefined {
  return containers.find((each) => each.name === name && each.role === 'app' && each.spec.image !== 'auto');
}

/** Whether the template shows that Istio's proxy is a regular container, and no native sidecar. */
export function hasRegularIstioProxy({ template, containers }: Workload): boolean {
  const { labels, annotations } = template.metadata;
  const optsOut = (labels['sidecar.istio.io/inject'] ?? annotations['sidecar.istio.io/inject']) === 'false';
  if (annotations['sidecar.istio.io/nativeSidecar'] === 'false' && !optsOut) return true;
  return injectedProxy(containers, 'istio-proxy') !== undefined;
}

export function isIstioGateway({ template, containers }: Workload): boolean {
  const apps = containers.filter(({ role }) => role === 'app');
  return (
    apps.every(isIstioProxy) || /\bgateway\b/.test(template.metadata.annotations['inject.istio.io/templates'] ?? '')
  );
}

/** Whether a proxy is a native sidecar depends on the mesh's version, so only a template that shows it is not counts. */
export function regularMeshProxy(workload: Workload): MeshProxy | undefined {
  const { template, containers } = workload;
  const { annotations } = template.metadata;
  // The author may have given the proxy a hook of its own.
  if (containers.some((each) => isMeshProxy(each) && each.hooks.some(({ name }) => name === 'preStop')))
    return undefined;
  const asksForLinkerd = hasRegularLinkerdProxy(annotations) && annotations['linkerd.io/inject'] !== 'disabled';
  if (asksForLinkerd || injectedProxy(containers, 'linkerd-proxy'))
    return {
      mesh: 'Linkerd',
      seconds: parseDuration(annotations[LINKERD_WAIT] ?? '0') ?? Infinity,
      annotation: LINKERD_WAIT,
    };
  if (!hasRegularIstioProxy(workload)) return undefined;
  const seconds = istioProxySeconds(workload, containers.find(isIstioProxy));
  return { mesh: 'Istio', seconds, annotation: ISTIO_CONFIG };
}
