import { formatDuration, parseDuration } from '../../../base/duration.js';
import type { FieldPath } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import { optionValues } from '../../hooks/declared-time.js';
import { inlineScript } from '../../hooks/shell-call.js';
import { GRACE_FIELD } from '../../model/keys.js';
import type { Container, Workload } from '../../model/workload.js';
import type { Fault } from '../finding.js';
import type { RuleInput, StaticRule } from '../rule.js';
import { pod } from './examples.js';
import { makeRoomFor } from './faults.js';
import { hasRegularLinkerdProxy, ISTIO_CONFIG, istioDrainSeconds, LINKERD_WAIT } from './mesh-proxies.js';

interface Drain {
  readonly setting: string;
  readonly seconds: number | undefined;
  readonly path: FieldPath;
  readonly container?: string;
}

const MESH_ANNOTATIONS = [
  LINKERD_WAIT,
  'config.linkerd.io/shutdown-grace-period',
  'consul.hashicorp.com/sidecar-proxy-lifecycle-shutdown-grace-period-seconds',
  'kuma.io/sidecar-drain-time',
];

const MENTIONS_STOPPING = /shutdown|drain|grace|term/i;
const OWN_DRAIN =
  /(?:shutdown|graceful|sigterm|(?:termination|connection)drain|^drain|^term)(?:grace)?(?:timeout|period|delay|duration|wait)|gracetimeout$|timeoutpershutdown|timeoutgracefulshutdown/;
/**
 * Settings of much the same name say how to stop a node, a machine or another pod, when to shut down unasked, or how
 * long to allow for a start, a login or Envoy's hot restart.
 */
const NOT_ON_SIGTERM =
  /node|pod|evict|^vm|guest|instance|idle|auto|inactiv|cull|startup|login|session|parent|^drainduration$/;
const NODE_DRAINERS = /kured|autoscaler|termination-handler|descheduler|draino|machine-controller/;

function drainSeconds(name: string, value: string): number | undefined {
  const plain = name.toLowerCase().replace(/[^a-z]/g, '');
  if (!OWN_DRAIN.test(plain) || NOT_ON_SIGTERM.test(plain)) return undefined;
  const seconds = parseDuration(value);
  if (seconds === undefined || !/^\d+$/.test(value)) return seconds;
  if (/(?:ms|millis|milliseconds)$/.test(plain)) return seconds / 1000;
  // With no unit anywhere, a large number is as likely to be milliseconds.
  return seconds < 1000 || /(?:secs?|seconds)$/.test(plain) ? seconds : undefined;
}

/** The app's own command line: the container's, or the one that its shell script ends with, by `exec`. */
function wordsOf({ command, args }: Container['spec']): string[] {
  const argv = [...(command ?? []), ...(args ?? [])];
  const script = inlineScript(argv);
  if (script === undefined) return argv;
  const commands = script
    .replaceAll('\\\n', ' ')
    .trim()
    .split(/[\n;]|&&/);
  const last = commands.at(-1)?.trim().split(/\s+/) ?? [];
  return [...(last[0] === 'exec' ? last : []), ...argv.slice(argv.indexOf(script) + 1)];
}

function inContainer({ name: container, role, spec, path }: Container): Drain[] {
  const isCandidate = (text: string | null | undefined): boolean => MENTIONS_STOPPING.test(text ?? '');
  const words = wordsOf(spec);
  const flags = words.some(isCandidate) ? optionValues(words) : [];
  const env = spec.env
    ?.filter(({ name }) => isCandidate(name))
    .map(({ name, value }) => [name ?? '', value ?? ''] as const);
  const settings = [...flags, ...(env ?? [])];
  if (role === 'init' || settings.length === 0 || NODE_DRAINERS.test(spec.image ?? '')) return [];
  return settings.map(([setting, value]) => ({ setting, seconds: drainSeconds(setting, value), path, container }));
}

/** The longest time that a container's own settings give it to drain, or 0. */
export function declaredDrainSeconds(container: Container): number {
  return inContainer(container).reduce((longest, { seconds = 0 }) => Math.max(longest, seconds), 0);
}

function inAnnotations({ template, templatePath }: Workload): Drain[] {
  const { annotations } = template.metadata;
  return [ISTIO_CONFIG, ...MESH_ANNOTATIONS].flatMap((setting) => {
    const value = annotations[setting];
    if (value === undefined || (setting === LINKERD_WAIT && !hasRegularLinkerdProxy(annotations))) return [];
    const seconds = setting === ISTIO_CONFIG ? istioDrainSeconds(value) : parseDuration(value);
    return { setting, seconds, path: [...templatePath, 'metadata', 'annotations', setting] };
  });
}

/** An app begins to drain when it is signalled, so its preStop's time comes first. A preStop that takes all of grace has its own finding. */
function check({ setting, seconds = 0, path, container }: Drain, input: RuleInput): Fault[] {
  const { grace, stops } = input.timeline;
  const before = stops.find((stop) => stop.container === container)?.earliestSignal ?? 0;
  const held = before < grace ? before : 0;
  if (seconds === 0 || held + seconds <= grace) return [];
  const where = container === undefined ? quote(setting) : `${quote(setting)} of ${quote(container)}`;
  const after = held > 0 ? ` after ${formatDuration(held)} of preStop,` : '';
  const message = `${where} drains for ${formatDuration(seconds)}${after} but grace is ${formatDuration(grace)}.`;
  const remedy = makeRoomFor('the drain', held + seconds, input, ', or shorten the drain');
  return [{ severity: 'warning', container, path, message, remedy, since: seconds > grace ? undefined : '0.2' }];
}

export const drainOverGrace: StaticRule = {
  id: 'drain-over-grace',
  since: '0.1',
  summary: 'The pod declares a drain time that is longer than its grace period.',
  reason:
    'The container is killed when grace is over, however long it was told to drain. It is a warning when an Istio, ' +
    'Linkerd, Consul or Kuma annotation, or a flag or env value named like shutdown-timeout, asks for more than preStop leaves of grace.',
  fix: `Raise ${GRACE_FIELD} above the drain time, or shorten the drain.`,
  severities: ['warning'],
  check(input) {
    const { workload } = input;
    return [inAnnotations(workload), ...workload.containers.map(inContainer)].flatMap((drains) => {
      const [longest] = drains.sort((a, b) => (b.seconds ?? 0) - (a.seconds ?? 0));
      return longest ? check(longest, input) : [];
    });
  },
  examples: {
    failing: pod({ container: 'args: [--shutdown-timeout=90s]' }),
    passing: pod({ spec: `${GRACE_FIELD}: 100`, container: 'args: [--shutdown-timeout=90s]' }),
  },
};
