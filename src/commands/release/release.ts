// Ends a pod's postStart hooks by running the wrapper's `release` in its sidecar.
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../../base/errors.js';
import { printable, quote } from '../../base/text.js';
import { INJECTED_NAME, podStateSchema, readWorkload, WRAPPER_IMAGE_PATH } from '../../core/index.js';
import type { ContainerState, PodState } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { PODS, resourcePath } from '../../kube/resources.js';

const STATUS_LAG_SECONDS = 4;
/** What the kubelet and the runtimes say to an exec in a container that has ended. */
const CONTAINER_HAS_ENDED =
  /container not found|CONTAINER_EXITED|stopped (?:container|state)|not (?:created or )?running/;

/** The pod whose postStart is to be released, and the one container if the user named it. */
export interface ReleaseTarget {
  namespace: string;
  pod: string;
  container: string | undefined;
}

/** What came of a release. */
export interface Release {
  released: boolean;
  /** The sidecar's account of it, safe for a terminal. */
  lines: string[];
}

/** A postStart that runs under the injected wrapper. */
interface ReleasableHook {
  container: string;
  hasTimeout: boolean;
  handedOver: boolean;
}

/**
 * In a live pod the hook ends as a success. In a deleted pod every postStart ends as a failure, whichever container the
 * target names, since a success would let the pod turn Ready and get requests with the hook's work undone.
 */
export async function releasePostStart(client: Client, target: ReleaseTarget): Promise<Release> {
  const object = await getPod(client, target);
  if (!object) throw refusal(`there is no pod ${quote(target.pod)} in namespace ${quote(target.namespace)}`);
  const pod = podStateSchema.parse(object);
  const hooks = releasableHooks(object, pod, target);
  const freed = { released: true, lines: [`pod ${target.pod} is deleted, and no postStart holds it any more`] };
  if (pod.finished && pod.deletion) return freed;
  if (pod.finished) throw refusal(`pod ${target.pod} has already stopped, so no hook of it is running`);

  // The pod's status can be behind either way while a hook blocks the kubelet, so the sidecar is asked whatever it says.
  try {
    if (pod.deletion) {
      const answer = await askSidecar(client, target, '--all');
      // The command is killed with the sidecar if the pod goes just then.
      return answer.released || !(await stopsSoon(client, target, pod)) ? answer : freed;
    }
    return await askSidecar(client, target, ...(target.container ? ['--container', target.container] : []));
  } catch (error) {
    if (pod.deletion && (await stopsSoon(client, target, pod))) return freed;
    throw isSidecarDown(pod, error) ? downSidecarRefusal(pod, hooks, target) : error;
  }
}

function getPod(client: Client, { namespace, pod }: ReleaseTarget): Promise<unknown> {
  return client.get(resourcePath(PODS, namespace, pod), z.unknown()).catch((error: unknown) => {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  });
}

/** The sidecar is the last container to stop, and the pod's status says so only a moment later. */
async function stopsSoon(client: Client, target: ReleaseTarget, { uid }: PodState): Promise<boolean> {
  for (let tries = 0; tries < STATUS_LAG_SECONDS; tries++) {
    await sleep(1000);
    const pod = podStateSchema.safeParse(await getPod(client, target)).data;
    // A StatefulSet gives the name to a new pod.
    if (pod?.uid !== uid || pod.finished) return true;
  }
  return false;
}

async function askSidecar(client: Client, { namespace, pod }: ReleaseTarget, ...flags: string[]): Promise<Release> {
  // The client library is slow to load, and a mistyped name need not wait for it.
  const { exec } = await import('../../kube/exec.js');
  const command = [WRAPPER_IMAGE_PATH, 'release', ...flags];
  const { succeeded, stdout, stderr } = await exec(client, { namespace, pod, container: INJECTED_NAME }, command);
  const lines = `${stdout}\n${stderr}`.split('\n').filter((line) => line !== '');
  return { released: succeeded, lines: lines.map(printable) };
}

/** The hooks that the target names, in the order in which they run. It throws if the sidecar could end none. */
function releasableHooks(object: unknown, { injected }: PodState, target: ReleaseTarget): ReleasableHook[] {
  const cannot = (reason: string): GracekeeperError => refusal(`pod ${target.pod} ${reason}`);
  const read = readWorkload(object);
  if (read.type !== 'workload') throw cannot('cannot be read');
  const chosen = read.workload.containers.filter(({ name }) => name === (target.container ?? name));
  if (chosen.length === 0) throw cannot(`has no container ${quote(target.container ?? '')}`);
  const postStarts = chosen.flatMap(({ name: container, hooks }) =>
    hooks.filter(({ name }) => name === 'postStart').map(({ wrapping }) => ({ container, wrapping })),
  );
  if (!postStarts[0]) throw cannot(`has no postStart hook${target.container ? ` in ${quote(target.container)}` : ''}`);

  const instead = howToKill(postStarts[0].container, target);
  if (!injected) throw cannot(`is not injected, so nothing in it can end a hook. ${instead}`);
  if (injected.role !== 'sidecar') {
    throw cannot(
      `was injected with "delivery: init", which leaves no sidecar. Its hook ends at its timeout. ${instead}`,
    );
  }
  const hooks = postStarts.flatMap(({ container, wrapping }) =>
    wrapping?.injected
      ? [{ container, hasTimeout: wrapping.limit.seconds < Infinity, handedOver: wrapping.handedOver }]
      : [],
  );
  if (hooks.length === 0) throw cannot(`has the sidecar, but its postStart is not wrapped. ${instead}`);
  return hooks;
}

function isSidecarDown({ injected }: PodState, error: unknown): boolean {
  return !injected?.status?.state.running || CONTAINER_HAS_ENDED.test(messageOf(error));
}

function downSidecarRefusal(pod: PodState, hooks: readonly ReleasableHook[], target: ReleaseTarget): GracekeeperError {
  const kubectl = (verb: string): string => `kubectl ${verb} pod ${target.pod} -n ${target.namespace}`;
  const sentences = [`pod ${target.pod} has no running sidecar, so nothing can release a hook.`];
  const [hook, ...later] = hooks.filter(({ container }) => !statusOf(pod, container)?.started);
  if (hook) {
    const { container, hasTimeout, handedOver } = hook;
    const subject = `The postStart of ${quote(container)}`;
    sentences.push(
      hasTimeout ? `${subject} keeps its timeout, which fires without the sidecar.` : `${subject} has no timeout.`,
      // The kubelet shows a container as running only once its postStart has returned.
      handedOver && statusOf(pod, container)?.state.running
        ? `It was handed over and does not hold up a delete, so you can replace the pod: ${kubectl('delete')}.`
        : howToKill(container, target),
    );
    if (later.length > 0) sentences.push(`Hooks run next in ${later.map((next) => quote(next.container)).join(', ')}.`);
  }
  return refusal([...sentences, `For why the sidecar is down, see ${kubectl('describe')}`].join(' '));
}

function howToKill(container: string, { pod, namespace }: ReleaseTarget): string {
  const shell = `kubectl exec -it ${pod} -n ${namespace} -c ${container} -- sh`;
  return `Kill the hook's process instead, from ${shell}, or from the node.`;
}

function statusOf({ containers }: PodState, container: string): ContainerState['status'] {
  return containers.find(({ spec }) => spec.name === container)?.status;
}

function refusal(message: string): GracekeeperError {
  return new GracekeeperError('cannot-release', message);
}
