import * as z from 'zod';
import type { PodEvent } from '../core/index.js';
import { EVENTS } from './kinds.js';
import type { Listing } from './lister.js';
import { time } from './objects.js';

const text = z.string().default('');

const eventSchema = z.object({
  metadata: z.object({ namespace: z.string(), creationTimestamp: time }),
  involvedObject: z.object({ name: text, uid: text, fieldPath: text }),
  reason: text,
  type: text,
  lastTimestamp: time.nullish(),
  eventTime: time.nullish(),
  series: z.object({ lastObservedTime: time.nullish() }).nullish(),
});

export interface EventOnPod extends PodEvent {
  readonly namespace: string;
  readonly pod: string;
  readonly uid: string;
}

/** Pods' events, or only those with one reason. Their messages are left behind: before 1.26 they quote the hook. */
export function podEvents(visit: (event: EventOnPod) => void, reason?: string): Listing<z.infer<typeof eventSchema>> {
  return {
    resource: EVENTS,
    schema: eventSchema,
    query: { fieldSelector: `involvedObject.kind=Pod${reason ? `,reason=${reason}` : ''}` },
    visit({ metadata, involvedObject, series, ...event }) {
      visit({
        namespace: metadata.namespace,
        pod: involvedObject.name,
        uid: involvedObject.uid,
        container: /^spec\.\w+\{([a-z0-9-]{1,63})\}$/.exec(involvedObject.fieldPath)?.[1],
        reason: event.reason,
        warning: event.type === 'Warning',
        lastAt: series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? metadata.creationTimestamp,
      });
    },
  };
}
