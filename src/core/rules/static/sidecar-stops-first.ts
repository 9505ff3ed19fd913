import { formatDuration } from '../../../base/duration.js';
import { groupBy } from '../../../base/group-by.js';
import { quote } from '../../../base/text.js';
import { callsToPort, isLoopback, loopbackPortsIn, mentionsLoopback } from '../../container/local-calls.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { likelyPortOwners } from '../../container/port-owners.js';
import { DEFAULT_PORTS } from '../../catalog/servers.js';
import { metadataPath } from '../../workload/workload.js';
import { heldByPreStop, type Stop } from '../../timeline/timeline.js';
import type { Fault } from '../../findings/finding.js';
import { manual, type Remedy } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { settingsOf } from '../../container/container-settings.js';
import { declaredDrainSeconds } from '../../container/declared-drains.js';
import { pod } from '../../findings/examples.js';
import { byThen, makeNative } from '../../findings/faults.js';
import { isIstioProxy, regularMeshProxy } from '../../container/mesh.js';
import { DATABASE_PROXY } from '../../catalog/sidecars.js';

/** The settings with which a helper puts off its own exit. */
const LINGERS = /term[-_](?:timeout|delay)|shutdown[-_](?:delay|wait)|block-shutdown|\btrap\s/i;
/** The settings that give an address to browsers or to peers, and not one that the app itself calls. */
const FOR_OTHERS = /^[^=]{0,80}(?:cors|origin|redirect|callback|public|external|advertise|listen|bind|no_proxy)/i;

function lingers(helper: AnalysedContainer): boolean {
  return settingsOf(helper).some((text) => LINGERS.test(text));
}

const LOCAL_URL = /^(\w+):\/\/(?:[^@/]*@)?(?:localhost|127\.0\.0\.1)(?:\/|$)/;

/** The ports that a variable with no port of its own leads to: `DB_HOST=localhost`, or `redis://localhost`. */
function portsOfVariable(name: string, { view }: AnalysedContainer): readonly number[] {
  const value = view.variable(name) ?? '';
  const isHost = name.endsWith('HOST') && isLoopback(value);
  const paired = isHost && view.variable(`${name.slice(0, -'HOST'.length)}PORT`);
  if (paired) return [Number(paired)];
  const words = isHost ? name.toLowerCase().split('_') : (LOCAL_URL.exec(value)?.slice(1) ?? []);
  return DEFAULT_PORTS.find(([server]) => words.some((word) => server.test(word)))?.[1] ?? loopbackPortsIn(value);
}

/** The local ports that the app names: in its variables, its arguments or its preStop. */
function portsUsedBy(app: AnalysedContainer): number[] {
  const isForItself = (text: string): boolean => !FOR_OTHERS.test(text);
  return [
    ...settingsOf(app).filter(mentionsLoopback).filter(isForItself).flatMap(loopbackPortsIn),
    ...app.view.variables
      .names()
      .filter((name) => mentionsLoopback(app.view.variable(name) ?? '') && isForItself(name))
      .flatMap((name) => portsOfVariable(name, app)),
    ...(app.preStop?.behaviour.localCalls.map(({ port }) => port) ?? []),
  ];
}

/** A helper, the ports on which it listens, and the time by which it is signalled. */
interface Helper {
  readonly container: AnalysedContainer;
  readonly ports: readonly number[];
  readonly signalledAt: number;
}

/** Whether the app's preStop polls the helper until it has gone. Such a hook needs nothing from it. */
function waitsForEndOf({ container, ports }: Helper, { preStop }: AnalysedContainer): boolean {
  if (!preStop || ports.some((port) => preStop.dependsOn(callsToPort(port)))) return false;
  const { handler, behaviour } = preStop;
  if (behaviour.localCalls.some(({ port, waits }) => waits && ports.includes(port))) return true;
  const words = handler.type === 'exec' ? handler.command.join(' ').split(/[^\w-]+/) : [];
  return behaviour.risk === 'wait' && words.some((word) => word === container.name || ports.includes(Number(word)));
}

/** Says how an app still needs a helper after that has been signalled. The text follows the app's name. */
function needOf(app: AnalysedContainer, stop: Stop, helper: Helper): string | undefined {
  const { container, ports, signalledAt } = helper;
  if (waitsForEndOf(helper, app)) return undefined;
  const held = heldByPreStop(stop);
  if (held >= 1 && signalledAt < held) return `which talks to it, runs on for ${formatDuration(held)} or more`;
  if (signalledAt > 0) return undefined;
  if (callsOnPreStop(app, ports)) return 'whose preStop calls it, has yet to make that call';
  const drain = declaredDrainSeconds(app);
  const outlasts = drain > declaredDrainSeconds(container);
  return outlasts ? `which talks to it, drains for up to ${formatDuration(drain)}` : undefined;
}

function callsOnPreStop({ preStop }: AnalysedContainer, ports: readonly number[]): boolean {
  if (!preStop || preStop.behaviour.signalsApp) return false;
  const { handler, behaviour } = preStop;
  // A helper that offers a path such as Knative's /wait-for-drain is built to be called as it stops.
  if (handler.type === 'httpGet' && /wait/i.test(handler.request.path ?? '')) return false;
  return behaviour.localCalls.some(({ port, assumed }) => !assumed && ports.includes(port));
}

/** A native sidecar is signalled only after the others have gone, which deadlocks with a hook that waits for it. */
function remedyFor(helper: Helper, apps: readonly AnalysedContainer[], input: RuleInput): Remedy {
  const mayWait = (app: AnalysedContainer): boolean =>
    waitsForEndOf(helper, app) || (app.preStop?.behaviour.risk === 'wait' && !app.preStop.behaviour.signalsApp);
  return apps.some((app) => app !== helper.container && mayWait(app))
    ? manual("Give it a preStop that outlasts the app's use of it.")
    : makeNative(helper.container, 'it stops last', input);
}

function amongContainers(input: RuleInput): Fault[] {
  const { containers } = input.pod;
  const apps = containers.filter(({ role }) => role === 'app');
  if (apps.length < 2) return [];
  const owners = likelyPortOwners(containers);
  const portsOf = groupBy([...owners.keys()], (port) => owners.get(port)?.name ?? '');
  const stops = new Map(input.timeline.stops.map((stop) => [stop.container, stop]));
  const proxies = apps.filter(({ spec }) => DATABASE_PROXY.test(spec.image ?? ''));
  const faults = new Map<AnalysedContainer, Fault>();
  // Only an app that has a preStop or a drain can outlast its helpers.
  for (const app of apps.filter((one) => one.preStop !== undefined || declaredDrainSeconds(one) > 0)) {
    const stop = stops.get(app.name);
    for (const container of new Set([...portsUsedBy(app).flatMap((port) => owners.get(port) ?? []), ...proxies])) {
      const { name, path, role, onSigterm } = container;
      if (!stop || container === app || role !== 'app' || onSigterm !== 'unknown' || faults.has(container)) continue;
      const signalledAt = stops.get(name)?.sigterm.greatest ?? Infinity;
      const helper = { container, ports: portsOf.get(name) ?? [], signalledAt };
      const need = needOf(app, stop, helper);
      if (!need || lingers(container)) continue;
      const message = `${quote(name)} gets SIGTERM ${byThen(signalledAt)} while ${quote(app.name)}, ${need}.`;
      faults.set(container, {
        severity: 'warning',
        container: name,
        path,
        message,
        origins: app.preStop?.origins,
        remedy: remedyFor(helper, apps, input),
      });
    }
  }
  return [...faults.values()];
}

function behindMesh({ workload, pod, timeline }: RuleInput): Fault[] {
  const proxy = regularMeshProxy(workload);
  if (!proxy) return [];
  const stop = timeline.stops.find((one) => one.role === 'app' && heldByPreStop(one) > proxy.seconds);
  // Linkerd's proxy finishes the requests that it has, so an app that only drains does not outlast it.
  const draining = pod.containers.find(
    (one) =>
      proxy.mesh === 'Istio' && one.role === 'app' && !isIstioProxy(one) && declaredDrainSeconds(one) > proxy.seconds,
  );
  const outlasting = stop
    ? `${quote(stop.container)} runs on for ${formatDuration(heldByPreStop(stop))} or more`
    : draining && `${quote(draining.name)} drains for up to ${formatDuration(declaredDrainSeconds(draining))}`;
  if (!outlasting) return [];
  const message = `${proxy.mesh}'s proxy stops ${byThen(proxy.seconds)} while ${outlasting}, with no network.`;
  const remedy = manual(`Make the proxy a native sidecar, or have it outlast the app with ${proxy.annotation}.`);
  return [{ severity: 'warning', path: metadataPath(workload, 'annotations'), message, remedy }];
}

const APP = 'env:\n- {name: DATABASE, value: "127.0.0.1:5432"}\nlifecycle:\n  preStop:\n    sleep: {seconds: 15}';
const PROXY = '- name: sql-proxy\n  image: sql-proxy:1.0\n  ports: [{containerPort: 5432}]';

export const sidecarStopsFirst: StaticRule = {
  id: 'sidecar-stops-first',
  since: '0.1',
  summary: 'A helper that the app talks to is stopped while the app still drains.',
  reason:
    'Ordinary containers are stopped side by side. It is a warning when preStop visibly keeps one container running ' +
    'after another has been signalled, and its env, arguments or hook name a local port that the other has, or ' +
    'the other is a well-known database proxy. The same goes for an app that declares a drain, for a preStop that calls a ' +
    "container which is signalled at once, and for a mesh's proxy that the template shows to be no native sidecar. " +
    'A hook that polls another container until it has gone needs nothing from it.',
  fix: 'Make the helper a native sidecar, or give it a longer preStop than the app has.',
  severities: ['warning'],
  check: (input) => [...amongContainers(input), ...behindMesh(input)],
  examples: {
    failing: pod({ container: APP, next: PROXY }),
    passing: pod({ spec: `initContainers:\n${PROXY}\n  restartPolicy: Always`, container: APP }),
  },
};
