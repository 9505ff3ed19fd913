import { isRewrittenByIstio } from '../../hooks/mesh.js';
import type { AnalysedHook } from '../../hooks/pod.js';
import { set } from '../../model/edit.js';
import { entryFor } from '../../model/injection.js';
import { resolvePort } from '../../model/ports.js';
import { splitList } from '../../model/settings.js';
import { metadataPath, type Workload } from '../../model/workload.js';
import type { Fault } from '../finding.js';
import { choice } from '../remedy.js';
import type { StaticRule } from '../rule.js';
import { pod } from './examples.js';
import { hookFault } from './faults.js';

const INJECT = 'sidecar.istio.io/inject';
const REWRITE = 'sidecar.istio.io/rewriteAppHTTPProbers';
const INCLUDED_PORTS = 'traffic.sidecar.istio.io/includeInboundPorts';
const EXCLUDED_PORTS = 'traffic.sidecar.istio.io/excludeInboundPorts';

/** Istio's proxy takes the pod's inbound traffic, but for its own ports and those that are left out. */
function isIntercepted(port: number, { containers, template }: Workload): boolean {
  const { labels, annotations } = template.metadata;
  const hasProxy = containers.some(({ name }) => name === 'istio-proxy');
  const getsProxyOnly = (labels[INJECT] ?? annotations[INJECT]) === 'true' && annotations[REWRITE] === 'false';
  if (!(hasProxy || getsProxyOnly) || (port >= 15000 && port <= 15090)) return false;
  const isIncluded = splitList(annotations[INCLUDED_PORTS] ?? '*').some(
    (each) => each === '*' || each === String(port),
  );
  return isIncluded && !splitList(annotations[EXCLUDED_PORTS]).includes(String(port));
}

function intercepted(hook: AnalysedHook, port: number, workload: Workload): Fault {
  const excluded = [...splitList(workload.template.metadata.annotations[EXCLUDED_PORTS]), port].join();
  const remedy = choice(
    'Let Istio rewrite it, use an exec hook, or exclude the port.',
    set(metadataPath(workload, 'annotations', EXCLUDED_PORTS), excluded),
  );
  const problem = "is an httpGet that Istio's proxy intercepts, and refuses under strict mutual TLS.";
  return hookFault('note', hook, problem, remedy);
}

function neverSent(hook: AnalysedHook): Fault {
  const remedy = choice(
    'Set httpGet.host to 127.0.0.1, or use an exec hook.',
    set([...hook.path, 'httpGet', 'host'], '127.0.0.1'),
  );
  const problem = 'is an httpGet with hostNetwork and no host, so the kubelet sends no request.';
  return hookFault('warning', hook, problem, remedy);
}

const request = (host: string): string => `lifecycle:\n  preStop:\n    httpGet: {${host}port: 8080, path: /quiesce}`;

export const hookUnreachable: StaticRule = {
  id: 'hook-unreachable',
  since: '0.1',
  summary: "The kubelet's httpGet request will not arrive.",
  reason:
    'With hostNetwork and no host, the kubelet has no pod address and sends no request: a warning. ' +
    "Behind Istio's proxy, a request that the mesh has not rewritten is refused under strict mutual TLS: a note.",
  fix: 'With hostNetwork, set host: 127.0.0.1 or use an exec hook. Behind Istio, let it rewrite the hook.',
  severities: ['warning', 'note'],
  check({ pod, workload, injection }) {
    return pod.hooks.flatMap((hook) => {
      const { handler, meshOwned } = hook;
      // The wrapper sends the request from inside the pod.
      if (handler.type !== 'httpGet' || handler.request.host || meshOwned || entryFor(injection.hooks, hook)) return [];
      if (workload.template.spec.hostNetwork) return neverSent(hook);
      if (isRewrittenByIstio(handler.request)) return [];
      const port = resolvePort(handler.request, hook.container);
      return port !== undefined && isIntercepted(port, workload) ? intercepted(hook, port, workload) : [];
    });
  },
  examples: {
    failing: pod({ spec: 'hostNetwork: true', container: request('') }),
    passing: pod({ spec: 'hostNetwork: true', container: request('host: 127.0.0.1, ') }),
  },
};
