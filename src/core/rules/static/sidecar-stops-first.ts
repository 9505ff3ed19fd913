import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { isLoopback, loopbackPortsIn } from '../../container/local-calls.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { portOwners } from '../../workload/ports.js';
import { metadataPath } from '../../workload/workload.js';
import { heldByPreStop, type Stop } from '../../timeline/timeline.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { settingsOf } from '../../container/container-settings.js';
import { declaredDrainSeconds } from '../../container/declared-drains.js';
import { pod } from '../../findings/examples.js';
import { byThen } from '../../findings/faults.js';
import { DATABASE_PROXY, makeNative } from '../../findings/known-sidecars.js';
import { isIstioProxy, regularMeshProxy } from '../../container/mesh-proxies.js';

/** The settings with which a helper puts off its own exit. */
const LINGERS = /term[-_](?:timeout|delay)|shutdown[-_](?:delay|wait)|block-shutdown|\btrap\s/i;
/** The settings that give an address to browsers or to peers, and not one that the app itself calls. */
const FOR_OTHERS = /^[^=]{0,80}(?:cors|origin|redirect|callback|public|external|advertise|listen|bind|no_proxy)/i;

function lingers(helper: AnalysedContainer): boolean {
  return settingsOf(helper).some((text) => LINGERS.test(text));
}

/** The local ports that the app names, as in `ADDR=127.0.0.1:5432` or `DB_HOST=localhost` with `DB_PORT`, or in preStop. */
function portsUsedBy(app: AnalysedContainer): number[] {
  const ends = app.spec.env?.filter(({ name }) => name?.endsWith('HOST') || name?.endsWith('PORT'));
  const env = new Map(ends?.map(({ name, value }) => [name ?? '', value ?? '']));
  const paired = [...env].filter(([name, value]) => name.endsWith('HOST') && isLoopback(value));
  return [
    ...settingsOf(app)
      .filter((text) => !FOR_OTHERS.test(text))
      .flatMap(loopbackPortsIn),
    ...paired.map(([name]) => Number(env.get(`${name.slice(0, -'HOST'.length)}PORT`))),
    ...(app.preStop?.behaviour.localCalls.map(({ port }) => port) ?? []),
  ];
}

/** Says how an app still needs a helper after that has been signalled. The text follows the app's name. */
function needOf(
  app: AnalysedContainer,
  stop: Stop,
  helper: AnalysedContainer,
  signalledAt: number,
): string | undefined {
  const held = heldByPreStop(stop);
  if (held >= 1 && signalledAt < held) return `which talks to it, runs on for ${formatDuration(held)} or more`;
  if (signalledAt > 0) return undefined;
  const { handler, behaviour } = app.preStop ?? {};
  // A helper that offers a path such as Knative's /wait-for-drain is built to be called as it stops.
  const isExpected = handler?.type === 'httpGet' && /wait/i.test(handler.request.path ?? '');
  const calls = isExpected || behaviour?.signalsApp ? undefined : behaviour?.localCalls;
  if (
    calls?.some(
      ({ port, assumed }) => !assumed && helper.spec.ports?.some(({ containerPort }) => containerPort === port),
    )
  )
    return 'whose preStop calls it, has yet to make that call';
  const drain = declaredDrainSeconds(app);
  const outlasts = drain > declaredDrainSeconds(helper);
  return outlasts ? `which talks to it, drains for up to ${formatDuration(drain)}` : undefined;
}

function amongContainers(input: RuleInput): Fault[] {
  const { containers } = input.pod;
  const apps = containers.filter(({ role }) => role === 'app');
  if (apps.length < 2) return [];
  const owners = portOwners(containers);
  const stops = new Map(input.timeline.stops.map((stop) => [stop.container, stop]));
  const helpers = new Set(apps.filter(({ onSigterm }) => onSigterm === 'unknown'));
  const proxies = [...helpers].filter(({ spec }) => DATABASE_PROXY.test(spec.image ?? ''));
  const faults = new Map<AnalysedContainer, Fault>();
  for (const app of apps) {
    const stop = stops.get(app.name);
    for (const helper of new Set([...portsUsedBy(app).flatMap((port) => owners.get(port) ?? []), ...proxies])) {
      const signalledAt = stops.get(helper.name)?.sigterm.greatest ?? Infinity;
      const need = stop && helper !== app && helpers.has(helper) && needOf(app, stop, helper, signalledAt);
      if (!need || faults.has(helper) || lingers(helper)) continue;
      const message = `${quote(helper.name)} gets SIGTERM ${byThen(signalledAt)} while ${quote(app.name)}, ${need}.`;
      const remedy = makeNative(helper, 'it stops last', input);
      faults.set(helper, { severity: 'warning', container: helper.name, path: helper.path, message, remedy });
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
    'after another has been signalled, and its env, arguments or hook name a local port that the other declares, or ' +
    'the other is a well-known database proxy. The same goes for an app that declares a drain, for a preStop that calls a ' +
    "container which is signalled at once, and for a mesh's proxy that the template shows to be no native sidecar.",
  fix: 'Make the helper a native sidecar, or give it a longer preStop than the app has.',
  severities: ['warning'],
  check: (input) => [...amongContainers(input), ...behindMesh(input)],
  examples: {
    failing: pod({ container: APP, next: PROXY }),
    passing: pod({ spec: `initContainers:\n${PROXY}\n  restartPolicy: Always`, container: APP }),
  },
};
