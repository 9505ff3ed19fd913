import { quote } from '../../../base/text.js';
import { HTTP_CLIENTS, isLocalTool, programName } from '../../catalog/programs.js';
import type { AnalysedHook } from '../../container/pod.js';
import { imageOf, pod, script } from '../../findings/examples.js';
import { hookFault, sleepNatively } from '../../findings/faults.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { SHELLS } from '../../shell/shell-call.js';

/** An image's text is never quoted, so a program is named only if it is well known, or the manifest names it. */
function nameToShow(path: string, { handler }: AnalysedHook): string | undefined {
  const words = handler.type === 'exec' ? handler.command.flatMap((item) => item.split(/[\s;&|()]+/)) : [];
  if (words.includes(path)) return quote(path);
  const name = programName(path);
  return SHELLS.has(name) || HTTP_CLIENTS.has(name) || name === 'sleep' || isLocalTool(name, []) ? name : undefined;
}

function check(hook: AnalysedHook, { context }: RuleInput): Fault[] {
  const { absentProgram, failsAtOnce } = hook.behaviour;
  if (!absentProgram) return [];
  const { name, isInterpreter, sleepSeconds } = absentProgram;
  const shown = nameToShow(name, hook);
  const problem = `runs ${isInterpreter ? 'a script whose #! line names ' : ''}${shown ? `${shown}, which` : 'a program that'} its image does not have.`;
  let advice = 'Add it to the image, or use a program that the image has.';
  if (isInterpreter) advice = 'Add that interpreter to the image, or name one that the image has.';
  if (name.endsWith('\r')) advice = 'Save the script with Unix line endings: a carriage return is part of that name.';
  const remedy = sleepNatively(hook, sleepSeconds, context) ?? manual(advice);
  return [{ ...hookFault('error', hook, problem, remedy), failsAtOnce }];
}

export const hookProgramMissing: StaticRule = {
  id: 'hook-program-missing',
  since: '0.3',
  restsOn: 'images',
  summary: "The image has no such program as the hook runs, or lacks its script's interpreter.",
  reason:
    'A failed postStart restarts the container, and a failed preStop leaves only an event. It is an error when the ' +
    'image was read, and neither it nor a volume has the program. It is silent where a script asks whether the program ' +
    "is there or falls back on another, and where an earlier command or the container's own may have made the file.",
  fix: 'Add the program to the image, or use the sleep handler, httpGet, or a program that the image has.',
  severities: ['error'],
  check: (input) => input.pod.hooks.flatMap((hook) => check(hook, input)),
  examples: {
    given: { text: 'its image has no shell', facts: imageOf({ cmd: ['/web'] }) },
    failing: pod({ container: script('preStop', 'sleep 8') }),
    passing: pod({ container: 'lifecycle:\n  preStop:\n    sleep: {seconds: 8}' }),
  },
};
