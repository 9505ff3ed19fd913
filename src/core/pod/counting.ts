// Which of a report's stops say something about the workload as it is now.
import { MAX_CONTAINERS_IN_STOP, type RecordedStop } from '../workload/stop-report.js';
import type { Workload } from '../workload/workload.js';
import { graceOf } from '../timeline/grace.js';
import { containerDigest } from './digests.js';

/**
 * The stops that were made under the workload's present grace period, hooks and commands, whatever its image. A stop
 * under a shortened grace period is not among them.
 *
 * A stop may hold a container that the workload lacks. Either another webhook added it to the pod, or it has been
 * removed from the template since, and the record cannot tell which.
 */
export function stopsThatCount(stops: readonly RecordedStop[], workload: Workload): RecordedStop[] {
  if (stops.length === 0) return [];
  const grace = graceOf(workload);
  const present = workload.containers
    .filter(({ role }) => role !== 'init')
    .map((container) => ({ name: container.name, digest: containerDigest(container) }));

  return stops.filter(({ shortened, originalGraceSeconds, containers, notRunning = [] }) => {
    if (shortened || originalGraceSeconds !== grace) return false;
    const wasCut = Math.max(containers.length, notRunning.length) === MAX_CONTAINERS_IN_STOP;
    return present.every(({ name, digest }) => {
      const stopped = containers.find((container) => container.name === name);
      return stopped ? stopped.digest === digest : wasCut || notRunning.includes(name);
    });
  });
}
