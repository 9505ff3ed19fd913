import { splitList } from '../../model/settings.js';
import { isRewrittenByIstio } from '../../hooks/mesh.js';
import type { AnalysedHook } from '../../hooks/pod.js';
import { resolvePort } from '../../model/ports.js';
import type { Workload } from '../../model/workload.js';
import { pod } from './examples.js';
import { hookFault, pasteMetadata } from '../phrases.js';
import type { Fault, Rule } from '../rule.js';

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
  return hookFault('note', hook, "is an httpGet that Istio's proxy intercepts, and refuses under strict mutual TLS.", {
    fix: 'Let Istio rewrite it, use an exec hook, or exclude the port.',
    paste: pasteMetadata(workload, `annotations:\n  ${EXCLUDED_PORTS}: ${JSON.stringify(excluded)}`),
  });
}

function neverSent(hook: AnalysedHook): Fault {
  return hookFault('warning', hook, 'is an httpGet with hostNetwork and no host, so the kubelet sends no request.', {
    fix: 'Set httpGet.host to 127.0.0.1, or use an exec hook.',
    paste: { at: [...hook.path, 'httpGet'], yaml: 'host: 127.0.0.1' },
  });
}

const request = (host: string): string => `lifecycle:\n  preStop:\n    httpGet: {${host}port: 8080, path: /quiesce}`;

export const hookUnreachable: Rule = {
  id: 'hook-unreachable',
  summary: "The kubelet's httpGet request will not arrive.",
  reason:
    'With hostNetwork and no host, the kubelet has no pod address and sends no request: a warning. ' +
    "Behind Istio's proxy, a request that the mesh has not rewritten is refused under strict mutual TLS: a note.",
  fix: 'With hostNetwork, set host: 127.0.0.1 or use an exec hook. Behind Istio, let it rewrite the hook.',
  severities: ['warning', 'note'],
  check({ pod, workload, limitOf }) {
    return pod.hooks.flatMap((hook) => {
      const { handler, meshOwned } = hook;
      // The wrapper sends the request from inside the pod.
      if (handler.type !== 'httpGet' || handler.request.host || meshOwned || limitOf(hook)) return [];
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
