import { quote } from '../../../base/text.js';
import { INJECTED_NAME, TIMEOUT_ANNOTATIONS } from '../../workload/keys.js';
import { HOOK_NAMES, memberOf } from '../../workload/settings.js';
import type { RecordedHook, StoppedContainer } from '../../workload/stop-report.js';
import { manual } from '../../findings/remedy.js';
import { digestOf, NOT_IN_TEMPLATE } from '../../pod/digests.js';
import { hookPath, type HookFailure, type LiveRule, type LiveWorkload } from '../../findings/live-rule.js';

const DAY_SECONDS = 86_400;
const KEPT_DAYS = 30;

const READ_IT =
  "Its output is in the kubelet's log or, while an injected pod lasts, in kubectl logs -f POD -c gracekeeper.";

/** The ways in which a hook can fail. `what` follows the hook's name, and `meaning` follows the date. */
const KINDS = {
  postStart: { what: 'failed', meaning: 'The kubelet then stops the container.', fix: READ_IT },
  preStop: { what: 'failed', meaning: 'It gave an error, or was cut off before it ended.', fix: READ_IT },
  error: { what: 'failed', meaning: 'It exited with an error.', fix: READ_IT },
  timedOut: {
    what: 'reached its limit',
    meaning: 'It had not done its work by then.',
    fix: `Make it return sooner, or give it longer with ${TIMEOUT_ANNOTATIONS.postStart}, ${TIMEOUT_ANNOTATIONS.preStop} or more grace.`,
  },
  cutOff: {
    what: 'was cut off',
    meaning: 'Its container ended, or its time ran out, before it had done its work.',
    fix: 'Keep the app running until the hook has returned, and make the grace period cover both.',
  },
  // A hook is killed with its container, and the kubelet reports that like any other failure.
  mayBeClean: {
    what: 'failed',
    meaning: 'A hook that stops the app is killed if the app exits first, so this may be a clean stop.',
    fix: "Nothing, if the kubelet's log says that the hook exited with 137.",
  },
} as const;

/** A failure as it is reported. Only one from an event has a digest, by which a published report remembers it. */
interface JudgedFailure extends Omit<HookFailure, 'digest'> {
  readonly kind: keyof typeof KINDS;
  readonly digest?: string;
}

export const hookFailed: LiveRule = {
  id: 'hook-failed',
  summary: 'A postStart or preStop hook of this workload has failed.',
  reason:
    'The record of a stop says whether a wrapped hook gave an error, reached its limit or was cut off. Any other ' +
    'failure leaves only an event, which lasts an hour, so a published result stays until the hook changes or ' +
    `${KEPT_DAYS} days pass. With no record, it is a note for a preStop that only signals the app and waits, since a quick ` +
    'exit kills the hook.',
  fix: "Read the hook's output in the kubelet's log or, in an injected pod, with `kubectl logs -f POD -c gracekeeper`.",
  since: '0.1',
  severities: ['warning', 'note'],
  check(workload, now) {
    // The last of each hook's failures is kept, and the record knows more than an event of the same day.
    const failures = [...fromEvents(workload), ...fromRecords(workload)]
      .filter(({ lastAt }) => dayOf(now) - dayOf(lastAt) <= KEPT_DAYS)
      .sort((a, b) => dayOf(a.lastAt) - dayOf(b.lastAt));
    const latest = new Map(failures.map((failure) => [`${failure.container}/${failure.hook}`, failure]));
    return [...latest.values()].map(({ container, hook, digest, lastAt, kind }) => {
      // Only the day is given, so that a hook which keeps failing costs one write a day.
      const lastFailed = new Date(lastAt * 1000).toISOString().slice(0, 10);
      const { what, meaning, fix } = KINDS[kind];
      return {
        severity: kind === 'mayBeClean' ? 'note' : 'warning',
        container,
        path: hookPath(workload, container, hook),
        message: `The ${hook} hook of ${quote(container)} ${what}, last on ${lastFailed}. ${meaning}`,
        remedy: manual(fix),
        properties: { container, hook, ...(digest && { hookDigest: digest }), lastFailed },
      };
    });
  },
};

function fromRecords(workload: LiveWorkload): JudgedFailure[] {
  return workload.stops.flatMap(({ began, containers }) =>
    containers.flatMap((ending) =>
      ending.hooks.flatMap((run) => {
        const where = { container: ending.name, hook: run.hook };
        const isOurs = workload.templates.some(({ digests }) => digestOf(digests, where) !== NOT_IN_TEMPLATE);
        const kind = isOurs && recordedKind(run, ending, stopsAppAfter(workload, ending.name));
        return kind ? { ...where, kind, lastAt: Date.parse(began) / 1000 } : [];
      }),
    ),
  );
}

function recordedKind(
  { hook, outcome, seconds }: RecordedHook,
  ending: StoppedContainer,
  signalsAt = Infinity,
): JudgedFailure['kind'] | undefined {
  if (outcome === 'failed') return 'error';
  if (outcome === 'timed-out') return 'timedOut';
  // A delete ends a postStart that is still running, which is no fault of the hook.
  if (outcome !== 'interrupted' || hook === 'postStart') return undefined;
  return ending.outcome !== 'killed' && seconds >= signalsAt ? undefined : 'cutOff';
}

function fromEvents(workload: LiveWorkload): JudgedFailure[] {
  return workload.hookFailures.flatMap((failure): JudgedFailure | [] => {
    if (!workload.templates.some(({ digests }) => digestOf(digests, failure) === failure.digest)) return [];
    // Our sidecar has a postStart too, and its failure is for sidecar-down to report.
    if (failure.container === INJECTED_NAME && failure.digest === NOT_IN_TEMPLATE) return [];
    if (failure.hook === 'postStart') return { ...failure, kind: 'postStart' };
    const endings = workload.stops
      .filter(({ began }) => dayOf(Date.parse(began) / 1000) >= dayOf(failure.lastAt))
      .flatMap(({ containers }) => containers.filter(({ name }) => name === failure.container));
    // An event can come before the record of its stop, which then has the last word.
    if (endings.some(({ hooks }) => hooks.some(({ hook }) => hook === 'preStop'))) return [];
    if (stopsAppAfter(workload, failure.container) === undefined) return { ...failure, kind: 'preStop' };
    return { ...failure, kind: endings.some(({ outcome }) => outcome === 'killed') ? 'cutOff' : 'mayBeClean' };
  });
}

function stopsAppAfter({ templates }: LiveWorkload, container: string): number | undefined {
  return templates.flatMap(({ containers }) => containers).find(({ name }) => name === container)?.stopsAppAfter;
}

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
