// What the observer in a copy reports, one event a line. wrapper/internal/observe writes them.
import * as z from 'zod';
import { HOOK_NAMES } from '../workload/settings.js';

const numbers = z.array(z.number());
/** Every time is in seconds since the epoch, by the node's clock. */
const dated = z.object({ at: z.number() });
const inContainer = dated.extend({ container: z.string() });

export const observerEventSchema = z.discriminatedUnion('type', [
  /** A process is new, or has changed its program, its parent or its signal masks. */
  inContainer.extend({
    type: z.literal('process'),
    pid: z.number(),
    parent: z.number(),
    command: z.array(z.string()),
    catches: numbers,
    blocks: numbers,
    sigwaits: z.boolean(),
  }),
  inContainer.extend({ type: z.literal('exit'), pid: z.number() }),
  inContainer.extend({
    type: z.literal('tick'),
    processes: z.record(z.string(), z.object({ wakes: z.number(), cpuSeconds: z.number(), runnable: z.boolean() })),
  }),
  inContainer.extend({ type: z.literal('ports'), ports: numbers }),
  inContainer.extend({ type: z.literal('hook-start'), hook: z.enum(HOOK_NAMES) }),
  inContainer.extend({
    type: z.literal('hook-end'),
    hook: z.enum(HOOK_NAMES),
    started: z.boolean(),
    exitCode: z.number(),
    output: z.string(),
  }),
  /** A container's witness is ready for its signal, and then has got it. */
  inContainer.extend({ type: z.literal('witness') }),
  inContainer.extend({ type: z.literal('signal'), signal: z.number() }),
  /** The network's observer has begun, has ended, or has seen a connection from the pod being refused. */
  dated.extend({ type: z.enum(['network', 'network-end', 'refusal']) }),
  dated.extend({
    type: z.literal('request'),
    id: z.number(),
    state: z.enum(['accepted', 'answered', 'cut', 'refused']),
  }),
]);

/** One thing that an observer saw. */
export type ObserverEvent = z.infer<typeof observerEventSchema>;

type EventOf<Type> = ObserverEvent & { readonly type: Type };

export function eventsOf<Type extends ObserverEvent['type']>(
  events: readonly ObserverEvent[],
  type: Type,
  container?: string,
): EventOf<Type>[] {
  return events.filter(
    (event): event is EventOf<Type> =>
      event.type === type && (container === undefined || ('container' in event && event.container === container)),
  );
}
