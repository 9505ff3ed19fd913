import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { commandOn } from '../../findings/commands.js';
import {
  hookPath,
  type HookFailure,
  type LiveRule,
  type LiveTemplate,
  type LiveWorkload,
} from '../../findings/live-rule.js';
import { manual } from '../../findings/remedy.js';
import { STOPS_TO_CLEAR } from '../../findings/stop-history.js';
import { digestOf, NOT_IN_TEMPLATE } from '../../pod/digests.js';
import type { FailedHook } from '../../pod/evidence.js';
import { recordedFault, recordedPreStop } from '../../pod/prestop.js';
import { INJECTED_NAME, TIMEOUT_ANNOTATIONS } from '../../workload/keys.js';
import { HOOK_NAMES, memberOf } from '../../workload/settings.js';
import type { RecordedHook, RecordedStop, StoppedContainer } from '../../workload/stop-report.js';

const DAY_SECONDS = 86_400;
const KEPT_DAYS = 30;
const HOWS = ['timed-out', 'app-exited'] as const;

/** A failure as it is reported. Only one from an event has a digest, by which a published report remembers it. */
interface JudgedFailure extends Omit<FailedHook, 'how'> {
  /** It is `unexplained` if all that is known is the kubelet's word, and `may-be-clean` if that may mean nothing. */
  readonly kind: (typeof HOWS)[number] | 'error' | 'cut-off' | 'unexplained' | 'may-be-clean';
  readonly digest?: string;
}

export const hookFailed: LiveRule = {
  id: 'hook-failed',
  summary: 'A postStart or preStop hook of this workload has failed.',
  reason:
    'The record of a stop says whether a wrapped hook gave an error, timed out or was cut off. Any other failure ' +
    `leaves only an event, which lasts an hour, so a published result stays until the hook changes, works in ${STOPS_TO_CLEAR} stops, or ${KEPT_DAYS} days ` +
    'pass. A preStop that waits for the app, and so ends with it, has not failed. Where the app exited first, the finding ' +
    'blames the app. With no record, it is a note for a preStop that runs a program which may stop the app.',
  fix: 'Run `gracekeeper rehearse`, which runs the hook on a copy of the pod and shows what it prints.',
  since: '0.1',
  severities: ['warning', 'note'],
  check(workload, now) {
    // The last of each hook's failures is kept, and the record knows more than an event of the same day.
    const failures = [...fromEvents(workload), ...fromRecords(workload)]
      .filter((failure) => dayOf(now) - dayOf(failure.lastAt) <= KEPT_DAYS && !hasWorkedSince(failure, workload))
      .sort((a, b) => dayOf(a.lastAt) - dayOf(b.lastAt));
    const latest = new Map(failures.map((failure) => [`${failure.container}/${failure.hook}`, failure]));
    return [...latest.values()].map((failure) => {
      const { container, hook, digest, lastAt, kind } = failure;
      // Only the day is given, so that a hook which keeps failing costs one write a day.
      const lastFailed = new Date(lastAt * 1000).toISOString().slice(0, 10);
      const [what, meaning, fix] = describe(failure, workload);
      const how = memberOf(HOWS, kind);
      return {
        severity: kind === 'may-be-clean' ? 'note' : 'warning',
        container,
        path: hookPath(workload, container, hook),
        message: `${what}, last on ${lastFailed}. ${meaning}`,
        remedy: manual(fix),
        properties: { container, hook, ...(digest && { hookDigest: digest, ...(how && { how }) }), lastFailed },
      };
    });
  },
};

/** A fix inside the image changes no hook, so only later stops can show it. */
function hasWorkedSince({ container, hook, lastAt }: JudgedFailure, { stops }: LiveWorkload): boolean {
  const endings = stops
    .filter(({ began }) => Date.parse(began) / 1000 > lastAt)
    .flatMap(({ containers }) => containers.filter(({ name, outcome }) => name === container && outcome !== 'unknown'))
    .slice(-STOPS_TO_CLEAR);
  const hasWorked = ({ hooks, preStopFailed }: StoppedContainer): boolean => {
    const run = hooks.find((one) => one.hook === hook);
    return run ? run.outcome === 'succeeded' && !run.kills : hook === 'preStop' && !preStopFailed;
  };
  return endings.length === STOPS_TO_CLEAR && endings.every(hasWorked);
}

/** What happened, what that means, and what to do. */
function describe({ container, hook, kind }: JudgedFailure, workload: LiveWorkload): [string, string, string] {
  const subject = `The ${hook} hook of ${quote(container)}`;
  const rehearse = commandOn('rehearse', workload);
  const seeOutput = `To see what it prints, run it on a copy of the pod: ${rehearse}`;
  const longest = hook === 'postStart' ? inTemplate(workload, container)?.longestTimeout : undefined;
  const exited = `${quote(container)} exited while its ${hook} hook still ran`;
  switch (kind) {
    case 'unexplained':
      return [
        `${subject} failed`,
        hook === 'postStart' ? 'The kubelet then stops the container.' : 'It gave an error, or was cut off.',
        seeOutput,
      ];
    case 'error':
      return [`${subject} failed`, 'It exited with an error.', seeOutput];
    case 'may-be-clean':
      return [
        `${subject} failed`,
        'A hook that stops the app ends with it, so this may be a clean stop.',
        `To find out, run: ${rehearse}`,
      ];
    case 'cut-off':
      return [
        `${subject} was cut off`,
        'The grace period ended before it did.',
        'Make it return sooner, or raise the grace period.',
      ];
    case 'app-exited': {
      const pod = workload.pods.find(({ events }) =>
        events?.some((event) => event.failedHook && event.container === container),
      );
      const look =
        hook === 'postStart' && pod ? `kubectl logs ${pod.name} -n ${pod.namespace} -c ${container}` : rehearse;
      return [exited, 'That ends the hook, so the fault is in the app.', `Find out why the app exits: ${look}`];
    }
    case 'timed-out':
      return [
        `${subject} timed out`,
        longest
          ? `Each time, its next start gets twice as long, up to ${formatDuration(longest)}.`
          : 'It had not done its work by then.',
        `Make it return sooner, or give it the time that it needs with the annotation ${TIMEOUT_ANNOTATIONS[hook]}${hook === 'preStop' ? ' or more grace' : ''}.`,
      ];
  }
}

function fromRecords(workload: LiveWorkload): JudgedFailure[] {
  return workload.stops.flatMap((stop) =>
    stop.containers.flatMap((ending) =>
      HOOK_NAMES.flatMap((hook) => {
        const where = { container: ending.name, hook };
        if (workload.templates.every(({ digests }) => digestOf(digests, where) === NOT_IN_TEMPLATE)) return [];
        const kind =
          hook === 'preStop'
            ? recordedKind(ending, stop, workload)
            : postStartKind(ending.hooks.find((run) => run.hook === hook));
        return kind ? { ...where, kind, lastAt: Date.parse(stop.began) / 1000 } : [];
      }),
    ),
  );
}

/** A delete ends a postStart that is still running, which is no fault of the hook. */
function postStartKind(run: RecordedHook | undefined): JudgedFailure['kind'] | undefined {
  if (run?.outcome === 'failed') return 'error';
  return run?.outcome === 'timed-out' || run?.kills ? 'timed-out' : undefined;
}

function recordedKind(
  ending: StoppedContainer,
  stop: RecordedStop,
  workload: LiveWorkload,
): JudgedFailure['kind'] | undefined {
  const ends = inTemplate(workload, ending.name)?.endsWithApp;
  if (recordedPreStop(ending)) return recordedFault(ending, stop.originalGraceSeconds, ends);
  if (!ending.preStopFailed) return undefined;
  return ends ? 'cut-off' : 'unexplained';
}

function fromEvents(workload: LiveWorkload): JudgedFailure[] {
  return workload.hookFailures.flatMap((failure): JudgedFailure | [] => {
    if (!workload.templates.some(({ digests }) => digestOf(digests, failure) === failure.digest)) return [];
    // Our sidecar has a postStart too, and its failure is for sidecar-down to report.
    if (failure.container === INJECTED_NAME && failure.digest === NOT_IN_TEMPLATE) return [];
    if (failure.hook === 'postStart') return { ...failure, kind: failure.how ?? 'unexplained' };
    const endings = workload.stops
      .filter(({ began }) => dayOf(Date.parse(began) / 1000) >= dayOf(failure.lastAt))
      .flatMap(({ containers }) => containers.filter(({ name }) => name === failure.container));
    // An event can come before the record of its stop, which then has the last word.
    if (endings.some(recordedPreStop)) return [];
    const ends = inTemplate(workload, failure.container)?.endsWithApp;
    if (!ends) return { ...failure, kind: 'unexplained' };
    if (endings.some(({ outcome }) => outcome === 'killed')) return { ...failure, kind: 'cut-off' };
    return ends.certain ? [] : { ...failure, kind: 'may-be-clean' };
  });
}

function inTemplate({ templates }: LiveWorkload, container: string): LiveTemplate['containers'][number] | undefined {
  return templates.flatMap(({ containers }) => containers).find(({ name }) => name === container);
}

/** Reads a failure back from the properties of a result that this rule has published. */
export function publishedFailure(properties: Readonly<Record<string, string>>): HookFailure | undefined {
  const { container, hookDigest: digest, lastFailed = '' } = properties;
  const [hook, how] = [memberOf(HOOK_NAMES, properties.hook), memberOf(HOWS, properties.how)];
  const lastAt = Date.parse(lastFailed) / 1000;
  return container && hook && digest && lastAt > 0 ? { container, hook, digest, lastAt, how } : undefined;
}

function dayOf(time: number): number {
  return Math.floor(time / DAY_SECONDS);
}
