// Small workloads for the measured rules' examples, with the stops that a watcher would have recorded of them.
import { GRACE_FIELD } from '../workload/keys.js';
import type { RecordedStop } from '../workload/stop-report.js';
import { containerDigest } from '../pod/digests.js';
import { DEFAULT_GRACE_SECONDS } from '../timeline/grace.js';
import { app } from './examples.js';

const name = 'web';
const digest = containerDigest({ spec: { name }, hooks: [] });

export function deployment(grace = DEFAULT_GRACE_SECONDS): string {
  return app('Deployment', '', { spec: `${GRACE_FIELD}: ${grace}` });
}

/** Stops of that Deployment's pods under the default grace period. One that takes all of it ends in a kill. */
export function stopsTaking(times: readonly number[], exitCode = 0): RecordedStop[] {
  return times.map((seconds, index) => {
    const ending =
      seconds < DEFAULT_GRACE_SECONDS
        ? ({ exitCode, outcome: exitCode === 0 ? 'clean' : 'failed' } as const)
        : ({ exitCode: 137, outcome: 'killed' } as const);
    return {
      pod: `shop-${index}`,
      uid: String(index),
      began: `2026-01-0${index + 1}T12:00:00Z`,
      cause: 'deleted',
      graceSeconds: DEFAULT_GRACE_SECONDS,
      originalGraceSeconds: DEFAULT_GRACE_SECONDS,
      shortened: false,
      heldBy: name,
      containers: [{ name, digest, seconds, ...ending, hooks: [] }],
    };
  });
}
