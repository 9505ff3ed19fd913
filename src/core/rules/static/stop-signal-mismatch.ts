import { imageOf, pod } from '../../findings/examples.js';
import type { StaticRule } from '../../findings/rule.js';
import { signalFaults } from '../../findings/signal-faults.js';

export const stopSignalMismatch: StaticRule = {
  id: 'stop-signal-mismatch',
  since: '0.3',
  restsOn: 'images',
  summary: "The image's STOPSIGNAL is meant for another program than the one that runs.",
  reason:
    'The images of php-fpm and nginx stop with SIGQUIT, those of Apache with SIGWINCH, and that of HAProxy with SIGUSR1. ' +
    "An image that is built on one inherits the signal, and a pod's command does not reset it. It is a warning when " +
    'the container runs another program than that server, or a script that traps only SIGTERM. It is a note where the ' +
    'signal may have been chosen for the program, and in a pod that runs once.',
  fix: 'Build the other program an image with STOPSIGNAL SIGTERM, or send SIGTERM from a preStop and wait.',
  severities: ['warning', 'note'],
  check: (input) => signalFaults('stop-signal-mismatch', input.pod.containers, input),
  examples: {
    given: {
      text: 'its image runs php-fpm by default, and has STOPSIGNAL SIGQUIT',
      facts: imageOf({ cmd: ['php-fpm'], stopSignal: 'SIGQUIT' }),
    },
    failing: pod({ container: 'command: [php, worker.php]' }),
    passing: pod({ container: 'command: [php-fpm, --nodaemonize]' }),
  },
};
