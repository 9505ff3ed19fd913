import { manual } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { exec, pod, script } from '../../findings/examples.js';
import { hookFault } from '../../findings/faults.js';

const ADVICE = {
  'no-shell': [
    'passes a variable that nothing expands, so it arrives as literal text.',
    'Run it under sh -c, and write "$NAME".',
  ],
  'in-script': ['uses $(NAME) for a variable, which the shell runs as a command.', 'Write "$NAME" instead.'],
} as const;

const ENV = 'env:\n- {name: SHARD, value: blue}';

export const hookUnexpandedVariable: StaticRule = {
  id: 'hook-unexpanded-variable',
  since: '0.1',
  summary: 'The hook uses a variable that will not be expanded.',
  reason:
    'Kubernetes expands $(NAME) in command, args and probes, but not in hooks, and without a shell nothing expands ' +
    "$NAME. It is an error when a hook with no shell has a variable as an argument or a flag's value, or has one of the " +
    "container's variables within an argument. It is also an error when a script writes one of those as $(NAME). Code " +
    'for another interpreter is not examined.',
  fix: 'Run the hook under sh -c, and write "$NAME".',
  severities: ['error'],
  check({ pod }) {
    return pod.hooks.flatMap((hook) => {
      if (!hook.behaviour.unexpandedVariable) return [];
      const [problem, fix] = ADVICE[hook.behaviour.unexpandedVariable];
      return hookFault('error', hook, problem, manual(fix));
    });
  },
  examples: {
    failing: pod({ container: `${ENV}\n${exec('preStop', '[webctl, release, $(SHARD)]')}` }),
    passing: pod({ container: `${ENV}\n${script('preStop', 'webctl release "$SHARD"')}` }),
  },
};
