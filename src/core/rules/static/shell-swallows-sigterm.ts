import type { AnalysedContainer } from '../../container/pod.js';
import { pod } from '../../findings/examples.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { signalFaults } from '../../findings/signal-faults.js';
import { runsOnce, writtenCommand, type Workload } from '../../workload/workload.js';
import { drainsByAccident } from './no-drain-delay.js';

const ADD_DRAIN_DELAY = 'Add a preStop sleep too, or the server will then stop while requests still arrive.';
const DEPLOY_HOOKS = ['helm.sh/hook', 'argocd.argoproj.io/hook'];
const CALLS_A_CLIENT = /(?:^|[\s;&|(`/])(?:kubectl|oc|helm|curl|wget|openssl)\s/;

/** A Helm or Argo CD hook, a one-off script of API calls, or one that ends its own jobs, has no app to stop. */
function isOneOffTask(workload: Workload, { spec, shell, script = '' }: AnalysedContainer): boolean {
  if (!runsOnce(workload)) return false;
  const endsOwnJobs = shell?.shape === 'jobs' && /\bp?kill\b/.test(script);
  if (endsOwnJobs || DEPLOY_HOOKS.some((key) => workload.metadata.annotations[key] !== undefined)) return true;
  return [script, ...writtenCommand(spec)].some((item) => CALLS_A_CLIENT.test(item));
}

export const shellSwallowsSigterm: StaticRule = {
  id: 'shell-swallows-sigterm',
  since: '0.1',
  summary: 'A shell stays PID 1 and does not pass SIGTERM on, so the app is killed without notice.',
  reason:
    'SIGTERM goes to PID 1 only, and a shell with no trap ignores it there. A trap runs only between commands, and a ' +
    'shell under an init exits at once and takes the app with it. It is a warning when the script of the command, of a ' +
    'ConfigMap or of the image runs a program with no exec, or has a trap behind a command that outlasts the grace period. ' +
    'It is a note where that depends on a shell, an entrypoint or a preStop that was not read, and in a pod that runs once. ' +
    "It is silent where the shell execs the last command of -c by itself (bash, and busybox's on a one-line script), " +
    'where preStop signals the app, with a shared process namespace, and with a grace period too short to use.',
  fix: 'Put exec before the last command.',
  severities: ['warning', 'note'],
  check(input) {
    const apps = input.pod.containers.filter(
      (container) => container.shell && !isOneOffTask(input.workload, container),
    );
    const faults = signalFaults('shell-swallows-sigterm', apps, input);
    if (faults.length === 0 || !drainsByAccident(input)) return faults;
    return faults.map((fault) => ({ ...fault, remedy: manual(`${fault.remedy.advice} ${ADD_DRAIN_DELAY}`) }));
  },
  examples: {
    failing: pod({ image: 'web:1.0-bookworm', container: `command: [sh, -c, 'render-config; webd']` }),
    passing: pod({ image: 'web:1.0-bookworm', container: `command: [sh, -c, 'render-config; exec webd']` }),
  },
};
