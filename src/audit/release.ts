import * as z from 'zod';
import { hasStatus, type Client } from '../kube/client.js';
import { PODS, resourcePath } from '../kube/resources.js';
import { GracekeeperError } from '../base/errors.js';
import { INJECTED_NAME, readWorkload, WRAPPER_IMAGE_PATH } from '../core/index.js';
import { printable, quote } from '../base/text.js';

const statusSchema = z.looseObject({
  status: z.object({
    initContainerStatuses: z
      .array(z.object({ name: z.string(), state: z.object({ running: z.object({}).optional() }).optional() }))
      .default([]),
  }),
});

export interface ReleaseTarget {
  namespace: string;
  pod: string;
  container: string | undefined;
}

export interface Release {
  released: boolean;
  /** The sidecar's account of it, safe for a terminal. */
  lines: string[];
}

export async function releasePostStart(client: Client, target: ReleaseTarget): Promise<Release> {
  const { namespace, pod, container } = target;
  const object = await client.get(resourcePath(PODS, namespace, pod), statusSchema).catch((error: unknown) => {
    throw hasStatus(error, 404) ? refusal(`there is no pod ${quote(pod)} in namespace ${quote(namespace)}`) : error;
  });
  const obstacle = obstacleIn(object, target);
  if (obstacle) throw refusal(`pod ${pod} ${obstacle}`);

  // The client library is slow to load, and a mistyped name need not wait for it.
  const { exec } = await import('../kube/exec.js');
  const command = [WRAPPER_IMAGE_PATH, 'release', ...(container ? ['--container', container] : [])];
  const { succeeded, stdout, stderr } = await exec(client, { namespace, pod, container: INJECTED_NAME }, command);
  const lines = `${stdout}\n${stderr}`.split('\n').filter((line) => line !== '');
  return { released: succeeded, lines: lines.map(printable) };
}

function obstacleIn(object: z.infer<typeof statusSchema>, target: ReleaseTarget): string | undefined {
  const read = readWorkload(object);
  if (read.type !== 'workload') return 'cannot be read';
  const { containers, injectedIndex, template } = read.workload;
  const chosen = containers.filter(({ name }) => name === (target.container ?? name));
  if (chosen.length === 0) return `has no container ${quote(target.container ?? '')}`;
  const hooked = chosen.flatMap(({ name, hooks }) =>
    hooks.filter((hook) => hook.name === 'postStart').map(({ wrapping }) => ({ name, wrapped: wrapping?.injected })),
  );
  if (!hooked[0]) return `has no postStart hook${target.container ? ` in ${quote(target.container)}` : ''}`;

  const exec = `kubectl exec -it ${target.pod} -n ${target.namespace} -c ${hooked[0].name} -- sh`;
  const instead = `Kill the hook's process instead, from ${exec}, or from the node.`;
  if (injectedIndex === undefined) return `is not injected, so nothing in it can end a hook. ${instead}`;
  if (template.spec.initContainers?.[injectedIndex]?.restartPolicy !== 'Always') {
    return `was injected with "delivery: init", which leaves no sidecar. Its hook ends at its limit. ${instead}`;
  }
  if (!hooked.some(({ wrapped }) => wrapped)) return `has the sidecar, but its postStart is not wrapped. ${instead}`;
  const sidecar = object.status.initContainerStatuses.find(({ name }) => name === INJECTED_NAME);
  return sidecar?.state?.running ? undefined : `has no running sidecar: see kubectl describe pod ${target.pod}`;
}

function refusal(message: string): GracekeeperError {
  return new GracekeeperError('cannot-release', message);
}
