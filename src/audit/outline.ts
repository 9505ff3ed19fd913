import { createHash } from 'node:crypto';
import { analysePod, specPath, type Handler, type Outline, type Workload } from '../core/index.js';

/** Fixes the order of keys, which differs between a template and its ControllerRevision. */
const HTTP_GET_FIELDS = ['scheme', 'host', 'port', 'path', 'httpHeaders', 'name', 'value'];

export function outlineOf(workload: Workload): Outline {
  return {
    specPath: specPath(workload),
    jobPath: workload.job?.path,
    containers: analysePod(workload).containers.map(({ name, path, hooks, preStop }) => ({
      name,
      path,
      digests: Object.fromEntries(hooks.map((hook) => [hook.name, digest(hook.handler)])),
      preStopStopsApp: preStop?.behaviour.signalsApp === true && preStop.behaviour.programs === 'none',
    })),
  };
}

/**
 * Published reports carry this, so a change to it forgets every failure. It is short, and so no way to confirm a
 * guess at a password in the hook.
 */
function digest(handler: Handler): string {
  return createHash('sha256')
    .update(JSON.stringify(canonical(handler)))
    .digest('hex')
    .slice(0, 6);
}

function canonical(handler: Handler): unknown {
  switch (handler.type) {
    case 'exec':
      return handler.command;
    case 'httpGet':
      return JSON.stringify(handler.request, HTTP_GET_FIELDS);
    case 'sleep':
      return handler.seconds;
    case 'tcpSocket':
      return handler.type;
  }
}
