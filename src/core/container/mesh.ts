// What a pod template shows of a service mesh: its proxy, and the hooks that it adds or rewrites.
import { parseDuration } from '../../base/duration.js';
import type { HttpGet } from '../workload/schema.js';
import type { Container, Handler, Labels, Workload } from '../workload/workload.js';
import { innermost } from '../shell/launchers.js';
import { programName } from '../catalog/programs.js';
import { inlineScript } from '../shell/shell-call.js';
import { MESH_PROGRAMS, MESH_CONTAINERS } from '../catalog/sidecars.js';

export const ISTIO_CONFIG = 'proxy.istio.io/config';
export const ISTIO_REWRITE = 'sidecar.istio.io/rewriteAppHTTPProbers';
const ISTIO_INJECT = 'sidecar.istio.io/inject';
export const LINKERD_WAIT = 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds';
const ISTIO_DRAIN = /terminationDrainDuration["']? {0,9}: {0,9}["']?([\w.]{1,20})/;
const WAITS_FOR_CONNECTIONS = /^[^#\n]{0,200}EXIT_ON_ZERO_ACTIVE_CONNECTIONS["']? {0,9}[:=] {0,9}["']?(?:true|t|1)\b/im;
const ISTIO_DEFAULT_DRAIN_SECONDS = 5;

/** A mesh's proxy, how long it runs on after SIGTERM, and the annotation that sets that time. */
interface MeshProxy {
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
export function hasRegularIstioProxy(workload: Workload): boolean {
  const asksForRegular = workload.template.metadata.annotations['sidecar.istio.io/nativeSidecar'] === 'false';
  if (asksForRegular && istioInjectOf(workload) !== 'false') return true;
  return injectedProxy(workload.containers, 'istio-proxy') !== undefined;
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

const SINGLE_COMMAND = /^(?:exec )?([^\s;&|`(]+)(?: [^\n;&|`(]*)?$/;

/** The program that a command runs, looking through launchers and through a shell that runs nothing else. */
function soleProgram(command: readonly string[]): string {
  const inner = innermost(command);
  const [, behindShell] = SINGLE_COMMAND.exec(inlineScript(inner)?.trim() ?? '') ?? [];
  return programName(behindShell ?? inner[0] ?? '');
}

/** Istio sends the user's own httpGet hook to its agent's port, which passes it on to the app with no timeout. */
export function isRewrittenByIstio({ path }: HttpGet): boolean {
  return path?.startsWith('/app-lifecycle/') ?? false;
}

/** The value by which a pod asks for Istio's proxy, or declines it. The label wins over the annotation. */
export function istioInjectOf({ template: { metadata } }: Workload): string | undefined {
  return metadata.labels[ISTIO_INJECT] ?? metadata.annotations[ISTIO_INJECT];
}

/** Whether the pod or its namespace asks for Istio's proxy, whose injector rewrites a hook unless it is told not to. */
export function asksForIstioRewrite(workload: Workload, namespaceLabels: Labels = {}): boolean {
  const { labels, annotations } = workload.template.metadata;
  const own = istioInjectOf(workload);
  const namespace = namespaceLabels['istio-injection'];
  if (own === 'false' || namespace === 'disabled' || annotations[ISTIO_REWRITE] === 'false') return false;
  const hasRevision = 'istio.io/rev' in labels || 'istio.io/rev' in namespaceLabels;
  // Istio does not inject a pod that is on the node's network.
  return !workload.template.spec.hostNetwork && (own === 'true' || namespace === 'enabled' || hasRevision);
}

export function isMeshOwned(handler: Handler, container: Container): boolean {
  if (MESH_CONTAINERS.has(container.name)) return true;
  const command = handler.type === 'exec' ? handler.command : [];
  return MESH_PROGRAMS.some((name) => command.some((item) => item.includes(name)) && soleProgram(command) === name);
}
