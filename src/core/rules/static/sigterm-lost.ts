import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { programName } from '../../catalog/programs.js';
import { LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import { runsOnce } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { commandFault, signalFaults } from '../../findings/signal-faults.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';

function idles(container: AnalysedContainer, { pod, timeline }: RuleInput): Fault[] {
  const { name, spec, role, onSigterm, preStop, program } = container;
  if (onSigterm !== 'ignores' || preStop?.behaviour.signalsApp || spec.lifecycle?.stopSignal) return [];
  const holdsOthers = pod.containers.some((other) => other.role === 'app' && other.onSigterm !== 'ignores');
  if (!holdsOthers) return [];
  // A container that follows a log would lose the app's last lines if it stopped at once.
  const followsLog = role === 'app' && programName(program[0] ?? '') === 'tail' && !program.includes('/dev/null');
  const stopLast = followsLog ? ' Make it a native sidecar too, so that it stops last.' : '';
  const message = `${quote(name)} only idles and ignores SIGTERM, so every stop takes all ${formatDuration(timeline.grace)} of grace.`;
  return [
    commandFault(
      'warning',
      container,
      message,
      `Run it in a shell that has trap exit TERM, with & wait after it.${stopLast}`,
    ),
  ];
}

export const sigtermLost: StaticRule = {
  id: 'sigterm-lost',
  since: '0.2',
  summary: 'PID 1 keeps SIGTERM from the app, sends it to the wrong processes, or ignores it.',
  reason:
    'The container ends when PID 1 does. Yarn 1 exits as soon as it has passed SIGTERM on, even under an init. So do npm, npx ' +
    'and pnpm where sh is dash, as on Debian and Ubuntu, unless the script in package.json uses exec. It is a note where sh is ' +
    'not known or the image does not show that script, and silent where the image shows Yarn 2 or later. ' +
    "dumb-init, and tini with -g, signal every process of a Celery worker's pool. " +
    'sleep and tail have no handler, so they hold a pod with other containers for all of its grace. It is silent in a ' +
    'pod that runs once, with a shared process namespace, and where preStop signals the app.',
  fix: 'Run the app itself as PID 1, or under an init that signals only its child.',
  severities: ['warning', 'note'],
  check(input) {
    const { containers } = input.pod;
    if (runsOnce(input.workload) || input.timeline.grace <= LEAST_SECONDS_AFTER_SIGTERM) return [];
    return [...signalFaults('sigterm-lost', containers, input), ...containers.flatMap((each) => idles(each, input))];
  },
  examples: {
    failing: pod({ container: 'command: [yarn, start]' }),
    passing: pod({ container: 'command: [node, server.js]' }),
  },
};
