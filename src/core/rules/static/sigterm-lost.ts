import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { programName } from '../../catalog/programs.js';
import { lostSignalOf } from '../../container/signal-launchers.js';
import { LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';

function fault({ name, path, spec }: AnalysedContainer, message: string, advice: string): Fault {
  const field = spec.command?.length ? 'command' : 'args';
  return { severity: 'warning', container: name, path: [...path, field], message, remedy: manual(advice) };
}

function check(container: AnalysedContainer, { pod, timeline, context }: RuleInput): Fault[] {
  const { name, spec, role, onSigterm, preStop, program } = container;
  if (role === 'init' || preStop?.behaviour.signalsApp || spec.lifecycle?.stopSignal) return [];
  const lost = onSigterm === 'unknown' ? lostSignalOf(container, context) : undefined;
  if (lost) {
    const place = lost.isPid1 ? 'is PID 1' : 'runs the app';
    return [fault(container, `${lost.program} ${place} in ${quote(name)} ${lost.effect}`, lost.advice)];
  }
  const holdsOthers = pod.containers.some((other) => other.role === 'app' && other.onSigterm !== 'ignores');
  if (onSigterm !== 'ignores' || !holdsOthers) return [];
  // A container that follows a log would lose the app's last lines if it stopped at once.
  const followsLog = role === 'app' && programName(program[0] ?? '') === 'tail' && !program.includes('/dev/null');
  const stopLast = followsLog ? ' Make it a native sidecar too, so that it stops last.' : '';
  const message = `${quote(name)} only idles and ignores SIGTERM, so every stop takes all ${formatDuration(timeline.grace)} of grace.`;
  return [fault(container, message, `Run it in a shell that has trap exit TERM, with & wait after it.${stopLast}`)];
}

export const sigtermLost: StaticRule = {
  id: 'sigterm-lost',
  since: '0.2',
  summary: 'PID 1 keeps SIGTERM from the app, sends it to the wrong processes, or ignores it.',
  reason:
    'The container ends when PID 1 does. Yarn 1 exits as soon as it has passed SIGTERM on, and so do npm, npx and pnpm where ' +
    "sh is dash, as on Debian and Ubuntu. An init above them does not help. dumb-init, and tini with -g, signal every process of a Celery worker's pool. " +
    'sleep and tail have no handler, so they hold a pod with other containers for all of its grace. It is silent in a ' +
    'pod that runs once, with a shared process namespace, and where preStop signals the app.',
  fix: 'Run the app itself as PID 1, or under an init that signals only its child.',
  severities: ['warning'],
  check(input) {
    const { restartPolicy, shareProcessNamespace, hostPID } = input.workload.template.spec;
    if ((restartPolicy ?? 'Always') !== 'Always' || shareProcessNamespace || hostPID) return [];
    if (input.timeline.grace <= LEAST_SECONDS_AFTER_SIGTERM) return [];
    return input.pod.containers.flatMap((container) => check(container, input));
  },
  examples: {
    failing: pod({ container: 'command: [npm, start]' }),
    passing: pod({ container: 'command: [node, server.js]' }),
  },
};
