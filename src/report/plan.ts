// What injection chose for a workload, and why, in sentences. `inject` and `explain` print the same ones.
import { formatDuration } from '../base/duration.js';
import { quote } from '../base/text.js';
import {
  BLOCK_REASONS,
  describeDelaySkip,
  END_AT_DELETE_SECONDS,
  TIMEOUT_REASONS,
  longestTimeout,
  longestWaitOfDelete,
  reserveOf,
  SKIP_REASONS,
  type Plan,
  type PlannedHook,
  type Skip,
  type Timeline,
} from '../core/index.js';

function describeSkip({ reason, container, hook }: Skip): string {
  if (!hook && reason === 'injected-earlier') return 'The pod was injected before, and is left as it is.';
  const subject = hook && container !== undefined ? `The ${hook} of ${quote(container)} is not` : 'No hook is';
  return `${subject} wrapped, because ${SKIP_REASONS[reason]}.`;
}

function describeTimeout(planned: PlannedHook): string {
  const { container, hook, limit, reason = 'kept', doubles } = planned;
  const outcome =
    limit.seconds < Infinity ? `a timeout of ${formatDuration(limit.seconds)} (${limit.onTimeout})` : 'no timeout';
  const growth = doubles ? ` Each kill doubles it, up to ${formatDuration(longestTimeout(planned))}.` : '';
  return `The ${hook} of ${quote(container)} gets ${outcome}, because ${TIMEOUT_REASONS[reason]}.${growth}`;
}

function describeHandOver({ container, handedOver, blocks, endsAtDelete }: PlannedHook, timeline: Timeline): string[] {
  if (!blocks) return handedOver ? ['It is handed over to a startup probe, so a delete does not wait for it.'] : [];
  const [cause, advice] = BLOCK_REASONS[blocks];
  if (endsAtDelete)
    return [
      `It is not handed over, because ${cause}, but the watcher has it ended within ${END_AT_DELETE_SECONDS}s of a delete.`,
    ];
  const wait = formatDuration(longestWaitOfDelete(timeline, container));
  return [`It is not handed over, because ${cause}, so a delete may wait ${wait}. ${advice}.`];
}

function describeGrace(plan: Plan, { grace }: Timeline): string[] {
  if (plan.addedGrace === 0) return [];
  const parts = [
    ...(plan.delaySeconds > 0 ? [`a drain delay of ${formatDuration(plan.delaySeconds)}`] : []),
    ...(reserveOf(plan) > 0 ? [`${formatDuration(reserveOf(plan))} for the app to act on SIGTERM`] : []),
  ];
  return [
    `Grace goes from ${formatDuration(grace - plan.addedGrace)} to ${formatDuration(grace)}, which adds ${parts.join(' and ')}.`,
  ];
}

/** `timeline` is that of the pod with the plan carried out. */
export function describePlan(plan: Plan, timeline: Timeline): string[] {
  return [
    ...plan.hooks.map((hook) => [describeTimeout(hook), ...describeHandOver(hook, timeline)].join(' ')),
    ...plan.skips.map(describeSkip),
    ...describeGrace(plan, timeline),
    ...(plan.delaySkip ? [`The pod gets no drain delay, because ${describeDelaySkip(plan.delaySkip)}.`] : []),
  ];
}
