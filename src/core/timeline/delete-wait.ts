// How long a delete waits for a postStart that blocks the kubelet.
import { KILL_WAIT_SECONDS, mayBeKilled, stopAfterFailure, type HookRun, type Timeline } from './timeline.js';

/** The longest that the sidecar takes to learn of a delete from the watcher, and to end a postStart that blocks. */
export const END_AT_DELETE_SECONDS = 3;

/** The longest that a blocking postStart runs on after a delete, at any start of its container. */
function longestAfterDelete(run: HookRun): number {
  if (run.endsAtDelete) return Math.min(run.duration.greatest, END_AT_DELETE_SECONDS);
  return run.doublesTo && mayBeKilled(run) ? run.doublesTo + KILL_WAIT_SECONDS : run.duration.greatest;
}

/**
 * The longest that the kubelet puts off a delete that comes while this container's postStart runs. It starts the app's
 * containers in one go, so it also waits for the hooks of those that follow, and for the stop of each that fails.
 * Where no other container runs, that stop is the one that the delete asked for, and is no wait.
 */
export function longestWaitOfDelete({ starts, stops, grace }: Timeline, container: string): number {
  const index = starts.findIndex((start) => start.container === container);
  const started = starts[index]?.role === 'app' ? starts : starts.slice(0, index + 1);
  const isOnlyContainer = started.filter(({ role }) => role !== 'init').length === 1;
  return started.slice(index).reduce((total, { container: name, postStart }) => {
    if (!postStart || postStart.handedOver) return total;
    const waitsForStop = !isOnlyContainer && (postStart.endsAtDelete ?? mayBeKilled(postStart));
    return total + longestAfterDelete(postStart) + (waitsForStop ? stopAfterFailure(name, stops, grace).greatest : 0);
  }, 0);
}
