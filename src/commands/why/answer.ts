// Puts one pod or workload to the live rules, as the audit puts a whole cluster.
import {
  analyse,
  countingStops,
  defaultPolicy,
  diagnose,
  digestOf,
  failureIn,
  isStopping,
  observePod,
} from '../../core/index.js';
import { readWorkload, SEVERITIES, stopBeginsAt, summarise } from '../../core/index.js';
import type { Analysis, LiveFinding, Observed, ObservedPod, PodEvent, PodState, Policy } from '../../core/index.js';
import type { AddImages } from '../../cli/images.js';
import type { Client } from '../../kube/client.js';
import type { Answer } from '../../report/why.js';
import { podEvents, readEvidence } from '../../sources/cluster/evidence.js';
import { gatherFacts, type GatheredFacts } from '../../sources/cluster/gather.js';
import { lookInside, type Sighting } from '../../sources/cluster/hook-runs.js';
import type { GivenSettings } from '../../sources/cluster/install.js';
import { describeGaps } from '../../sources/cluster/lister.js';
import { imageIDsOf } from '../../sources/cluster/running-images.js';
import { ScannedConfigMaps } from '../../sources/cluster/scanned-config-maps.js';
import type { FoundPod, Subject } from './subject.js';

/** Of a workload's pods, this many are looked at, those in trouble first. */
const MAX_PODS = 8;
/** The rules on a template that can explain why a pod takes long to stop. */
const ON_SLOW_STOPS =
  /^(?:killed-at-end-of-grace|shell-swallows-sigterm|stop-signal-mismatch|sigterm-unhandled|(?:prestop|drain)-over-grace)$/;

type SeenPod = ObservedPod & Sighting;

export async function answer(
  client: Client,
  subject: Subject,
  given: GivenSettings,
  addImages: AddImages,
): Promise<Answer> {
  const { object, top, pods: all } = subject;
  // Only a postStart that waits for its own Service makes it worth listing a namespace's Services and routes.
  const needsServices = all.some(({ state }) => state.hasHooks && !state.ready && !state.finished && !state.deletion);
  const facts = await gatherFacts(client, {
    ...given,
    namespace: object.namespace,
    stopsOnlyOf: top,
    facts: needsServices ? ['services'] : [],
  });
  const { now } = facts;
  const chosen = all.toSorted((a, b) => calmOf(a.state, now) - calmOf(b.state, now)).slice(0, MAX_PODS);
  const [analysis, pods, refusal] = await Promise.all([
    analyseTemplate(subject, facts, addImages),
    Promise.all(chosen.map((pod) => observe(pod, facts))).then((seen) => seen.flat()),
    subject.mayLackPods ? findRefusal(subject, facts) : undefined,
  ]);

  const template = analysis && summarise(analysis);
  const templates = { inUse: template ? [template] : [], own: template };
  const stops = facts.stopsOf(top);
  const { findings } = diagnose(templates, {
    ...{ ...top, now, pods, refusal, asked: true, ignores: [], ignoresBelow: [] },
    policy: withNothingHidden(facts.policy),
    stops: object.kind === 'Pod' ? [] : [...countingStops(templates, stops).keys()],
    hookFailures: pods
      .flatMap((pod) => failuresOf(pod, now))
      .map((one) => ({ ...one, digest: digestOf(template?.digests ?? [], one) })),
  });
  const live = findings.filter(({ restsOn }) => restsOn === 'observation');
  const written = findings.filter((finding) => !live.includes(finding) && finding.severity !== 'note');
  const causes = object.kind === 'Pod' ? written.filter((finding) => explains(finding, live, pods[0], now)) : written;
  return {
    ...{ subject: object, workload: top, now, pods },
    allPods: all.map(({ state }) => state),
    findings: [...live.toSorted((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity)), ...causes],
    stops: object.kind === 'Pod' ? [] : stops,
  };
}

function calmOf(pod: PodState, now: number): number {
  if (pod.finished && !pod.deletion) return 3;
  return isStopping(pod, now) ? 0 : 1 + Number(pod.ready);
}

/** The template of the top owner or, where that has none or may not be read, the spec of one of its pods. */
async function analyseTemplate(
  { workload: whole, top, pods }: Subject,
  facts: GatheredFacts,
  addImages: AddImages,
): Promise<Analysis | undefined> {
  const read = [whole, pods[0]?.whole].map((one) => readWorkload(one)).find(({ type }) => type === 'workload');
  if (read?.type !== 'workload') return undefined;
  const { workload } = read;
  const context = {
    ...facts.contextOf(workload, top),
    configMaps: await new ScannedConfigMaps(facts.lister).of(workload),
  };
  const newestLast = pods.map(({ state }) => state).sort((a, b) => (a.createdAt ?? 0) - (b.createdAt ?? 0));
  const imageIDs = new Map(newestLast.flatMap((pod) => [...imageIDsOf(workload, pod)]));
  const [withImages] = await addImages([{ workload, facts: context, imageIDs }]);
  return analyse(workload, { ...context, ...withImages?.facts });
}

async function observe({ whole, state }: FoundPod, facts: GatheredFacts): Promise<SeenPod[]> {
  const { now, lister } = facts;
  const read = readWorkload(whole);
  const analysed = read.type === 'workload' ? analyse(read.workload, facts.contextOf(read.workload)) : undefined;
  const place = {
    behindWebhook: facts.isBehindWebhook(state.namespace),
    namespaceLabels: facts.labelsOf(state.namespace),
  };
  const observed = observePod({ ...place, pod: state, now, asked: true, analysis: () => analysed });
  if (!observed) return [];
  const evidence = await readEvidence(lister, [state]);
  const pod = { ...observed, ...evidence.of(state) };
  const sighting = await lookInside(lister.client, pod, now);
  const unseen = [
    ...describeGaps(evidence.gaps),
    ...(state.nodeName && !pod.node && (!state.ready || state.deletion)
      ? [`whether node ${state.nodeName} is ready: you may not get nodes`]
      : []),
    ...sighting.unseen.map((reason) => `what its hooks are doing: ${reason}`),
  ];
  return [{ ...pod, ...sighting, unseen }];
}

/** The sidecar also knows of a handed-over postStart that failed while the kubelet skipped its probe, which no event shows. */
function failuresOf(pod: SeenPod, now: number): Omit<Observed['hookFailures'][number], 'digest'>[] {
  // An earlier failure holds nothing once its container is ready, or its pod is stopping.
  const stillHolds = (name: string): boolean =>
    !isStopping(pod, now) && pod.containers.some(({ spec, status }) => spec.name === name && !status?.ready);
  const fromEvents = (pod.events ?? [])
    .flatMap((event) => failureIn(event, pod) ?? [])
    .filter(({ container, hook, lastAt }) =>
      hook === 'preStop' ? lastAt >= stopBeginsAt(pod) : stillHolds(container),
    );
  const fromSidecar = pod.hookRuns.flatMap(({ container, hook, outcome, earlier }) => {
    if ((earlier && !stillHolds(container)) || (outcome !== 'failed' && outcome !== 'timed-out')) return [];
    return { container, hook, lastAt: now, how: outcome === 'timed-out' ? outcome : undefined };
  });
  return [...fromEvents, ...fromSidecar];
}

/** The controller's last failure to create a pod, as under a full quota, if it has created none since. */
async function findRefusal({ object, pods }: Subject, { lister }: GatheredFacts): Promise<PodEvent | undefined> {
  const events: PodEvent[] = [];
  await lister.everywhere({
    ...podEvents((event) => events.push(event)),
    query: { fieldSelector: 'reason=FailedCreate' },
  });
  const newest = Math.max(object.createdAt - 1, ...pods.map(({ state }) => state.createdAt ?? 0));
  // A Deployment's pods are created by a ReplicaSet that is named after it, and a CronJob's by such a Job.
  const hasMakers = ['Deployment', 'Rollout', 'CronJob'].includes(object.kind);
  const isOwn = ({ podUid, podName }: PodEvent): boolean =>
    podUid === object.uid || (hasMakers && podName.replace(/-[^-]+$/, '') === object.name);
  return events.filter((event) => isOwn(event) && event.lastAt >= newest).sort((a, b) => b.lastAt - a.lastAt)[0];
}

/** Whoever asks what holds a pod is told, even where the policy or an annotation keeps the audit silent. */
function withNothingHidden(policy: Policy): Policy {
  return {
    ...policy,
    rules: {},
    exemptions: { ...defaultPolicy.exemptions, namespaces: [], allowIgnoreAnnotation: false },
  };
}

/** Whether a finding in the template bears on what one pod is doing now. */
function explains(finding: LiveFinding, live: readonly LiveFinding[], pod: SeenPod | undefined, now: number): boolean {
  const isOnHook = live.some(
    ({ path }) => path.includes('lifecycle') && path.every((key, index) => key === finding.path[index]),
  );
  return isOnHook || (pod !== undefined && !pod.finished && isStopping(pod, now) && ON_SLOW_STOPS.test(finding.rule));
}
