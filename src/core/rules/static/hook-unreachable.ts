import { isLoopback } from '../../container/local-calls.js';
import { isIstioProxy, isRewrittenByIstio, istioInjectOf, ISTIO_REWRITE } from '../../container/mesh.js';
import type { AnalysedHook } from '../../container/pod.js';
import { remove, set } from '../../workload/edit.js';
import { entryFor } from '../../workload/injection.js';
import { portOwners, resolvePort } from '../../workload/ports.js';
import type { HttpGet } from '../../workload/schema.js';
import { splitList } from '../../workload/settings.js';
import { metadataPath, type Workload } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { choice, manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const INCLUDED_PORTS = 'traffic.sidecar.istio.io/includeInboundPorts';
const EXCLUDED_PORTS = 'traffic.sidecar.istio.io/excludeInboundPorts';

/** Istio's proxy takes the pod's inbound traffic, but for its own ports and those that are left out. */
function isIntercepted(port: number, workload: Workload): boolean {
  const { annotations } = workload.template.metadata;
  const hasProxy = workload.containers.some(isIstioProxy);
  const getsProxyOnly = istioInjectOf(workload) === 'true' && annotations[ISTIO_REWRITE] === 'false';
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
  return { ...hookFault('warning', hook, problem, remedy), failsAtOnce: true };
}

/** The kubelet sends the request itself, so loopback is the node's. A hostPort leads from there back to the pod. */
function sentToNode(hook: AnalysedHook, request: HttpGet, { template, containers }: Workload): Fault[] {
  const host = request.host?.toLowerCase() ?? '';
  const port = resolvePort(request, hook.container);
  if (template.spec.hostNetwork || port === undefined || !(isLoopback(host) || /^127(?:\.\d+){3}$/.test(host)))
    return [];
  if (containers.some(({ spec }) => spec.ports?.some(({ hostPort }) => hostPort === port))) return [];
  const advice = 'Remove httpGet.host, or use an exec hook if the app listens only on localhost.';
  // A port that the pod does not declare may be that of an agent on the node.
  const remedy = portOwners(containers).has(port)
    ? choice(advice, remove([...hook.path, 'httpGet', 'host']))
    : manual(advice);
  const problem = "is an httpGet to a loopback host, which without hostNetwork is the node's and not the pod's.";
  return [hookFault('warning', hook, problem, remedy)];
}

const request = (host: string): string => `lifecycle:\n  preStop:\n    httpGet: {${host}port: 8080, path: /quiesce}`;

export const hookUnreachable: StaticRule = {
  id: 'hook-unreachable',
  since: '0.1',
  summary: "The kubelet's httpGet request will not arrive.",
  reason:
    'It is a warning with hostNetwork and no host, since the kubelet then has no pod address and sends no request. It ' +
    'is a warning without hostNetwork if the host is localhost, since that is the node, unless a hostPort leads back to ' +
    "the pod. It is a note behind Istio's proxy, which under strict mutual TLS refuses a request that Istio has not " +
    'rewritten.',
  fix: 'With hostNetwork, set host: 127.0.0.1 or use an exec hook; without it, set no host. Behind Istio, let it rewrite the hook.',
  severities: ['warning', 'note'],
  check({ pod, workload, injection }) {
    return pod.hooks.flatMap((hook) => {
      const { handler, meshOwned } = hook;
      // The wrapper sends the request from inside the pod.
      if (handler.type !== 'httpGet' || meshOwned || entryFor(injection.hooks, hook)) return [];
      if (handler.request.host) return sentToNode(hook, handler.request, workload);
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
