import { isRecord, valueAt } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import type { Mistake } from '../../container/command.js';
import { asksForIstioRewrite } from '../../container/mesh.js';
import type { AnalysedHook } from '../../container/pod.js';
import { isBefore } from '../../workload/kubernetes-version.js';
import { HANDLER_FIELDS } from '../../workload/schema.js';
import { HOOK_NAMES, type HookName } from '../../workload/settings.js';
import type { Container, Workload } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { exec, pod } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const ADVICE: Readonly<Record<Exclude<Mistake, 'absent-program'>, { problem: string; fix: string }>> = {
  empty: { problem: 'has no command.', fix: 'Give it one, or remove the hook.' },
  'one-item': {
    problem: 'has a program and its arguments in one list item, so no such program will be found.',
    fix: 'Give each argument an item of its own.',
  },
  'needs-shell': {
    problem: 'uses shell syntax, but no shell runs it.',
    fix: 'Write it as one script after sh -c.',
  },
  'missing-script': {
    problem: 'starts a shell without giving it a script.',
    fix: 'Write three items: the shell, -c and the script.',
  },
  'split-script': {
    problem: 'splits its script over list items, and the shell runs only the first.',
    fix: 'Put the whole script in the one item after -c.',
  },
  'quoted-script': {
    problem: 'has its whole script in quotes, so the shell looks for a program of that name.',
    fix: 'Remove the inner quotes.',
  },
  syntax: { problem: 'has a shell syntax error.', fix: 'Find it by running the script through sh -n.' },
  'missing-file': {
    problem: 'runs a script that the volume at its path does not have.',
    fix: "Make the path match a key, and the volume's items or subPath if it has them.",
  },
  'not-executable': {
    problem: 'runs a mounted script whose mode has no execute bit, so permission is denied.',
    fix: "Set the volume's defaultMode, or the item's own mode, to 0755; or run the script through its shell.",
  },
  'no-shebang': {
    problem: 'runs a script that does not start with #!, so it cannot be executed.',
    fix: 'Make #!/bin/sh, or the shell that it needs, its very first line.',
  },
  'tcp-socket': {
    problem: 'is a tcpSocket handler, which the kubelet always fails.',
    fix: 'Use exec, httpGet or sleep.',
  },
  'unknown-port': {
    problem: 'names a port that its container does not declare.',
    fix: "Use the port's number, or declare the name under this container's ports.",
  },
};

const NOT_EXECUTABLE_IN_IMAGE = {
  problem: 'runs a file whose mode has no execute bit, so permission is denied.',
  fix: 'Copy it into the image with --chmod=755, or run the script through its shell.',
};

/** Reports a hook with several handlers or none. One with an unknown field in place of a handler is left to `misplaced-field`. */
function wrongCount({ name: container, path: at }: Container, name: HookName, { object }: Workload): Fault[] {
  const path = [...at, 'lifecycle', name];
  const hook = valueAt(object, path);
  if (!isRecord(hook)) return [];
  const given = HANDLER_FIELDS.filter((handler) => isRecord(hook[handler]));
  if (given.length === 1 || (given.length === 0 && Object.keys(hook).some((key) => !HANDLER_FIELDS.includes(key))))
    return [];
  const [has, fix] =
    given.length === 0
      ? ['no handler', 'Give it exec, httpGet or sleep, or remove the hook.']
      : [given.join(' and '), 'Keep one handler. To do several things, write them as one exec script.'];
  const message = `${name} of ${quote(container)} has ${has}, so the API server refuses the pod.`;
  return [{ severity: 'error', container, path, message, remedy: manual(fix) }];
}

/** 1.29 has the handler behind a feature gate, which must be on if a cluster has accepted the object. */
function sleepTooNew(hook: AnalysedHook, { context: { kubernetesVersion, live } }: RuleInput): Fault[] {
  if (!hook.container.spec.lifecycle?.[hook.name]?.sleep || !isBefore(kubernetesVersion, live ? 29 : 30)) return [];
  const problem = `is a sleep handler, which Kubernetes has by default only from 1.30, and not in 1.${kubernetesVersion?.minor}.`;
  const remedy = manual('Run sleep in an exec hook, if the image has that program.');
  return [{ ...hookFault('error', hook, problem, remedy), restsOn: 'kubernetesVersion' }];
}

function mistaken(hook: AnalysedHook, { workload, context }: RuleInput): Fault[] {
  const { mistake } = hook.behaviour;
  if (mistake === 'absent-program') return [];
  // Istio turns a tcpSocket hook into a request to its agent, which opens the socket.
  if (!mistake || (mistake === 'tcp-socket' && asksForIstioRewrite(workload, context.namespaceLabels))) return [];
  const isInImage = hook.origins.length > 0 && hook.origins.every(({ fact }) => fact === 'images');
  const { problem, fix } = mistake === 'not-executable' && isInImage ? NOT_EXECUTABLE_IN_IMAGE : ADVICE[mistake];
  return [{ ...hookFault('error', hook, problem, manual(fix)), failsAtOnce: hook.behaviour.failsAtOnce }];
}

export const hookMalformed: StaticRule = {
  id: 'hook-malformed',
  since: '0.1',
  summary: 'The hook cannot do what it says.',
  reason:
    'The API server accepts these mistakes, which show only when the hook runs: a program and its arguments in one item, shell ' +
    'operators with no shell, a script split over items, a syntax error, a tcpSocket handler, and an unknown port name. ' +
    "The same goes for a ConfigMap's script that is missing, has no execute bit, or is run with no shell and no #! line. " +
    'A failed postStart restarts the container; a failed preStop leaves only an event. ' +
    'The API server refuses a hook with two handlers or none, and a sleep handler before 1.30. ' +
    "It is silent on a tcpSocket handler that Istio's injector will rewrite.",
  fix: "Write either one item for each argument, or [sh, -c, 'the whole script'].",
  severities: ['error'],
  check(input) {
    const { pod, workload } = input;
    return pod.containers.flatMap((container) =>
      HOOK_NAMES.flatMap((name) => {
        const hook = container[name];
        const miscounted = container.role === 'init' ? [] : wrongCount(container, name, workload);
        if (!hook) return miscounted;
        return [...mistaken(hook, input), ...(miscounted.length > 0 ? miscounted : sleepTooNew(hook, input))];
      }),
    );
  },
  examples: {
    failing: pod({ container: exec('preStop', `[sleep, '5', '&&', webctl, close]`) }),
    passing: pod({ container: exec('preStop', `[sh, -c, 'sleep 5 && webctl close']`) }),
  },
};
