import { HOOK_NAMES, memberOf } from '../../model/settings.js';
import { quote } from '../../../base/text.js';
import { manual } from '../remedy.js';
import { digestOf } from './hook-digests.js';
import { hookPath, type HookFailure, type LiveRule } from './rule.js';

const DAY_SECONDS = 86_400;
const KEPT_DAYS = 30;

export const FAILURE_EVENTS = { postStart: 'FailedPostStartHook', preStop: 'FailedPreStopHook' } as const;

const TRY_IT =
  "Try the hook by hand with kubectl exec, or read its output in the kubelet's log. " +
  'An injected pod shows it in kubectl logs POD -c gracekeeper.';

const MEANINGS = {
  postStart: { severity: 'warning', meaning: 'The kubelet then stops the container.', fix: TRY_IT },
  preStop: { severity: 'warning', meaning: 'It gave an error, or its container ended before it did.', fix: TRY_IT },
  // A hook is killed with its container, and the kubelet records that like any other failure.
  stopsApp: {
    severity: 'note',
    meaning: 'A hook that stops the app is killed if the app exits first, so this may be a clean stop.',
    fix: "Nothing, if the kubelet's log says that the hook exited with 137. Otherwise try it with kubectl exec.",
  },
} as const;

export const hookFailed: LiveRule = {
  id: 'hook-failed',
  summary: 'A postStart or preStop hook of this workload has failed.',
  reason:
    'A failed preStop hook leaves only an event, on a pod that is then gone, and events last an hour. So it is ' +
    `matched to the workload by the pod's name, and a published result stays until the hook changes or ${KEPT_DAYS} ` +
    'days pass. It is a note for a preStop that only signals the app and waits, since a quick exit kills the hook.',
  fix: "Run the hook by hand with `kubectl exec` to see why. Its output is otherwise only in the kubelet's log.",
  since: '0.1',
  severities: ['warning', 'note'],
  check(workload, now) {
    const latest = new Map<string, HookFailure>();
    for (const failure of workload.hookFailures.toSorted((a, b) => a.lastAt - b.lastAt)) {
      const { container, hook, digest, lastAt } = failure;
      const unchanged = workload.templates.some(({ digests }) => digestOf(digests, failure) === digest);
      if (unchanged && dayOf(now) - dayOf(lastAt) <= KEPT_DAYS) latest.set(`${container}/${hook}`, failure);
    }
    const containers = workload.templates.flatMap((template) => template.containers);
    return [...latest.values()].map(({ container, hook, digest, lastAt }) => {
      // Only the day is given, so that a hook which keeps failing costs one write a day.
      const lastFailed = new Date(lastAt * 1000).toISOString().slice(0, 10);
      const event = `${FAILURE_EVENTS[hook]}, last on ${lastFailed}`;
      const stopsApp = containers.some(({ name, preStopStopsApp }) => name === container && preStopStopsApp);
      const { severity, meaning, fix } = MEANINGS[hook === 'preStop' && stopsApp ? 'stopsApp' : hook];
      return {
        severity,
        container,
        path: hookPath(workload, container, hook),
        message: `The ${hook} hook of ${quote(container)} failed (${event}). ${meaning}`,
        remedy: manual(fix),
        properties: { container, hook, hookDigest: digest, lastFailed },
      };
    });
  },
};

/** Reads a failure back from the properties of a result that this rule has published. */
export function publishedFailure(properties: Readonly<Record<string, string>>): HookFailure | undefined {
  const { container, hookDigest: digest, lastFailed = '' } = properties;
  const hook = memberOf(HOOK_NAMES, properties.hook);
  const lastAt = Date.parse(lastFailed) / 1000;
  return container && hook && digest && lastAt > 0 ? { container, hook, digest, lastAt } : undefined;
}

function dayOf(time: number): number {
  return Math.floor(time / DAY_SECONDS);
}
