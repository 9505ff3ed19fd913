// Stops as the watcher records them, for tests that need no kubelet.
import { containerDigest } from '#lib/core/index.js';
import { graceOf } from '#lib/core/timeline/grace.js';
import { recordedStop } from './recorded-stops.js';
import { read } from './workloads.js';

export const clean = (seconds, rest) => ({ seconds, exitCode: 0, outcome: 'clean', ...rest });
export const killed = (rest) => ({ seconds: 30, exitCode: 137, outcome: 'killed', ...rest });
export const ran = (hook, outcome, seconds) => ({ hooks: [{ hook, outcome, seconds }] });

/**
 * One stop of a workload for each ending, the oldest first. An ending is that of every container, or a list with one
 * for each. Its `stop` holds fields of the stop itself.
 */
export function stopsOf(object, endings, now = Date.now() / 1000) {
  const workload = read(object);
  const grace = graceOf(workload);
  return endings.map((each, index) => {
    const list = [each].flat();
    const containers = workload.containers.map((container, at) => {
      const ending = { ...(list[at] ?? list[0]) };
      delete ending.stop;
      const digests = {
        digest: containerDigest(container),
        commandDigest: containerDigest({ ...container, hooks: [] }),
      };
      return { name: container.name, ...digests, hooks: [], ...ending };
    });
    const began = new Date((now - endings.length + index) * 1000).toISOString();
    const fields = {
      began,
      heldBy: containers.at(-1).name,
      graceSeconds: grace,
      originalGraceSeconds: grace,
      ...list[0].stop,
    };
    return recordedStop(`pod-${index}`, containers, fields);
  });
}
