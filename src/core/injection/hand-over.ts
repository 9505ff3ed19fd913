// The mutation that keeps a postStart from blocking the kubelet. The wrapper returns at once, and a startup probe waits
// for the hook's result. Probes run beside the kubelet's worker for the pod, so a delete is acted on meanwhile.
import { valueAt } from '../../base/path.js';
import type { AnalysedContainer, AnalysedHook } from '../container/pod.js';
import { remove, set, type Edit } from '../workload/edit.js';
import { entryFor, longestTimeout } from '../workload/injection.js';
import { HAND_OVER_ANNOTATION } from '../workload/keys.js';
import type { KubernetesVersion } from '../workload/kubernetes-version.js';
import { parseHandOver, settingFor, type HandOver } from '../workload/settings.js';
import { awaitCommand } from '../workload/wrapped-hook.js';
import { wasInjectedEarlier } from './eligibility.js';
import type { Mutation, MutationInput } from './mutation.js';
import type { BlockReason, Plan } from './plan.js';
import { hasSidecarDelivery } from './sidecar-container.js';
import { isListed } from './sidecar-settings.js';
import { obstacleToWrapping, withWrappedPreStop } from './wrap-prestop.js';

/** The probe must outlast the hook's longest timeout, and the wrapper's wait between SIGTERM and SIGKILL. */
const PROBE_MARGIN_SECONDS = 10;
const LONGEST_PROBE_SECONDS = 2 ** 31 - 1;

/**
 * The kubelet probes no app container until the last one's postStart has returned. Hand-over would start an earlier
 * container's probes sooner, and one that needs the hook's work would then fail and kill its container.
 */
function hasProbeThatKills({ role, spec, awaitsPostStart }: AnalysedContainer): boolean {
  return role === 'app' && Boolean(spec.livenessProbe ?? (awaitsPostStart ? undefined : spec.startupProbe));
}

/**
 * After its own restart, a kubelet of 1.35.0 to 1.35.3 never restarts a crashed app beside a native sidecar that has a
 * startup probe (kubernetes#136910). A version of 1.35 with no patch number may be one of those.
 */
function mayStrandApp(version: KubernetesVersion | undefined): boolean {
  return version?.major === 1 && version.minor === 35 && (version.patch ?? 0) < 4;
}

/** The kubelet waits for a native sidecar's startup probe before it starts the next container, but not for an app's. */
function orderObstacle(
  container: AnalysedContainer,
  setting: HandOver,
  { workload, pod, context }: MutationInput,
): BlockReason | undefined {
  if (container.role === 'app') {
    if (setting === 'always') return undefined;
    if (container !== pod.containers.at(-1)) return 'not-last';
    return pod.containers.slice(0, -1).some(hasProbeThatKills) ? 'earlier-probe' : undefined;
  }
  // In a pod that runs once, some kubelets never restart a sidecar whose startup probe has failed.
  if ((workload.template.spec.restartPolicy ?? 'Always') !== 'Always') return 'sidecar-in-job';
  return mayStrandApp(context.kubernetesVersion) ? 'sidecar-probe-bug' : undefined;
}

/** A preStop must not run beside the postStart, and only its wrapper can end that. A sleep does nothing, so it may. */
function mustEndPostStart(preStop: AnalysedHook | undefined): preStop is AnalysedHook {
  return preStop !== undefined && preStop.handler.type !== 'sleep';
}

function obstacle(
  container: AnalysedContainer,
  setting: HandOver,
  plan: Plan,
  input: MutationInput,
): BlockReason | undefined {
  const { postStart, preStop, spec, awaitsPostStart } = container;
  const wrapping = postStart?.wrapping;
  if (wrapping && !wrapping.handedOver && (!wrapping.injected || wasInjectedEarlier(input.workload)))
    return 'injected-earlier';
  if (setting === 'never') return 'never';
  if (!hasSidecarDelivery(input.workload, input.context)) return 'init-delivery';
  if (spec.startupProbe && !awaitsPostStart) return 'startup-probe';
  if (mustEndPostStart(preStop) && obstacleToWrapping(preStop, plan, input)) return 'prestop-unwrapped';
  return orderObstacle(container, setting, input);
}

/** Whether the sidecar will ask the watcher about a hook that blocks. `never` opts out of that as it does of hand-over. */
function endsAtDelete(
  { name, postStart }: AnalysedContainer,
  setting: HandOver,
  { workload, context }: MutationInput,
): boolean {
  if (setting === 'never' || postStart?.wrapping?.injected === false || !hasSidecarDelivery(workload, context))
    return false;
  if (isListed('endsAtDelete', name, workload)) return true;
  // A pod that `inject` has prepared may never pass through the webhook, which is what adds the watcher's address.
  const willHaveAddress = context.watcher !== undefined || workload.injectedIndex === undefined;
  return willHaveAddress && context.policy.injection.askWatcher !== false;
}

function editProbe({ name, path, postStart, awaitsPostStart }: AnalysedContainer, plan: Plan, object: unknown): Edit[] {
  const probePath = [...path, 'startupProbe'];
  const planned = postStart && entryFor(plan.hooks, postStart);
  if (!planned?.handedOver) return awaitsPostStart ? [remove(probePath)] : [];
  const timeoutSeconds = Math.min(Math.ceil(longestTimeout(planned)) + PROBE_MARGIN_SECONDS, LONGEST_PROBE_SECONDS);
  if (awaitsPostStart && valueAt(object, [...probePath, 'timeoutSeconds']) === timeoutSeconds) return [];
  return [
    set(probePath, { exec: { command: awaitCommand(name) }, timeoutSeconds, periodSeconds: 1, failureThreshold: 1 }),
  ];
}

export const handOver: Mutation = {
  recognise(found, { pod }) {
    const names = new Set(
      pod.containers.filter(({ postStart }) => postStart?.wrapping?.handedOver).map(({ name }) => name),
    );
    const hooks = found.hooks.map((entry) =>
      entry.hook === 'postStart' && names.has(entry.container) ? { ...entry, handedOver: true } : entry,
    );
    return { ...found, hooks };
  },

  plan(first, input) {
    const settings = parseHandOver(input.workload.template.metadata.annotations[HAND_OVER_ANNOTATION]);
    return input.pod.containers.reduce((plan, container) => {
      const { name, postStart, preStop } = container;
      const planned = postStart && entryFor(plan.hooks, postStart);
      if (!planned) return plan;
      const setting = settingFor(settings, name) ?? 'auto';
      const blocks = obstacle(container, setting, plan, input);
      const decided = blocks
        ? { ...planned, blocks, ...(endsAtDelete(container, setting, input) && { endsAtDelete: true }) }
        : { ...planned, handedOver: true };
      const next = { ...plan, hooks: plan.hooks.with(plan.hooks.indexOf(planned), decided) };
      return !blocks && mustEndPostStart(preStop) ? withWrappedPreStop(next, preStop, 'ends-poststart') : next;
    }, first);
  },

  edits: (plan, { pod, workload }) =>
    pod.containers.flatMap((container) => editProbe(container, plan, workload.object)),

  restore: ({ containers, old: oldPod }) =>
    containers
      .filter(({ container, old }) => old.awaitsPostStart && !container.spec.startupProbe)
      .map(({ container, old }) =>
        set([...container.path, 'startupProbe'], valueAt(oldPod.object, [...old.path, 'startupProbe'])),
      ),
};
