// Recognises the hooks that a service mesh adds to a pod, or rewrites.
import type { HttpGet } from '../workload/schema.js';
import type { Container, Handler, Labels, Workload } from '../workload/workload.js';
import { innermost } from '../shell/launchers.js';
import { programName } from '../catalog/programs.js';
import { inlineScript } from '../shell/shell-call.js';
import { MESH_PROGRAMS, MESH_CONTAINERS } from '../catalog/sidecars.js';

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

export const ISTIO_INJECT = 'sidecar.istio.io/inject';
export const ISTIO_REWRITE = 'sidecar.istio.io/rewriteAppHTTPProbers';

/** Whether the pod or its namespace asks for Istio's proxy, whose injector rewrites a hook unless it is told not to. */
export function asksForIstioRewrite({ template }: Workload, namespaceLabels: Labels = {}): boolean {
  const { labels, annotations } = template.metadata;
  const own = labels[ISTIO_INJECT] ?? annotations[ISTIO_INJECT];
  const namespace = namespaceLabels['istio-injection'];
  if (own === 'false' || namespace === 'disabled' || annotations[ISTIO_REWRITE] === 'false') return false;
  const hasRevision = 'istio.io/rev' in labels || 'istio.io/rev' in namespaceLabels;
  // Istio leaves a pod on the node's network alone.
  return !template.spec.hostNetwork && (own === 'true' || namespace === 'enabled' || hasRevision);
}

export function isMeshOwned(handler: Handler, container: Container): boolean {
  if (MESH_CONTAINERS.has(container.name)) return true;
  const command = handler.type === 'exec' ? handler.command : [];
  return MESH_PROGRAMS.some((name) => command.some((item) => item.includes(name)) && soleProgram(command) === name);
}
