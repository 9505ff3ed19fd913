// Builders for the faults and remedies that several rules have in common.
import { formatDuration } from '../../base/duration.js';
import { quote } from '../../base/text.js';
import type { AnalysedHook } from '../container/pod.js';
import { move, set, type Edit } from '../workload/edit.js';
import type { Context } from '../workload/facts.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { GRACE_FIELD, TIMEOUT_ANNOTATIONS } from '../workload/keys.js';
import type { Severity } from '../workload/policy.js';
import { splitList } from '../workload/settings.js';
import { metadataPath, specPath, type Container, type Workload } from '../workload/workload.js';
import type { Fault } from './finding.js';
import { choice, manual, type Remedy } from './remedy.js';
import type { RuleInput } from './rule.js';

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
  const isOnlyHook = workload.containers.filter(({ hooks }) => hooks.some((hook) => hook.name === name)).length === 1;
  const others = splitList(workload.template.metadata.annotations[annotation]).filter(
    (item) => item.split('=')[0]?.trim() !== container.name,
  );
  const timeout = formatDuration(seconds);
  return set(
    metadataPath(workload, 'annotations', annotation),
    isOnlyHook ? timeout : [...others, `${container.name}=${timeout}`].join(),
  );
}

/** Makes a container a native sidecar. It goes last among the init containers, so it still starts after them. `purpose` follows "so that". */
export function makeNative({ path }: Container, purpose: string, { workload, context }: RuleInput): Remedy {
  const advice = `Move it to initContainers with restartPolicy: Always, so that ${purpose}.`;
  if (isBefore(context.kubernetesVersion, 29)) return manual(`${advice} That takes Kubernetes 1.29.`);
  const end = workload.template.spec.initContainers?.length ?? 0;
  return choice(
    advice,
    set([...path, 'restartPolicy'], 'Always'),
    move(path, specPath(workload, 'initContainers', end)),
  );
}
