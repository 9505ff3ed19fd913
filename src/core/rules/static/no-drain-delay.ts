import { formatDuration } from '../../../base/duration.js';
import { valueAt } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { sitsOutGrace } from '../../container/main-process.js';
import { set } from '../../workload/edit.js';
import { DRAIN_DELAY_LABEL } from '../../workload/keys.js';
import { isBefore } from '../../workload/kubernetes-version.js';
import type { SelectingService, ServicePort } from '../../workload/services.js';
import type { Workload } from '../../workload/workload.js';
import { exceededCap } from '../../timeline/grace-caps.js';
import { graceToFit, LEAST_SECONDS_AFTER_SIGTERM } from '../../timeline/grace.js';
import type { Fault } from '../../findings/finding.js';
import { manual, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { signalOf } from '../../findings/signal-faults.js';
import { configurationOf, settingsOf } from '../../container/container-settings.js';
import { app, serviceOf } from '../../findings/examples.js';
import { moreGrace, visibleStopSeconds } from '../../findings/grace-advice.js';
import { isIstioProxy, isMeshProxy, istioProxySeconds, regularMeshProxy } from '../../container/mesh.js';

/** Proxies inside a cluster drop a pod within seconds. A cloud's load balancer, which any route may be, takes longer. */
const ADVISED_SECONDS = { inCluster: 5, loadBalancer: 15 };
const ONLY_METRICS = /metric|prom|exporter|monitor|telemetry/i;
/** The settings with which a server goes on taking requests after SIGTERM, and a trap that does more than exit. */
const DELAYS_ITSELF =
  /(?:shutdown|drain|term(?:inat\w{1,4})?|stop)[-_. ]?(?:delay|wait|sleep)|(?:delay|wait|sleep)[-_.]?(?:before|shutdown)|lame[-_]?duck|requestAcceptGraceTimeout|shutdown-grace-period|\btrap\s(?!["']?exit\b)/i;

/** One way in which requests reach a container. */
interface Exposure {
  readonly service: SelectingService;
  readonly container: AnalysedContainer;
  /** The object that sends requests from outside the cluster, in words, if there is one. */
  readonly from: string | undefined;
}

/** Whether another pod of the workload can be ready while one stops. If none can, a delay only makes the gap longer. */
function hasOtherPods({ kind, object, controlled }: Workload): boolean {
  if (kind === 'Pod' || kind === 'DaemonSet') return controlled || kind === 'DaemonSet';
  const replicas = Number(valueAt(object, ['spec', 'replicas']) ?? 1);
  const strategy = valueAt(object, ['spec', 'strategy']);
  const volumes = valueAt(object, ['spec', 'template', 'spec', 'volumes']);
  // A single pod on a claim is as a rule a database, whose replacement cannot work until it has let go of the data.
  const hasClaim = Array.isArray(volumes) && volumes.some((volume) => valueAt(volume, ['persistentVolumeClaim']));
  const surges =
    valueAt(strategy, ['type']) !== 'Recreate' &&
    !/^0%?$/.test(JSON.stringify(valueAt(strategy, ['rollingUpdate', 'maxSurge']) ?? 1).replaceAll('"', ''));
  return replicas > 1 || (replicas === 1 && kind === 'Deployment' && surges && !hasClaim);
}

/** The app container behind a Service's port, unless we cannot tell which it is, or the port only serves metrics. */
function serverOf(
  { name = '', targetPort }: ServicePort,
  containers: readonly AnalysedContainer[],
): AnalysedContainer | undefined {
  if (ONLY_METRICS.test(`${name} ${targetPort}`)) return undefined;
  for (const container of containers) {
    const declared = container.spec.ports?.find(
      (port) => port.name === targetPort || port.containerPort === targetPort,
    );
    if (declared) return container.role === 'app' && !ONLY_METRICS.test(declared.name ?? '') ? container : undefined;
  }
  const [only, ...others] = containers.filter(({ role }) => role === 'app');
  return others.length === 0 && typeof targetPort === 'number' ? only : undefined;
}

/** Guesses the server without comparing ports, since the finding would then tell which port the Service uses. */
function onlyServer(
  { name = '', targetPort }: ServicePort,
  containers: readonly AnalysedContainer[],
): AnalysedContainer | undefined {
  if (ONLY_METRICS.test(`${name} ${targetPort}`)) return undefined;
  const apps = containers.filter(({ role }) => role === 'app');
  const declaring = apps.filter(({ spec }) => spec.ports?.some((port) => !ONLY_METRICS.test(port.name ?? '')));
  const [only, ...others] =
    apps.some(({ spec }) => spec.ports?.length) || typeof targetPort === 'string' ? declaring : apps;
  return others.length === 0 ? only : undefined;
}

function mention(kind: string, name: string, { context }: RuleInput): string {
  return context.confidential ? `its ${kind}` : `${kind} ${quote(name)}`;
}

function exposuresThrough(service: SelectingService, input: RuleInput): Exposure[] {
  const { pod, workload, context } = input;
  if (!service.shared && !hasOtherPods(workload)) return [];
  return service.ports.flatMap((port) => {
    const route = service.routes.find((one) => one.port.port === port.port);
    const balancer =
      service.type === 'LoadBalancer' ? `the load balancer of ${mention('Service', service.name, input)}` : undefined;
    const from = route ? mention(route.kind, route.name, input) : balancer;
    // The clients of a headless Service choose a pod themselves, and a Service that is named for metrics is only scraped.
    const isUnbalanced = !from && (service.headless || ONLY_METRICS.test(service.name));
    const container = isUnbalanced ? undefined : (context.confidential ? onlyServer : serverOf)(port, pod.containers);
    return container ? { service, container, from } : [];
  });
}

function exposuresOf(input: RuleInput): Exposure[] {
  return input.workload.job
    ? []
    : (input.context.services ?? []).flatMap((service) => exposuresThrough(service, input));
}

/** Whether a server goes on taking its last requests only because it never gets SIGTERM. */
export function drainsByAccident(input: RuleInput): boolean {
  return exposuresOf(input).some(
    ({ container }) => container.onSigterm === 'swallows' && servesOnFor(container, input) === 0,
  );
}

/** The longest that the container may go on serving once its pod is deleted. It is Infinity where we cannot tell. */
function servesOnFor(container: AnalysedContainer, { injection, plan, context }: RuleInput): number {
  if ([...settingsOf(container), ...configurationOf(context)].some((text) => DELAYS_ITSELF.test(text))) return Infinity;
  // With no cluster at hand, the namespace may give the injection that the pod's own label needs.
  const { delaySeconds } = context.namespaceLabels ? injection : plan();
  const behaviour = container.preStop?.behaviour;
  if (!behaviour) return delaySeconds;
  if (behaviour.mistake) return Infinity;
  const onlySignals = behaviour.signalsApp && !behaviour.makesCalls;
  return delaySeconds + (onlySignals ? behaviour.leastBeforeSignal : behaviour.untilOutputCloses.greatest);
}

/** A sleep in every container and as much more grace shift the whole stop, which takes time from nothing. */
function remedy({ from }: Exposure, input: RuleInput): Remedy {
  const { workload, pod, context, timeline } = input;
  const seconds = from ? ADVISED_SECONDS.loadBalancer : ADVISED_SECONDS.inCluster;
  const needed = visibleStopSeconds(input);
  // A sleep that left the app no more than the kubelet's least would be a fault of its own.
  const afterSleep = Math.max(timeline.grace, LEAST_SECONDS_AFTER_SIGTERM + 1);
  const grace = (needed > timeline.grace ? graceToFit(needed) : afterSleep) + seconds;
  // A proxy that is among the containers gets a sleep like the rest, and one that is yet to be injected does not.
  const proxy = pod.containers.some(isMeshProxy) ? undefined : regularMeshProxy(workload);
  if (proxy && proxy.seconds < seconds)
    return manual(`Make ${proxy.mesh}'s proxy a native sidecar, and have preStop wait ${seconds}s first.`);
  const hasPreStop = pod.hooks.some(({ name }) => name === 'preStop');
  if (hasPreStop || isBefore(context.kubernetesVersion, 30) || exceededCap(grace, workload, context))
    return manual(
      `Have preStop wait ${seconds}s first, or inject the pod and label it ${DRAIN_DELAY_LABEL}: ${seconds}s.`,
    );
  const sleeps = pod.containers
    .filter(({ role }) => role === 'app')
    .map(({ path }) => set([...path, 'lifecycle', 'preStop'], { sleep: { seconds } }));
  const advise = (agreed: number): string =>
    `Give each container a preStop sleep of ${seconds}s, and raise grace to ${agreed}s`;
  return moreGrace(grace, { advise, otherwise: `Have preStop wait ${seconds}s first`, edits: sleeps }, input);
}

function faultIn(exposure: Exposure, input: RuleInput): Fault | undefined {
  const { service, container, from } = exposure;
  const where = { container: container.name, path: container.path };
  const ownDelay = isIstioProxy(container) ? istioProxySeconds(input.workload, container) : 0;
  const seconds = servesOnFor(container, input) + ownDelay;
  if (seconds === 0) {
    const source = from ?? mention('Service', service.name, input);
    const message = `${quote(container.name)} gets ${signalOf(container)} while ${source} still sends it requests.`;
    return { ...where, severity: from ? 'warning' : 'note', message, remedy: remedy(exposure, input) };
  }
  const { deregistrationSeconds: declared = 0 } = service;
  if (!from || seconds >= declared || input.context.confidential) return undefined;
  const message = `${quote(container.name)} gets ${signalOf(container)} after ${formatDuration(seconds)}, but ${from} drains it for ${formatDuration(declared)}.`;
  return {
    ...where,
    severity: 'note',
    message,
    remedy: manual('If requests can take that long, wait longer in preStop and raise grace by as much.'),
  };
}

const api = (lifecycle: string): string =>
  app('Deployment', 'replicas: 2', { container: `ports: [{containerPort: 8080}]${lifecycle}` });

const PORT = { name: undefined, port: 80, targetPort: 8080, protocol: 'TCP' };
const BEHIND_INGRESS = serviceOf({ ports: [PORT], routes: [{ kind: 'Ingress', name: 'shop', port: PORT }] });

export const noDrainDelay: StaticRule = {
  id: 'no-drain-delay',
  since: '0.2',
  restsOn: 'services',
  summary: 'A server gets SIGTERM while requests still arrive, so each rollout drops some.',
  reason:
    'The kubelet signals a pod while proxies and load balancers are still taking it out of their lists. It is a warning ' +
    'if an Ingress, a Gateway route, a VirtualService on a gateway, an OpenShift Route or a LoadBalancer Service ' +
    'reaches the pod. It is a note behind another Service, and ' +
    'where the delay is shorter than the time for which the load balancer drains a pod. It is silent where a preStop, ' +
    'the app or the drain-delay label may already delay the stop. It is also silent on ports that only serve metrics, on a ' +
    'server that never gets SIGTERM, and where no other pod could take the requests, as with one replica on a persistent volume.',
  fix: `Sleep for a few seconds in preStop and raise grace by as much, or use the label ${DRAIN_DELAY_LABEL}.`,
  severities: ['warning', 'note'],
  check(input) {
    // A server that never gets SIGTERM goes on serving, and has a finding of its own.
    const exposures = exposuresOf(input).filter(({ container }) => !sitsOutGrace(container.onSigterm));
    const faults = exposures.flatMap((exposure) => faultIn(exposure, input) ?? []);
    // One finding is enough, since its remedy delays the whole pod.
    return [faults.find(({ severity }) => severity === 'warning') ?? faults[0]].flatMap((fault) => fault ?? []);
  },
  examples: {
    failing: api(''),
    passing: api('\nlifecycle:\n  preStop:\n    sleep: {seconds: 5}'),
    given: { text: 'an Ingress sends requests to its Service', facts: BEHIND_INGRESS },
  },
};
