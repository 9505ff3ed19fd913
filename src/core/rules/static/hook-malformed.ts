import type { Mistake } from '../../hooks/command.js';
import { manual } from '../remedy.js';
import type { StaticRule } from '../rule.js';
import { exec, pod } from './examples.js';
import { hookFault } from './faults.js';

const ADVICE: Readonly<Record<Mistake, { problem: string; fix: string }>> = {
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
  'tcp-socket': {
    problem: 'is a tcpSocket handler, which the kubelet always fails.',
    fix: 'Use exec, httpGet or sleep.',
  },
  'unknown-port': {
    problem: 'names a port that its container does not declare.',
    fix: "Use the port's number, or declare the name under this container's ports.",
  },
};

export const hookMalformed: StaticRule = {
  id: 'hook-malformed',
  since: '0.1',
  summary: 'The hook cannot do what it says.',
  reason:
    'Admission accepts these, and they fail only when they run: a program and its arguments in one item, shell ' +
    'operators with no shell, a script split over items, a syntax error, a tcpSocket handler, and an unknown port name. ' +
    'A failed postStart restarts the container; a failed preStop leaves only an event.',
  fix: "Write either one item for each argument, or [sh, -c, 'the whole script'].",
  severities: ['error'],
  check({ pod }) {
    return pod.hooks.flatMap((hook) => {
      if (!hook.behaviour.mistake) return [];
      const { problem, fix } = ADVICE[hook.behaviour.mistake];
      return hookFault('error', hook, problem, manual(fix));
    });
  },
  examples: {
    failing: pod({ container: exec('preStop', `[sleep, '5', '&&', webctl, close]`) }),
    passing: pod({ container: exec('preStop', `[sh, -c, 'sleep 5 && webctl close']`) }),
  },
};
