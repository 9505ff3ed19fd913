// The Events by which `kubectl describe` tells of a bad stop after its pod has gone. None holds a hook's output.
import * as z from 'zod';
import {
  hasHookFailed,
  KEY_PREFIX,
  TIMEOUT_ANNOTATIONS,
  type RecordedHook,
  type RecordedStop,
} from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { EVENTS, resourcePath } from '../../kube/resources.js';
import type { Batch } from './stop-batches.js';

/** A reason for an Event, and the sentence that it has for a stop, if it applies to that stop. */
export interface EventKind {
  readonly reason: string;
  readonly describe: (stop: RecordedStop) => string | undefined;
}

export const EVENT_KINDS: readonly EventKind[] = [
  { reason: 'KilledAtEndOfGrace', describe: describeKill },
  { reason: 'HookFailed', describe: (stop) => describeHook(stop, 'failed', 'failed') ?? describePreStop(stop) },
  {
    reason: 'HookTimedOut',
    describe: (stop) => describeDoubling(stop) ?? describeHook(stop, 'timed-out', 'timed out'),
  },
];

function describeKill({ pod, containers, shortened, graceSeconds, heldBy }: RecordedStop): string | undefined {
  const kills = containers.filter(({ outcome }) => outcome === 'killed');
  const killed = kills.find(({ name }) => name === heldBy) ?? kills[0];
  if (!killed || shortened || graceSeconds === null) return undefined;
  const cause = killed.sigterm === 'unhandled' ? ' Its PID 1 has no handler for SIGTERM.' : '';
  return `Container ${killed.name} of pod ${pod} was killed at the end of its ${graceSeconds}s grace period.${cause}`;
}

function describeHook(stop: RecordedStop, outcome: RecordedHook['outcome'], ended: string): string | undefined {
  for (const { name, hooks } of stop.containers) {
    const found = hooks.find((hook) => hook.outcome === outcome);
    if (found)
      return `The ${found.hook} hook of container ${name} in pod ${stop.pod} ${ended} after ${found.seconds}s.`;
  }
  return undefined;
}

/** A failure that the sidecar's record does not show. A shortened grace period cuts good hooks off too. */
function describePreStop({ pod, containers, shortened }: RecordedStop): string | undefined {
  const failed = containers.find(({ preStopFailed, hooks }) => preStopFailed && !hooks.some(hasHookFailed));
  return failed && !shortened ? `The preStop hook of container ${failed.name} in pod ${pod} failed.` : undefined;
}

function describeDoubling({ pod, containers }: RecordedStop): string | undefined {
  const slow = containers.find(({ hooks }) => hooks.some(({ kills }) => kills));
  return (
    slow &&
    `The default timeout killed the postStart hook of container ${slow.name} in pod ${pod}, and was doubled for its next start. If the hook needs that long, annotate ${TIMEOUT_ANNOTATIONS.postStart}.`
  );
}

/** The annotation that lists the UIDs of the pods that an Event tells of. */
const PODS_ANNOTATION = `${KEY_PREFIX}pods`;

const eventSchema = z
  .object({
    metadata: z.object({ name: z.string(), uid: z.string(), annotations: z.record(z.string(), z.string()).optional() }),
  })
  .transform(({ metadata: { name, uid, annotations } }) => ({
    name,
    uid,
    pods: annotations?.[PODS_ANNOTATION]?.split(',') ?? [],
  }));

/**
 * Writes one Event for the stops of a batch that no Event tells of yet. Every replica does this. Each Event is named
 * after the one before it, so of two replicas that write at once, one gets a conflict and looks again.
 */
export async function writeEvent(client: Client, kind: EventKind, batch: Batch, signal: AbortSignal): Promise<void> {
  const { workload } = batch;
  const path = resourcePath(EVENTS, workload.namespace);
  const query = { fieldSelector: `involvedObject.uid=${workload.uid},reason=${kind.reason}` };
  const earlier = [];
  for await (const { items } of client.list(path, eventSchema, { query, signal })) earlier.push(...items);
  const [told, names] = [new Set(earlier.flatMap(({ pods }) => pods)), new Set(earlier.map(({ name }) => name))];
  const name = [...earlier, workload]
    .map(({ uid }) => `${kind.reason.toLowerCase()}.${uid}`)
    .find((one) => !names.has(one));
  const stops = batch.stops.filter(({ uid }) => !told.has(uid));
  const latest = stops.at(-1);
  const sentence = latest && kind.describe(latest);
  if (!sentence) return;
  const others = stops.length - 1;
  const now = new Date().toISOString();
  const body = {
    metadata: { name, annotations: { [PODS_ANNOTATION]: stops.map(({ uid }) => uid).join() } },
    involvedObject: workload,
    type: 'Warning',
    reason: kind.reason,
    message:
      others > 0
        ? `${sentence} The same happened in at least ${others} more ${others > 1 ? 'pods' : 'pod'}.`
        : sentence,
    source: { component: 'gracekeeper' },
    reportingComponent: 'gracekeeper',
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await client.request('POST', path, z.unknown(), { body, signal });
}
