import { formatDuration } from '../../../base/duration.js';
import { quote } from '../../../base/text.js';
import { isLoopback, loopbackPortsIn } from '../../hooks/local-calls.js';
import type { AnalysedContainer } from '../../hooks/pod.js';
import { move, set } from '../../model/edit.js';
import { portOwners } from '../../model/ports.js';
import { specPath } from '../../model/workload.js';
import { heldByPreStop, type Stop } from '../../timeline/timeline.js';
import type { Fault } from '../finding.js';
import { choice, type Remedy } from '../remedy.js';
import type { RuleInput, StaticRule } from '../rule.js';
import { pod } from './examples.js';
import { byThen } from './faults.js';

/** The images of helpers that are in a pod only for the app to talk to. */
const DATABASE_PROXY = /cloud-?sql-proxy|gce-proxy|alloydb-auth-proxy/;
/** The settings with which a helper puts off its own exit. */
const LINGERS = /term[-_](?:timeout|delay)|shutdown[-_](?:delay|wait)|block-shutdown|\btrap\s/i;
/** The settings that give an address to browsers or to peers, and not one that the app itself calls. */
const FOR_OTHERS = /^[^=]{0,80}(?:cors|origin|redirect|callback|public|external|advertise|listen|bind|no_proxy)/i;

function settingsOf({ spec }: AnalysedContainer): string[] {
  const env = spec.env?.map(({ name, value }) => `${name ?? ''}=${value ?? ''}`) ?? [];
  const words = [...(spec.command ?? []), ...(spec.args ?? [])];
  // A flag's value may be the next item, and means what the flag says.
  const named = words.map((word, index) => {
    const before = words[index - 1] ?? '';
    return /^--[\w.-]+$/.test(before) && !word.startsWith('-') ? `${before}=${word}` : word;
  });
  return [...env, ...named];
}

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

/** The helper becomes the last init container, so it still starts after the others. */
function makeNative({ path }: AnalysedContainer, { workload }: RuleInput): Remedy {
  return choice(
    'Move it to initContainers with restartPolicy: Always, so that it stops last.',
    set([...path, 'restartPolicy'], 'Always'),
    move(path, specPath(workload, 'initContainers', workload.template.spec.initContainers?.length ?? 0)),
  );
}

function describe(helper: AnalysedContainer, signalledAt: number, app: Stop, input: RuleInput): Fault {
  const seconds = heldByPreStop(app);
  return {
    severity: 'warning',
    container: helper.name,
    path: helper.path,
    message:
      `${quote(helper.name)} gets SIGTERM ${byThen(signalledAt)} while ${quote(app.container)}, ` +
      `which talks to it, runs on for ${formatDuration(seconds)} or more.`,
    remedy: makeNative(helper, input),
  };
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
    'the other is a well-known database proxy.',
  fix: 'Make the helper a native sidecar, or give it a longer preStop than the app has.',
  severities: ['warning'],
  check(input) {
    const {
      pod: { containers },
      timeline,
    } = input;
    const draining = timeline.stops.filter(({ role, earliestSignal }) => role === 'app' && earliestSignal >= 1);
    if (draining.length === 0 || containers.length < 2) return [];
    const owners = portOwners(containers);
    const byName = new Map(containers.map((container) => [container.name, container]));
    const stops = new Map(timeline.stops.map((stop) => [stop.container, stop]));
    const helpers = new Set(containers.filter(({ role, onSigterm }) => role === 'app' && onSigterm === 'unknown'));
    const proxies = [...helpers].filter(({ spec }) => DATABASE_PROXY.test(spec.image ?? ''));

    return draining.flatMap((stop) => {
      const app = byName.get(stop.container);
      const used = app ? portsUsedBy(app).flatMap((port) => owners.get(port) ?? []) : [];
      return [...used, ...proxies].flatMap((helper) => {
        const signalledAt = stops.get(helper.name)?.sigterm.greatest ?? Infinity;
        const tooEarly = signalledAt < heldByPreStop(stop);
        // Each helper is looked at once.
        return tooEarly && helpers.delete(helper) && !lingers(helper) ? describe(helper, signalledAt, stop, input) : [];
      });
    });
  },
  examples: {
    failing: pod({ container: APP, next: PROXY }),
    passing: pod({ spec: `initContainers:\n${PROXY}\n  restartPolicy: Always`, container: APP }),
  },
};
