// Whether a program that a hook needs, and that the image lacks, is really missing when the hook runs.
import { programName } from '../catalog/programs.js';
import { isBusyboxTool } from '../catalog/shells.js';
import type { Container, Hook } from '../workload/workload.js';
import { malformed, type Behaviour } from './command.js';
import type { ContainerView } from './view.js';

/** The script may follow an init and a shell: `tini -- sh run.sh`. */
const MAX_ITEMS_OPENED = 4;
const MAKES_A_PROGRAM = />|\b(?:cp|ln|mv|tee|install|add|chmod)\b/;

/** Whether the container's own script, or its postStart, may have made the program by the time that the hook runs. */
function mayAppear(name: string, hook: Hook, container: Container, view: ContainerView): boolean {
  const program = programName(name);
  const earlier = container.hooks.flatMap(({ name: other, handler }) =>
    other === 'postStart' && other !== hook.name && handler.type === 'exec' ? handler.command : [],
  );
  const files = view.command.slice(0, MAX_ITEMS_OPENED).map((item) => view.program(item)?.text ?? '');
  const scripts = [...view.command, ...files, ...earlier].filter((item) => /\s/.test(item));
  return scripts.some((script) => script.split(/[^\w.+-]+/).includes(program) && MAKES_A_PROGRAM.test(script));
}

/** Makes a hook that lacks a program a malformed one, unless the program may be there after all. */
export function withAbsentProgram(
  behaviour: Behaviour,
  hook: Hook,
  container: Container,
  view: ContainerView,
): Behaviour {
  const { absentProgram: absent, duration, unexpandedVariable } = behaviour;
  if (!absent) return behaviour;
  const { name, isOutermost, isInterpreter } = absent;
  if (
    unexpandedVariable ||
    mayAppear(name, hook, container, view) ||
    (!isOutermost && !isInterpreter && isBusyboxTool(name) && view.kindsOfSh().includes('busybox'))
  )
    return { ...behaviour, absentProgram: undefined };
  const sleepSeconds = duration.least === duration.greatest ? duration.least : undefined;
  return { ...malformed('absent-program', isOutermost), absentProgram: { ...absent, sleepSeconds } };
}
