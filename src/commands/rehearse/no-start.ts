// Why a copy does not start, from its status, its events and its log.
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { printable, quote } from '../../base/text.js';
import { isInstrument, OBSERVER_NAME, type PodState, type Rehearsal } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { EVENTS, PODS, resourcePath } from '../../kube/resources.js';

/** A container that waits for one of these reasons will not start by itself. */
const HOPELESS = /^(?:ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainer\w*Error|CrashLoopBackOff)$/;

const eventListSchema = z.object({
  items: z.array(z.object({ reason: z.string().default(''), message: z.string().default('') })),
});

/** Why a copy that we have not deleted is not, or will not be, running. */
export function troubleOf({ containers, deletion, finished }: PodState): string | undefined {
  if (deletion) return 'something else deleted it';
  for (const { role, spec, status } of containers) {
    const { waiting, terminated } = status?.state ?? {};
    if (spec.name === OBSERVER_NAME && terminated?.exitCode)
      return `${quote(spec.image)} is not the image of gracekeeper-hook 0.3 or later. Name one with --wrapper-image`;
    if (waiting && HOPELESS.test(waiting.reason))
      return `${quote(spec.name)}, of image ${printable(spec.image)}, waits with ${printable(waiting.reason)}`;
    if (terminated && (role !== 'init' || terminated.exitCode !== 0))
      return `${quote(spec.name)} ended by itself, with exit code ${terminated.exitCode}. Note that its volumes are empty`;
  }
  return finished ? 'the kubelet ended it' : undefined;
}

/** Before Kubernetes 1.26 the event of a failed hook quotes the hook, so those are passed over. */
export async function lastWarning(client: Client, namespace: string, pod: string): Promise<string | undefined> {
  const query = { fieldSelector: `involvedObject.name=${pod},type=Warning` };
  const { items } = await client.get(resourcePath(EVENTS, namespace), eventListSchema, { query });
  const last = items.findLast(({ reason }) => !reason.endsWith('Hook'));
  return last && printable(`${last.reason}: ${last.message.trim().slice(0, 500)}`);
}

/** The log goes with the pod, so the user could not look for it afterwards. */
export async function logOfCrash(client: Client, pod: PodState | undefined): Promise<Rehearsal['outputs']> {
  const crashed = pod?.containers.find(
    ({ spec, status }) => !isInstrument(spec.name) && status?.state.terminated?.exitCode,
  );
  if (!pod || !crashed) return [];
  const container = crashed.spec.name;
  const path = `${resourcePath(PODS, pod.namespace, pod.name)}/log?tailLines=20&limitBytes=8192&container=${container}`;
  const response = await client.transport.send({ method: 'GET', path });
  const output = await text(response);
  return response.statusCode === 200 && output ? [{ container, output }] : [];
}
