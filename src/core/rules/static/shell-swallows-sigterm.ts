import { formatDuration } from '../../../base/duration.js';
import { printable, quote, truncate } from '../../../base/text.js';
import { obstacleToExec, supervisesJobs, type SigtermResponse } from '../../container/main-process.js';
import type { AnalysedContainer } from '../../container/pod.js';
import type { Workload } from '../../workload/workload.js';
import { LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';

const SWALLOWING: ReadonlySet<SigtermResponse> = new Set(['swallows', 'may-swallow']);
const RELEASE_HOOKS = ['helm.sh/hook', 'argocd.argoproj.io/hook'];
const CALLS_A_CLIENT = /(?:^|[\s;&|(`/])(?:kubectl|oc|helm|curl|wget|openssl)\s/;

/** A release's test or set-up step, a one-off script of API calls, or one that ends its own jobs, has no app to stop. */
function isErrand({ metadata, template }: Workload, { spec, script = '' }: AnalysedContainer): boolean {
  if ((template.spec.restartPolicy ?? 'Always') === 'Always') return false;
  if (RELEASE_HOOKS.some((key) => metadata.annotations[key] !== undefined) || supervisesJobs(script)) return true;
  return [script, ...(spec.command ?? []), ...(spec.args ?? [])].some((item) => CALLS_A_CLIENT.test(item));
}

/** How to bring the signal from a container's shell to its app. */
export function signalAdvice({ script = '' }: AnalysedContainer, signal: string): string {
  const trap = `${signal.replace(/^SIG/, '')} and pass it on`;
  switch (obstacleToExec(script)) {
    case 'pipeline':
      return 'Drop the pipe, or in bash write exec app > >(filter).';
    case 'background-job':
      return `Trap ${trap} to each job, or give each its own container.`;
    case 'no-last-program':
      return `Trap ${signal.replace(/^SIG/, '')} to exit, and put & wait after each long command.`;
    case undefined:
      return `Put exec before the last command, or trap ${trap}.`;
  }
}

function cause({ name, spec, onSigterm }: AnalysedContainer): string {
  if (!spec.command?.length) return `if the shell in the args of ${quote(name)} stays PID 1,`;
  if (onSigterm === 'swallows') return `a shell stays PID 1 in ${quote(name)}, so`;
  return `if sh is dash in ${quote(name)}, it stays PID 1:`;
}

function describe(container: AnalysedContainer, grace: number): Fault {
  const { name, path, spec, stopSignal } = container;
  const signal = truncate(printable(stopSignal), 16);
  return {
    severity: 'warning',
    container: name,
    path: [...path, spec.command?.length ? 'command' : 'args'],
    message: `${cause(container)} the app never gets ${signal} and is killed after ${formatDuration(grace)}.`,
    remedy: manual(signalAdvice(container, signal)),
  };
}

export const shellSwallowsSigterm: StaticRule = {
  id: 'shell-swallows-sigterm',
  since: '0.1',
  summary: 'A shell stays PID 1 and does not pass SIGTERM on, so the app is killed without notice.',
  reason:
    'SIGTERM goes to PID 1 alone, and a shell with no trap ignores it there. It is a warning when command, or args alone, is a shell ' +
    'script, inline or from a ConfigMap, that runs a program with no trap and no exec. It is silent where the shell execs the last command of -c by itself ' +
    "(bash, which is sh on Red Hat's images, and busybox's on a one-line script), where preStop signals the app, " +
    'with a shared process namespace, with a grace period too short to use, and in a pod that runs once as a Helm or ' +
    'Argo CD hook, to call a client such as kubectl or curl, or to start and end jobs of its own.',
  fix: 'Put exec before the last command.',
  severities: ['warning'],
  check({ pod, workload, timeline: { grace } }) {
    if (grace <= LEAST_SECONDS_AFTER_SIGTERM) return [];
    return pod.containers
      .filter(({ onSigterm, preStop }) => SWALLOWING.has(onSigterm) && !preStop?.behaviour.signalsApp)
      .filter((container) => !isErrand(workload, container))
      .map((container) => describe(container, grace));
  },
  examples: {
    failing: pod({ container: `command: [sh, -c, 'render-config; webd']` }),
    passing: pod({ container: `command: [sh, -c, 'render-config; exec webd']` }),
  },
};
