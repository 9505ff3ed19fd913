// What a pod template shows of a service mesh's proxy that will be a regular container, and so is signalled at once.
import { parseDuration } from '../../../base/duration.js';
import type { Labels, Workload } from '../../model/workload.js';

export const ISTIO_CONFIG = 'proxy.istio.io/config';
export const LINKERD_WAIT = 'config.alpha.linkerd.io/proxy-wait-before-exit-seconds';
const ISTIO_DRAIN = /terminationDrainDuration["']? {0,9}: {0,9}["']?([\w.]{1,20})/;
const ISTIO_DEFAULT_DRAIN_SECONDS = 5;

/** A mesh's proxy, how long it runs on after SIGTERM, and the annotation that sets that time. */
export interface MeshProxy {
  readonly mesh: string;
  readonly seconds: number;
  readonly annotation: string;
}

export function istioDrainSeconds(config: string): number | undefined {
  return parseDuration(ISTIO_DRAIN.exec(config.replace(/#.*/g, ''))?.[1] ?? '');
}

/** Linkerd's proxy is a native sidecar by default, and then ignores its wait before exit. */
export function hasRegularLinkerdProxy(annotations: Labels): boolean {
  return ['alpha', 'beta'].some(
    (stage) => annotations[`config.${stage}.linkerd.io/proxy-enable-native-sidecar`] === 'false',
  );
}

/** Whether a proxy is a native sidecar depends on the mesh's version, so only a template that says it is not counts. */
export function regularMeshProxy({ template, containers }: Workload): MeshProxy | undefined {
  const { labels, annotations } = template.metadata;
  // The author may have given the proxy a hook of its own.
  if (
    containers.some(
      ({ name, hooks }) => /^(?:istio|linkerd)-proxy$/.test(name) && hooks.some((hook) => hook.name === 'preStop'),
    )
  )
    return undefined;
  if (hasRegularLinkerdProxy(annotations) && annotations['linkerd.io/inject'] !== 'disabled')
    return {
      mesh: 'Linkerd',
      seconds: parseDuration(annotations[LINKERD_WAIT] ?? '0') ?? Infinity,
      annotation: LINKERD_WAIT,
    };
  const { [ISTIO_CONFIG]: config = '', 'sidecar.istio.io/nativeSidecar': native } = annotations;
  const optsOut = (labels['sidecar.istio.io/inject'] ?? annotations['sidecar.istio.io/inject']) === 'false';
  if (native !== 'false' || optsOut || config.includes('EXIT_ON_ZERO_ACTIVE_CONNECTIONS')) return undefined;
  return { mesh: 'Istio', seconds: istioDrainSeconds(config) ?? ISTIO_DEFAULT_DRAIN_SECONDS, annotation: ISTIO_CONFIG };
}
