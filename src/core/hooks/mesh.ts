// Hooks that a service mesh adds to a pod, with its own limits and reasons.
import type { HttpGet } from '../model/schema.js';
import type { Container, Handler } from '../model/workload.js';
import { innermost } from './launchers.js';
import { programName, words } from './programs.js';
import { inlineScript } from './shell-call.js';

const MESH_PROGRAMS = words('linkerd-await pilot-agent');
const MESH_CONTAINERS = words('istio-proxy linkerd-proxy kuma-sidecar consul-dataplane');
const SINGLE_COMMAND = /^(?:exec )?([^\s;&|`(]+)(?: [^\n;&|`(]*)?$/;

/** The program, behind any launcher or a shell that runs nothing else. */
function soleProgram(command: readonly string[]): string {
  const inner = innermost(command);
  const [, behindShell] = SINGLE_COMMAND.exec(inlineScript(inner)?.trim() ?? '') ?? [];
  return programName(behindShell ?? inner[0] ?? '');
}

/** Istio sends the user's own httpGet hook to its agent's port, which passes it on to the app with no timeout. */
export function isRewrittenByIstio({ path }: HttpGet): boolean {
  return path?.startsWith('/app-lifecycle/') ?? false;
}

export function isMeshOwned(handler: Handler, container: Container): boolean {
  if (MESH_CONTAINERS.has(container.name)) return true;
  return handler.type === 'exec' && MESH_PROGRAMS.has(soleProgram(handler.command));
}
