// Builders for the faults and remedies that several rules have in common.
import { formatDuration } from '../../base/duration.js';
import { quote } from '../../base/text.js';
import type { AnalysedHook } from '../container/pod.js';
import { set, type Edit } from '../workload/edit.js';
import type { Context } from '../workload/facts.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { GRACE_FIELD, TIMEOUT_ANNOTATIONS } from '../workload/keys.js';
import type { Severity } from '../workload/policy.js';
import { splitList } from '../workload/settings.js';
import { metadataPath, specPath, type Workload } from '../workload/workload.js';
import type { Fault } from './finding.js';
import { choice, type Remedy } from './remedy.js';

export function byThen(seconds: number): string {
  return seconds === 0 ? 'at once' : `by ${formatDuration(seconds)}`;
}

/** A fault in a hook. `problem` follows the hook's name: `postStart of "web"`, then "waits with no limit." */
export function hookFault(severity: Severity, hook: AnalysedHook, problem: string, remedy: Remedy): Fault {
  const container = hook.container.name;
  return { severity, container, path: hook.path, message: `${hook.name} of ${quote(container)} ${problem}`, remedy };
}

/** Advises the sleep handler for a hook that only sleeps for `seconds`, if Kubernetes has that handler. */
export function sleepNatively(hook: AnalysedHook, seconds: number | undefined, context: Context): Remedy | undefined {
  if (!seconds || seconds === Infinity || isBefore(context.kubernetesVersion, 30)) return undefined;
  const sleep = { seconds: Math.ceil(seconds) };
  return choice(`Use the native handler, sleep: {seconds: ${sleep.seconds}}.`, set(hook.path, { sleep }));
}

/** A fault in the pod's grace period. */
export function graceFault(severity: Severity, workload: Workload, message: string, remedy: Remedy): Fault {
  return { severity, path: specPath(workload, GRACE_FIELD), message, remedy };
}

/** Sets one hook's timeout in the annotation, and keeps what that says of the hooks of other containers. */
export function annotateTimeout({ name, container }: AnalysedHook, seconds: number, workload: Workload): Edit {
  const annotation = TIMEOUT_ANNOTATIONS[name];
  const isAlone = workload.containers.filter(({ hooks }) => hooks.some((hook) => hook.name === name)).length === 1;
  const others = splitList(workload.template.metadata.annotations[annotation]).filter(
    (item) => item.split('=')[0]?.trim() !== container.name,
  );
  const limit = formatDuration(seconds);
  return set(
    metadataPath(workload, 'annotations', annotation),
    isAlone ? limit : [...others, `${container.name}=${limit}`].join(),
  );
}
