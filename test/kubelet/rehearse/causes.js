// One pod for each thing that a rehearsal tells apart, with the rules that it must report and no others.
import { container, script, withPrograms, withShell } from './programs.js';

const node = (...args) => ({ Cmd: ['node', 'server.js', ...args] });
const python = (argument) => ({ Cmd: ['python', 'worker.py', argument] });
const entrypoint = (...lines) => withShell({ Entrypoint: ['/start.sh'] }, { '/start.sh': script(...lines) });

export const imagesOfCauses = (goServer) => ({
  graceful: withShell(node()),
  'deaf-node': withShell(node('deaf')),
  'deaf-python': withShell(python('deaf')),
  'slow-worker': withShell(python('45')),
  'quick-worker': withShell(python('0.5')),
  'shell-form': withShell({ Cmd: ['/bin/sh', '-c', 'node server.js'] }),
  'no-exec': entrypoint('echo starting', 'node server.js'),
  'with-exec': entrypoint('echo starting', 'exec node server.js'),
  npm: withShell({ Cmd: ['npm', 'start'] }),
  sigquit: withShell({ ...python('0.5'), StopSignal: 'SIGQUIT' }),
  go: goServer(),
  'abrupt-go': goServer('abrupt'),
});

/** A pod that is to be killed has a short grace period, and any other one that a busy machine cannot use up. */
const killed = (...containers) => withPrograms({ containers, terminationGracePeriodSeconds: 4 });
const stops = (...containers) => withPrograms({ containers, terminationGracePeriodSeconds: 40 });
const command = (...words) => ({ command: words });
const preStop = (...words) => ({ lifecycle: { preStop: { exec: { command: words } } } });
const ports = [{ containerPort: 8080 }];
const helper = container('graceful', { name: 'helper', ports });
const client = container('graceful', command('node', 'client.js'));
const request = ['--request', '8080/slow'];

export const causes = () => [
  { name: 'shell', spec: killed(container('no-exec', { ports })), rules: ['shell-swallows-sigterm'] },
  {
    name: 'shell-under-init',
    spec: stops(container('graceful', { ports, ...command('tini', '--', 'sh', '-c', 'node server.js; echo') })),
    rules: ['shell-swallows-sigterm'],
  },
  { name: 'deaf-node', spec: killed(container('deaf-node', { ports })), rules: ['sigterm-unhandled'] },
  { name: 'deaf-python', spec: killed(container('deaf-python')), rules: ['sigterm-unhandled'] },
  { name: 'npm', spec: stops(container('npm', { ports })), rules: ['sigterm-lost'] },
  { name: 'sigquit', spec: killed(container('sigquit')), rules: ['stop-signal-mismatch'] },
  {
    name: 'sigquit-under-init',
    spec: stops(container('sigquit', command('tini', '--', 'python', 'worker.py', '0.5'))),
    rules: ['stop-signal-mismatch'],
  },
  { name: 'slow-worker', spec: killed(container('slow-worker')), rules: ['killed-at-end-of-grace'] },
  {
    name: 'failing-hook',
    spec: stops(container('quick-worker', preStop('sh', '-c', 'echo "password $((6 * 7))"; exit 3'))),
    rules: ['hook-failed'],
  },
  {
    name: 'hung-hook',
    spec: killed(container('quick-worker', preStop('sleep', '600'))),
    rules: ['prestop-over-grace'],
  },
  {
    name: 'crash',
    spec: stops(container('graceful', command('sh', '-c', 'trap "exit 3" TERM; sleep 600 & wait'))),
    rules: ['fails-at-every-stop'],
  },
  { name: 'early-helper', spec: stops(client, helper), rules: ['sidecar-stops-first'] },
  {
    name: 'native-helper',
    spec: withPrograms({ containers: [client], initContainers: [{ ...helper, restartPolicy: 'Always' }] }),
    rules: [],
  },
  {
    name: 'abrupt',
    spec: { containers: [container('abrupt-go', { ports })] },
    args: request,
    rules: ['requests-cut-at-stop'],
  },
  { name: 'graceful', spec: stops(container('graceful', { ports })), args: request, rules: [] },
  {
    name: 'hasty-trap',
    spec: stops(container('graceful', { ports, ...command('sh', '-c', 'trap "exit 0" TERM; node server.js & wait') })),
    rules: [],
    verdict: 'unknown',
  },
];
