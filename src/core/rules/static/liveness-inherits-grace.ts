import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { set } from '../../workload/edit.js';
import { GRACE_FIELD } from '../../workload/keys.js';
import { LONG_GRACE_SECONDS } from '../../timeline/grace-caps.js';
import { DEFAULT_GRACE_SECONDS } from '../../timeline/grace.js';
import { choice, manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';

const OWN_GRACE = `${GRACE_FIELD}: ${DEFAULT_GRACE_SECONDS}`;
const PROBE = 'livenessProbe:\n  httpGet: {path: /alive, port: 8080}';

export const livenessInheritsGrace: StaticRule = {
  id: 'liveness-inherits-grace',
  since: '0.1',
  summary: 'A container that fails its liveness probe would wait out a long grace period before it restarts.',
  reason:
    "A liveness restart uses the pod's grace period unless the probe has its own, and a container that is stuck is " +
    'unlikely to act on SIGTERM. It is noted when grace is above 120s.',
  fix: `Set ${GRACE_FIELD} on the liveness probe.`,
  severities: ['note'],
  check({ workload, timeline: { grace } }) {
    if (grace <= LONG_GRACE_SECONDS) return [];
    return workload.containers
      .filter(({ spec }) => spec.livenessProbe && !spec.livenessProbe.terminationGracePeriodSeconds)
      .map(({ name, path, hooks }) => ({
        severity: 'note',
        container: name,
        path: [...path, 'livenessProbe'],
        message: `a stuck ${quote(name)} may wait ${formatDuration(grace)} for its liveness restart.`,
        remedy: hooks.some((hook) => hook.name === 'preStop')
          ? manual(`Set ${GRACE_FIELD} on the liveness probe, with room for preStop, which it also limits.`)
          : choice(
              `Set ${OWN_GRACE} on the liveness probe.`,
              set([...path, 'livenessProbe', GRACE_FIELD], DEFAULT_GRACE_SECONDS),
            ),
      }));
  },
  examples: {
    failing: pod({ spec: `${GRACE_FIELD}: 600`, container: PROBE }),
    passing: pod({ spec: `${GRACE_FIELD}: 600`, container: `${PROBE}\n  ${OWN_GRACE}` }),
  },
};
