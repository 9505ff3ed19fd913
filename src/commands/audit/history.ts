// Brings together what is known of how each top owner's pods have ended: stops, events and published reports.
import { groupBy } from '../../base/group-by.js';
import { digestOf, NOT_IN_TEMPLATE, type Observed, type OwnerTemplates, type RecordedStop } from '../../core/index.js';
import type { ObjectReference } from '../../kube/owner-references.js';
import type { FailureEvent, TracedFailure } from './hook-failures.js';
import { keyOf } from '../../sources/cluster/objects.js';
import type { Ownership } from '../../sources/cluster/owners.js';
import { failuresIn, type PublishedReport } from './published.js';

/** Gives the recorded stops that count for a top owner, and the failures of its hooks that events have told of. */
export type HistoryOf = (top: ObjectReference, templates: OwnerTemplates) => Pick<Observed, 'stops' | 'hookFailures'>;

/** What a scan has read of pods that have ended. */
interface HistorySources {
  readonly stopsOf: (top: ObjectReference) => readonly RecordedStop[];
  readonly events: readonly FailureEvent[];
  readonly traced: readonly TracedFailure[];
  readonly reports: readonly PublishedReport[];
}

export function readHistory(sources: HistorySources, ownership: Ownership): HistoryOf {
  const byPod = groupBy(sources.events, ({ podUid }) => podUid);
  const traced = groupBy(sources.traced, ({ owner }) => keyOf(ownership.topOf(owner)));
  const reports = groupBy(sources.reports, ({ ownerKey }) => ownerKey);
  return (top, { inUse, last }) => {
    const templates = last ? [...inUse, last] : inUse;
    const recorded = sources.stopsOf(top).map((stop) => {
      return { stop, template: templates.find(({ stoppedPods }) => stoppedPods.includes(stop.uid)) };
    });
    // A failure in a stop that does not count, as one under a shortened grace period, says nothing of the hook.
    const discounted = new Set(recorded.flatMap(({ stop, template }) => (template ? [] : stop.uid)));
    const inStops = recorded.flatMap(({ stop, template }) =>
      (byPod.get(stop.uid) ?? []).map((event) => ({ ...event, digest: digestOf(template?.digests ?? [], event) })),
    );
    const hookFailures = [
      ...(reports.get(keyOf(top)) ?? []).flatMap(failuresIn),
      ...(traced.get(keyOf(top)) ?? []).filter(({ podUid }) => !discounted.has(podUid)),
      // A stop still counts when one of its containers has been removed, perhaps for this very failure.
      ...inStops.filter(({ digest }) => digest !== NOT_IN_TEMPLATE),
    ];
    return { stops: recorded.flatMap(({ stop, template }) => (template ? stop : [])), hookFailures };
  };
}
