import { quote } from '../../../base/text.js';
import { commandFault, signalFaultOf } from '../../findings/signal-faults.js';
import type { StaticRule } from '../../findings/rule.js';
import { deployment, stopsTaking } from '../../findings/stop-examples.js';
import { isKill, killHistoriesOf } from '../../findings/stop-history.js';

const FIX = 'Handle SIGTERM in the app, and exec it from any start script. More grace will not help.';

const unhandledStops = stopsTaking([30]).map((stop) => ({
  ...stop,
  containers: stop.containers.map((container) => ({ ...container, sigterm: 'unhandled' as const })),
}));

export const sigtermUnhandled: StaticRule = {
  id: 'sigterm-unhandled',
  since: '0.3',
  restsOn: 'stops',
  summary: 'PID 1 was seen to have no handler for SIGTERM.',
  reason:
    'The kernel drops a signal that PID 1 has no handler for, so the app runs on until it is killed. It is a warning ' +
    'when a rehearsal, or the record of a stop that ended in a kill, shows that. Reading an image cannot show it, since ' +
    'an app that runs under node or python may install its own handler.',
  fix: FIX,
  severities: ['warning'],
  check(input) {
    return killHistoriesOf(input).flatMap(({ container, stops }) => {
      // A shell, an idle command and another stop signal each have a rule of their own.
      const isExplained = container.onSigterm !== 'unknown' || container.stopSignal !== 'SIGTERM';
      if (stops.findLast(isKill)?.sigterm !== 'unhandled' || isExplained || signalFaultOf(container, input)) return [];
      const message = `PID 1 of ${quote(container.name)} had no handler for SIGTERM when it was last killed.`;
      return commandFault('warning', container, message, FIX);
    });
  },
  examples: {
    given: { text: 'the record of its last stop shows a kill, and no handler', facts: { stops: unhandledStops } },
    failing: deployment(),
    passing: `${deployment().trimEnd()}\n        command: [tini, --, webd]\n`,
  },
};
