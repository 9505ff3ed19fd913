import { GRACE_FIELD } from '../../workload/keys.js';
import { DISK_SOURCES, type Volume } from '../../workload/schema.js';
import { DEFAULT_GRACE_SECONDS, graceToFit } from '../../timeline/grace.js';
import type { StaticRule } from '../../findings/rule.js';
import { app } from '../../findings/examples.js';
import { graceFault } from '../../findings/faults.js';
import { moreGrace, visibleStopSeconds } from '../../findings/grace-advice.js';

function isWritableStorage(volume: Volume): boolean {
  return DISK_SOURCES.some((source) => volume[source] && !volume[source].readOnly);
}

const VOLUMES = 'volumes: [{name: data, persistentVolumeClaim: {claimName: shop}}]';
const store = (grace: number): string => app('StatefulSet', '', { spec: `${GRACE_FIELD}: ${grace}\n${VOLUMES}` });

export const zeroGraceStateful: StaticRule = {
  id: 'zero-grace-stateful',
  since: '0.1',
  summary: 'A StatefulSet with storage has no grace period, so two pods can use one volume.',
  reason:
    'With a grace of 0 every delete is a force delete: the pod object goes at once, and its replacement can start while ' +
    'the old process still writes. It is an error in a StatefulSet that has a claim template, or a writable claim or network disk.',
  fix: `Set ${GRACE_FIELD} to the time that the app needs to stop.`,
  severities: ['error'],
  check(input) {
    const { workload, timeline } = input;
    if (timeline.grace > 0 || workload.kind !== 'StatefulSet') return [];
    if (!workload.hasClaimTemplates && !workload.template.spec.volumes?.some(isWritableStorage)) return [];
    const message = 'grace is 0s, so a new pod can start while the old one still writes to the same storage.';
    const advise = (grace: number): string => `Set ${GRACE_FIELD} to ${grace}, or to what the app needs`;
    const remedy = moreGrace(
      Math.max(DEFAULT_GRACE_SECONDS, graceToFit(visibleStopSeconds(input))),
      { advise, otherwise: `Raise ${GRACE_FIELD} as far as you may` },
      input,
    );
    return [graceFault('error', workload, message, remedy)];
  },
  examples: { failing: store(0), passing: store(DEFAULT_GRACE_SECONDS) },
};
