// The drains that a pod template declares: in flags, variables, mounted configuration and a mesh's annotations.
import { parseDuration } from '../../base/duration.js';
import type { FieldPath } from '../../base/path.js';
import { optionValues, parseAnyDuration } from '../shell/declared-time.js';
import { DRAINING_SERVERS, drainSeconds, MENTIONS_STOPPING, secondsOf } from './drain-settings.js';
import type { AnalysedContainer } from './pod.js';
import { programName } from '../catalog/programs.js';
import { inlineScript } from '../shell/shell-call.js';
import type { Workload } from '../workload/workload.js';
import { hasRegularLinkerdProxy, ISTIO_CONFIG, istioDrainSeconds, LINKERD_WAIT } from './mesh-proxies.js';

/** How long a setting lets a program work on after SIGTERM. */
export interface Drain {
  readonly setting: string;
  readonly seconds: number;
  readonly path: FieldPath;
}

type Setting = readonly [name: string, seconds: number | undefined];

const MESH_ANNOTATIONS = [
  LINKERD_WAIT,
  'config.linkerd.io/shutdown-grace-period',
  'consul.hashicorp.com/sidecar-proxy-lifecycle-shutdown-grace-period-seconds',
  'kuma.io/sidecar-drain-time',
];
const NODE_DRAINERS = /kured|autoscaler|termination-handler|descheduler|draino|machine-controller/;
/** The variables that hold more of a command line, such as `JAVA_TOOL_OPTIONS`, `JVM_ARGS` or `GUNICORN_CMD_ARGS`. */
const HOLDS_OPTIONS = /_(?:OPTS|OPTIONS|ARGS|FLAGS)(?:_APPEND)?$/;

/** The app's own command line: the container's, or the one that its shell script ends with, by `exec`. */
function wordsOf({ spec: { command, args } }: AnalysedContainer): string[] {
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

function named(name: string, value: string): Setting {
  return [name, drainSeconds(name, value)];
}

function inFlags(words: readonly string[]): Setting[] {
  if (!words.some((word) => MENTIONS_STOPPING.test(word))) return [];
  return optionValues(words).map(([name, value]) => named(name, value));
}

function inVariables({ variableNames, variable }: AnalysedContainer): Setting[] {
  return variableNames().flatMap((name) => {
    if (HOLDS_OPTIONS.test(name)) return inFlags(variable(name)?.split(/\s+/) ?? []);
    return MENTIONS_STOPPING.test(name) ? [named(name, variable(name) ?? '')] : [];
  });
}

function ofKnownServers({ spec, mountedPaths, textAt }: AnalysedContainer, words: readonly string[]): Setting[] {
  const names = [programName(spec.image ?? '').replace(/[:@].*/s, ''), ...words.map(programName)];
  return DRAINING_SERVERS.flatMap(({ name, flag, file, line, unit = 's' }): Setting[] => {
    const start = names.findIndex((each) => name.test(each));
    if (start < 0) return [];
    const flags = flag ? optionValues(words.slice(start)).filter(([option]) => flag.test(option)) : [];
    // A flag overrides the file.
    if (flags.length > 0) return flags.slice(-1).map(([option, value]) => [option, secondsOf(option, value)]);
    return mountedPaths()
      .filter((path) => file?.test(programName(path)))
      .map((path) => {
        const [, setting = '', value = ''] = line?.exec(textAt(path) ?? '') ?? [];
        return [setting, parseAnyDuration(/^\d+$/.test(value) ? value + unit : value)];
      });
  });
}

function toDrains(settings: readonly Setting[], pathOf: (setting: string) => FieldPath): Drain[] {
  return settings
    .flatMap(([setting, seconds]) => (seconds ? { setting, seconds, path: pathOf(setting) } : []))
    .sort((a, b) => b.seconds - a.seconds);
}

/** Several rules ask for a container's drains, some of them once for each other container. */
const knownDrains = new WeakMap<AnalysedContainer, readonly Drain[]>();

/** The drains that a container's own settings declare, the longest first. */
export function drainsOf(container: AnalysedContainer): readonly Drain[] {
  const drains = knownDrains.get(container) ?? findDrains(container);
  knownDrains.set(container, drains);
  return drains;
}

function findDrains(container: AnalysedContainer): Drain[] {
  if (container.role === 'init' || NODE_DRAINERS.test(container.spec.image ?? '')) return [];
  const words = wordsOf(container);
  // A program that its shell keeps SIGTERM from never drains.
  const program = container.script === undefined || container.onSigterm === 'swallows' ? [] : container.program;
  return toDrains(
    [
      ...inFlags(words),
      ...inFlags(program),
      ...inVariables(container),
      ...ofKnownServers(container, program.length > 0 ? program : words),
    ],
    () => container.path,
  );
}

/** The longest time that a container's own settings give it to drain, or 0. */
export function declaredDrainSeconds(container: AnalysedContainer): number {
  return drainsOf(container)[0]?.seconds ?? 0;
}

/** The drains that annotations give a mesh's proxy, the longest first. */
export function meshDrainsOf({ template, templatePath }: Workload): Drain[] {
  const { annotations } = template.metadata;
  const settings = [ISTIO_CONFIG, ...MESH_ANNOTATIONS].flatMap((name): Setting[] => {
    const value = annotations[name];
    if (value === undefined || (name === LINKERD_WAIT && !hasRegularLinkerdProxy(annotations))) return [];
    return [[name, name === ISTIO_CONFIG ? istioDrainSeconds(value) : parseDuration(value)]];
  });
  return toDrains(settings, (name) => [...templatePath, 'metadata', 'annotations', name]);
}
