// The verdict on a rehearsal: how the copy stopped, what was wrong with that, and what cannot be told.
import { valueAt } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { toFinding, type Finding } from '../findings/finding.js';
import { manual } from '../findings/remedy.js';
import { helpersOf } from '../rules/live/job-held-by-helper.js';
import { killedAtEndOfGrace } from '../rules/measured/killed-at-end-of-grace.js';
import { requestsCutAtStop } from '../rules/rehearsed/requests-cut-at-stop.js';
import { sidecarStopsFirst } from '../rules/static/sidecar-stops-first.js';
import { actualGraceOf } from '../timeline/grace.js';
import type { RecordedHook, RecordedStop, StoppedContainer } from '../workload/stop-report.js';
import { specPath, type Workload } from '../workload/workload.js';
import { hookCause, lacksProgram, seconds, signalCause, type Cause, type Doubt, type Evidence } from './causes.js';
import { eventsOf, type ObserverEvent } from './events.js';
import { isInstrument } from './instrument.js';
import { hooksOf, seeContainers, type SeenContainer, type SeenHook } from './observation.js';

/** The runtime dates a container's end later than its observer does. A longer gap means that the observer was lost. */
const LONGEST_GAP_SECONDS = 5;

/** A rehearsal whose copy has stopped. */
export interface Performance {
  readonly original: Workload;
  /** The copy as admission left it, before the observer was added. */
  readonly copy: Workload;
  readonly events: readonly ObserverEvent[];
  /** The stop as the copy's status shows it. */
  readonly stop: RecordedStop;
  readonly requestedPort: number | undefined;
}

/** What became of the requests that ended after the stop began. `inFlight` were open when the signal came. */
export type RequestCounts = Readonly<Record<'answered' | 'cut' | 'refused' | 'inFlight', number>>;

/** The result of a rehearsal. */
export interface Rehearsal {
  readonly verdict: 'clean' | 'faulty' | 'unknown';
  readonly findings: readonly Finding[];
  /** Each is a sentence on something that cannot be told. */
  readonly doubts: readonly string[];
  readonly stop: RecordedStop | undefined;
  readonly containers: readonly SeenContainer[];
  readonly requests: RequestCounts | undefined;
  /** What each hook or container that failed has printed, which may hold secrets. */
  readonly outputs: readonly { readonly container: string; readonly hook?: string; readonly output: string }[];
}

function outputsOf(events: readonly ObserverEvent[]): Rehearsal['outputs'] {
  return eventsOf(events, 'hook-end').filter((end) => (end.exitCode !== 0 && end.output !== '') || lacksProgram(end));
}

/** The result for a copy that was not stopped under observation. It is explained, and never judged. */
export function unjudged(reason: string, events: readonly ObserverEvent[]): Rehearsal {
  const postStarts = [...new Set(eventsOf(events, 'hook-start').map(({ container }) => container))].flatMap((name) =>
    hooksOf(events, name, 0)
      .filter(({ hook, end }) => hook === 'postStart' && end?.exitCode !== 0)
      .map(
        ({ end }) =>
          `The postStart of ${quote(name)} ${end && end.exitCode !== 124 ? `failed with exit code ${end.exitCode}` : 'did not return'}.`,
      ),
  );
  const nothing = { findings: [], stop: undefined, containers: [], requests: undefined };
  return { verdict: 'unknown', doubts: [reason, ...postStarts], outputs: outputsOf(events), ...nothing };
}

export function judge({ original, copy, stop, requestedPort, ...performance }: Performance): Rehearsal {
  const began = Math.min(...eventsOf(performance.events, 'signal').map(({ at }) => at));
  const events = performance.events.map((event) => ({ ...event, at: event.at - began }));
  const containers = seeContainers(copy, events);
  const server = containers.find(({ ports }) => ports.some(({ port }) => port === requestedPort));
  const requests = requestedPort === undefined ? undefined : countRequests(events, server?.signalAt ?? 0);
  const stopped = stop.containers.filter(({ name }) => !isInstrument(name));
  const all = stopped.flatMap(({ name, outcome, exitCode, seconds: statusSeconds }): Evidence[] => {
    const seen = containers.find((one) => one.name === name);
    // What held a container until it was killed is a process that was still there.
    const chain = seen?.chain.filter(({ exitedAt }) => outcome !== 'killed' || exitedAt === undefined) ?? [];
    const app = chain.at(-1);
    if (!seen || !app || (statusSeconds ?? Infinity) - seen.endedAt > LONGEST_GAP_SECONDS) return [];
    const cutRequests = seen === server && Boolean(requests?.cut);
    return [{ ...seen, chain, app, outcome, exitCode, cutRequests, graceSeconds: actualGraceOf(copy) }];
  });

  const results = stopped.flatMap((container) => {
    const evidence = all.find(({ name }) => name === container.name);
    const found = evidence
      ? causesOf(evidence, requests, helperGoneEarly(evidence, all, copy, events))
      : [unobserved(container, original)];
    return found.flatMap((result) => (result ? { name: container.name, result } : []));
  });
  const findings = results.flatMap(({ name, result }) => ('rule' in result ? findingOf(result, name, original) : []));
  const doubts = results.flatMap(({ name, result }) => ('doubt' in result ? `In ${quote(name)}, ${result.doubt}` : []));
  const verdict = findings.length > 0 ? 'faulty' : doubts.length > 0 ? 'unknown' : 'clean';
  const measured = withObservedTimes(stop, stopped, all);
  return { verdict, findings, doubts, stop: measured, containers: all, requests, outputs: outputsOf(events) };
}

function causesOf(
  evidence: Evidence,
  requests: RequestCounts | undefined,
  early: Cause | undefined,
): (Cause | Doubt | undefined)[] {
  const [hook, signal] = [hookCause(evidence), signalCause(evidence)];
  const cut = evidence.cutRequests && evidence.outcome !== 'killed' && requests;
  const message = `${requests?.cut ?? 0} of the requests that the app had accepted got no answer.`;
  const advice =
    signal && 'rule' in signal ? `Fix ${signal.rule.id} first, and rehearse again.` : requestsCutAtStop.fix;
  // An app that waits for a helper which has gone needs no more time, and an open request shows whether a trap waits.
  const isExplained =
    signal && ('rule' in signal ? early && signal.rule === killedAtEndOfGrace : cut || isDrained(evidence, requests));
  return [
    hook,
    early,
    isExplained ? undefined : signal,
    cut ? { rule: requestsCutAtStop, message, advice } : undefined,
  ];
}

function isDrained({ outcome, ports }: Evidence, requests: RequestCounts | undefined): boolean {
  return outcome === 'clean' && ports.length > 0 && Boolean(requests?.inFlight) && requests?.cut === 0;
}

/** A container that a webhook has added, such as a mesh's proxy, is judged by its status. */
function unobserved({ name, outcome }: StoppedContainer, original: Workload): Doubt | undefined {
  if (original.containers.some((one) => one.name === name))
    return { doubt: 'the observer was lost before the container ended. Try again.' };
  return outcome === 'clean' ? undefined : { doubt: `which a webhook added, the stop was not clean: ${outcome}.` };
}

/** Whether the pod's connections began to be refused once a helper had gone, while this container was still running. */
function helperGoneEarly(
  app: Evidence,
  all: readonly Evidence[],
  copy: Workload,
  events: readonly ObserverEvent[],
): Cause | undefined {
  const hookEnds = all.flatMap(({ hooks }) => hooks.flatMap(({ end, to }) => (end?.exitCode === 0 ? to : [])));
  // A hook that polls a port until it closes has that last connection refused.
  const refusals = eventsOf(events, 'refusal').filter(({ at }) => !hookEnds.some((end) => Math.abs(end - at) < 0.3));
  const probesItself = copy.containers.some(({ path }) => valueAt(copy.object, [...path, 'readinessProbe', 'exec']));
  const first = refusals[0]?.at;
  if (first === undefined || first > app.endedAt + 0.3 || (probesItself && app.outcome === 'clean')) return undefined;
  const helper = all.find(
    ({ ports, endedAt }) => endedAt < app.endedAt - 0.5 && ports.some(({ closedAt = endedAt }) => closedAt <= first),
  );
  // The first container is usually the app. An exporter that goes on asking it for metrics loses nothing.
  const main = copy.containers.find(({ role }) => role === 'app')?.name ?? '';
  if (!helper || (helper.name === main && !helpersOf({ workload: copy }).includes(main))) return undefined;
  return {
    rule: sidecarStopsFirst,
    message: `the app ran for ${seconds(app.endedAt - helper.endedAt)} after ${quote(helper.name)} had ended, and connections from the pod were refused in that time.`,
    advice: `Make ${quote(helper.name)} a native sidecar: move it to initContainers, with restartPolicy: Always.`,
  };
}

function countRequests(events: readonly ObserverEvent[], signalAt: number): RequestCounts {
  const reports = eventsOf(events, 'request');
  const ends = new Map(reports.map((report) => [report.id, report]));
  // A request that was never seen to end was open when the observer was killed with the app.
  const count = (...states: string[]): number =>
    [...ends.values()].filter(
      ({ state, at }) => states.includes(state) && (at >= 0 || state === 'cut' || state === 'accepted'),
    ).length;
  const inFlight = reports.filter(({ id, state, at }) => {
    const end = ends.get(id);
    return state === 'accepted' && at <= signalAt && (end?.state !== 'answered' || end.at > signalAt);
  });
  return {
    answered: count('answered'),
    cut: count('cut', 'accepted'),
    refused: count('refused'),
    inFlight: inFlight.length,
  };
}

function findingOf({ rule, message, advice, field = [] }: Cause, container: string, original: Workload): Finding {
  const path = [...(original.containers.find(({ name }) => name === container)?.path ?? specPath(original)), ...field];
  const fault = { path, container, message: `In ${quote(container)}, ${message}`, remedy: manual(advice) };
  return toFinding(rule, { ...fault, severity: 'warning', restsOn: 'observation' });
}

/** A pod's status has whole seconds, and no hooks. */
function withObservedTimes(stop: RecordedStop, stopped: StoppedContainer[], all: readonly Evidence[]): RecordedStop {
  const tenths = (value: number): number => Number(value.toFixed(1));
  const toRun = ({ hook, from, to, end }: SeenHook): RecordedHook => {
    const outcome = end ? (end.exitCode === 0 ? 'succeeded' : 'failed') : 'running';
    return { hook, seconds: tenths(to - from), outcome };
  };
  const containers = stopped.map((container) => {
    const seen = all.find(({ name }) => name === container.name);
    if (!seen) return container;
    const time = container.outcome === 'killed' ? Math.max(Math.round(seen.endedAt), seen.graceSeconds) : seen.endedAt;
    return { ...container, seconds: tenths(time), hooks: seen.hooks.map(toRun) };
  });
  const slowest = containers.toSorted((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0))[0];
  return { ...stop, containers, heldBy: slowest?.name ?? null };
}
