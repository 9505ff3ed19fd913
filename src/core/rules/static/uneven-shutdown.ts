import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { heldByPreStop, type Stop } from '../../timeline/timeline.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';
import { byThen } from '../../findings/faults.js';

/** The least gap between two containers' exits that is reported. A shorter one is over before anyone acts on it. */
const VISIBLE_GAP_SECONDS = 5;

function outlasts(stop: Stop): number {
  return Math.max(stop.exits.least, heldByPreStop(stop));
}

function leavesGap(quick: Stop, until: number): boolean {
  return Math.max(quick.sigterm.greatest, outlasts(quick)) + VISIBLE_GAP_SECONDS <= until;
}

const withHelper = (command: string): string =>
  pod({ next: `- name: helper\n  image: busybox:1.37\n  command: ${command}` });

export const unevenShutdown: StaticRule = {
  id: 'uneven-shutdown',
  since: '0.1',
  summary: 'Containers stop at different times, and the first is reported running until the last has gone.',
  reason:
    'The kubelet reports container status before it stops a pod and once every container has gone, but not in between. ' +
    'It is noted when one container is signalled at least 5s before another can exit, because of a preStop or of a ' +
    'PID 1 that only idles. A shell that keeps SIGTERM from the app has a finding of its own.',
  fix: 'Make the slow container act on SIGTERM, or do not rely on container status while the pod terminates.',
  severities: ['note'],
  check({ pod: { containers }, timeline }) {
    const apps = timeline.stops.filter(({ role }) => role === 'app');
    if (apps.length < 2) return [];
    const slow = apps.reduce((a, b) => (outlasts(b) > outlasts(a) ? b : a));
    const quick = apps.find((stop) => leavesGap(stop, outlasts(slow)));
    const container = containers.find(({ name }) => name === slow.container);
    if (!quick || !container) return [];
    const isByPreStop = leavesGap(quick, heldByPreStop(slow));
    if (!isByPreStop && container.onSigterm === 'swallows') return [];
    const message =
      `${quote(quick.container)} is signalled ${byThen(quick.sigterm.greatest)} but shows as running until ` +
      `${quote(slow.container)} exits, at ${formatDuration(outlasts(slow))} or later.`;
    const fix = isByPreStop
      ? 'Do not rely on container status while the pod terminates.'
      : 'Make the slow one act on SIGTERM: trap it, or exec a program that does.';
    return [{ severity: 'note', container: slow.container, path: container.path, message, remedy: manual(fix) }];
  },
  examples: {
    failing: withHelper('[sleep, infinity]'),
    passing: withHelper(`[sh, -c, 'trap exit TERM; sleep infinity & wait']`),
  },
};
