// The parts that several rules' findings share.
import { formatDuration } from '../../base/duration.js';
import type { Severity } from '../model/policy.js';
import { quote } from '../../base/text.js';
import type { AnalysedHook } from '../hooks/pod.js';
import { graceToFit } from '../timeline/grace.js';
import { specPath, type Workload } from '../model/workload.js';
import { exceededLimit } from './static/grace-limits.js';
import type { Fault, Subject } from './rule.js';

export const GRACE_FIELD = 'terminationGracePeriodSeconds';

export function byThen(seconds: number): string {
  return seconds === 0 ? 'at once' : `by ${formatDuration(seconds)}`;
}

/** A fix in words and, where there can be one, as YAML. */
export type Remedy = Pick<Fault, 'fix' | 'paste'>;

/** `problem` follows the hook's name: `postStart of "web"`, then "waits with no limit." */
export function hookFault(severity: Severity, hook: AnalysedHook, problem: string, { fix, paste }: Remedy): Fault {
  const container = hook.container.name;
  return {
    severity,
    container,
    path: hook.path,
    message: `${hook.name} of ${quote(container)} ${problem}`,
    fix,
    paste,
  };
}

/** A fault in the grace period, which goes away with a grace of `seconds`. */
export function graceFault(
  severity: Severity,
  workload: Workload,
  message: string,
  remedy: { fix: string; seconds: number },
): Fault {
  const paste = pasteGrace(workload, remedy.seconds);
  return { severity, container: undefined, path: specPath(workload, GRACE_FIELD), message, fix: remedy.fix, paste };
}

/** More grace for a `task` that takes `seconds`, unless so much would itself be an error. */
export function makeRoomFor(task: string, seconds: number, { workload, context }: Subject): Remedy {
  const enough = graceToFit(seconds);
  const limit = exceededLimit(enough, workload, context);
  if (limit?.severity === 'error')
    return { fix: `Shorten ${task}: ${limit.source} ${formatDuration(limit.seconds)} of grace.` };
  return { fix: `Set ${GRACE_FIELD} to ${enough} or more.`, paste: pasteGrace(workload, enough) };
}

export function pasteGrace(workload: Workload, seconds: number): Fault['paste'] {
  return { at: specPath(workload), yaml: `${GRACE_FIELD}: ${seconds}` };
}

/** A block of YAML, to be set in the pod template's metadata. */
export function pasteMetadata({ templatePath }: Workload, yaml: string): Fault['paste'] {
  return { at: [...templatePath, 'metadata'], yaml };
}

/** The new content of a hook. A finding never repeats the old, so `PROGRAM` and the like stand for it. */
export function pasteHandler({ path, name }: AnalysedHook, yaml: string): Fault['paste'] {
  return { at: path.slice(0, -1), yaml: `${name}:\n${yaml.replace(/^/gm, '  ')}` };
}

export function pasteScript(hook: AnalysedHook, script: string): Fault['paste'] {
  return pasteHandler(hook, `exec:\n  command: [sh, -c, '${script}']`);
}
