// Ends a pod's postStart hooks by running the wrapper's `release` in its sidecar.
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { formatDuration } from '../../base/duration.js';
import { GracekeeperError, messageOf } from '../../base/errors.js';
import { printable, quote } from '../../base/text.js';
import { INJECTED_NAME, readWorkload, WRAPPER_IMAGE_PATH, type Limit } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { PODS, resourcePath } from '../../kube/resources.js';

/** How long a sidecar of 0.1 is asked again and again to release the hooks of a deleted pod. */
const REPEAT_FOR_SECONDS = 60;
const REPEAT_EVERY_MS = 500;
/** What the wrapper of 0.1 says to `release --all`. */
const LACKS_ALL = 'flag provided but not defined: -all';
/** What the kubelet and the runtimes say to an exec in a container that has ended. */
const CONTAINER_HAS_ENDED =
  /container not found|CONTAINER_EXITED|stopped (?:container|state)|not (?:created or )?running/;

const statusesSchema = z
  .array(
    z.object({
      name: z.string(),
      started: z.boolean().optional(),
      state: z.object({ running: z.object({}).optional(), terminated: z.object({}).optional() }).optional(),
    }),
  )
  .default([]);

const podSchema = z.looseObject({
  metadata: z.looseObject({ uid: z.string(), deletionTimestamp: z.string().optional() }),
  status: z.object({
    phase: z.string().optional(),
    initContainerStatuses: statusesSchema,
    containerStatuses: statusesSchema,
  }),
});

type PodWithStatus = z.infer<typeof podSchema>;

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
  limit: Limit;
  handedOver: boolean;
}

/** In a deleted pod this also ends the hooks that have yet to start, unless the target names one container. */
export async function releasePostStart(client: Client, target: ReleaseTarget): Promise<Release> {
  const pod = await getPod(client, target);
  if (!pod) throw refusal(`there is no pod ${quote(target.pod)} in namespace ${quote(target.namespace)}`);
  const hooks = releasableHooks(pod, target);
  if (hasStopped(pod)) throw refusal(`pod ${target.pod} has already stopped, so no hook of it is running`);

  // The pod's status can be behind either way while a hook blocks the kubelet, so the sidecar is asked whatever it says.
  try {
    if (target.container) return await askSidecar(client, target, '--container', target.container);
    if (!pod.metadata.deletionTimestamp) return await askSidecar(client, target);
    const all = await askSidecar(client, target, '--all');
    return all.lines.some((line) => line.includes(LACKS_ALL)) ? await releaseInTurn(client, target, pod, hooks) : all;
  } catch (error) {
    const isDown = !hasRunningSidecar(pod) || CONTAINER_HAS_ENDED.test(messageOf(error));
    throw isDown ? sidecarIsDown(pod, hooks, target) : error;
  }
}

function getPod(client: Client, { namespace, pod }: ReleaseTarget): Promise<PodWithStatus | undefined> {
  return client.get(resourcePath(PODS, namespace, pod), podSchema).catch((error: unknown) => {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  });
}

async function askSidecar(client: Client, { namespace, pod }: ReleaseTarget, ...flags: string[]): Promise<Release> {
  // The client library is slow to load, and a mistyped name need not wait for it.
  const { exec } = await import('../../kube/exec.js');
  const command = [WRAPPER_IMAGE_PATH, 'release', ...flags];
  const { succeeded, stdout, stderr } = await exec(client, { namespace, pod, container: INJECTED_NAME }, command);
  const lines = `${stdout}\n${stderr}`.split('\n').filter((line) => line !== '');
  return { released: succeeded, lines: lines.map(printable) };
}

/** A sidecar of 0.1 can release only the hook that is running, and the kubelet then starts the next container's. */
async function releaseInTurn(
  client: Client,
  target: ReleaseTarget,
  deleted: PodWithStatus,
  hooks: readonly ReleasableHook[],
): Promise<Release> {
  const hasHookLeft = async (): Promise<boolean> => {
    const pod = await getPod(client, target);
    // A StatefulSet gives the name to a new pod, whose hooks must run.
    if (pod?.metadata.uid !== deleted.metadata.uid || hasStopped(pod)) return false;
    return hooks.some(({ container }) => {
      const state = statusOf(pod, container)?.state;
      return !state?.running && !state?.terminated;
    });
  };

  const lines: string[] = [];
  const deadline = performance.now() + REPEAT_FOR_SECONDS * 1000;
  do {
    try {
      const answer = await askSidecar(client, target);
      if (answer.released) lines.push(...answer.lines);
    } catch (error) {
      // The sidecar goes with the pod, which may have happened just now.
      if (await hasHookLeft()) throw error;
    }
    if (!(await hasHookLeft())) {
      return lines.length > 0 ? { released: true, lines } : { released: false, lines: ['no postStart is running'] };
    }
    await sleep(REPEAT_EVERY_MS);
  } while (performance.now() < deadline);
  const advice = `a container has still not started after ${REPEAT_FOR_SECONDS}s: if the pod stays, release it again`;
  return { released: false, lines: [...lines, advice] };
}

/** The hooks that the target names, in the order in which they run. It throws if the sidecar could end none. */
function releasableHooks(pod: PodWithStatus, target: ReleaseTarget): ReleasableHook[] {
  const cannot = (reason: string): GracekeeperError => refusal(`pod ${target.pod} ${reason}`);
  const read = readWorkload(pod);
  if (read.type !== 'workload') throw cannot('cannot be read');
  const { containers, injectedIndex, template } = read.workload;
  const chosen = containers.filter(({ name }) => name === (target.container ?? name));
  if (chosen.length === 0) throw cannot(`has no container ${quote(target.container ?? '')}`);
  const postStarts = chosen.flatMap(({ name: container, hooks }) =>
    hooks.filter(({ name }) => name === 'postStart').map(({ wrapping }) => ({ container, wrapping })),
  );
  if (!postStarts[0]) throw cannot(`has no postStart hook${target.container ? ` in ${quote(target.container)}` : ''}`);

  const instead = howToKill(postStarts[0].container, target);
  if (injectedIndex === undefined) throw cannot(`is not injected, so nothing in it can end a hook. ${instead}`);
  if (template.spec.initContainers?.[injectedIndex]?.restartPolicy !== 'Always') {
    throw cannot(`was injected with "delivery: init", which leaves no sidecar. Its hook ends at its limit. ${instead}`);
  }
  const hooks = postStarts.flatMap(({ container, wrapping }) =>
    wrapping?.injected ? [{ container, limit: wrapping.limit, handedOver: wrapping.handedOver }] : [],
  );
  if (hooks.length === 0) throw cannot(`has the sidecar, but its postStart is not wrapped. ${instead}`);
  return hooks;
}

function sidecarIsDown(pod: PodWithStatus, hooks: readonly ReleasableHook[], target: ReleaseTarget): GracekeeperError {
  const kubectl = (verb: string): string => `kubectl ${verb} pod ${target.pod} -n ${target.namespace}`;
  const sentences = [`pod ${target.pod} has no running sidecar, so nothing can release a hook.`];
  const [hook, ...later] = hooks.filter(({ container }) => !statusOf(pod, container)?.started);
  if (hook) {
    const { container, limit, handedOver } = hook;
    const subject = `The postStart of ${quote(container)}`;
    sentences.push(
      limit.seconds === Infinity
        ? `${subject} has no limit.`
        : `${subject} keeps its limit of ${formatDuration(limit.seconds)}, which fires without the sidecar.`,
      // The kubelet shows a container as running only once its postStart has returned.
      handedOver && statusOf(pod, container)?.state?.running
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

function statusOf({ status }: PodWithStatus, container: string): z.infer<typeof statusesSchema>[number] | undefined {
  return [...status.initContainerStatuses, ...status.containerStatuses].find(({ name }) => name === container);
}

function hasRunningSidecar(pod: PodWithStatus): boolean {
  return statusOf(pod, INJECTED_NAME)?.state?.running !== undefined;
}

function hasStopped({ status }: PodWithStatus): boolean {
  return status.phase === 'Succeeded' || status.phase === 'Failed';
}

function refusal(message: string): GracekeeperError {
  return new GracekeeperError('cannot-release', message);
}
