// The drains that a pod template declares: in flags, variables, mounted configuration and a mesh's annotations.
import { parseDuration } from '../../base/duration.js';
import { memoize } from '../../base/memoize.js';
import type { FieldPath } from '../../base/path.js';
import { optionValues, parseAnyDuration } from '../shell/declared-time.js';
import { drainSeconds, drainsInFile, MENTIONS_STOPPING, secondsOf } from './drain-settings.js';
import type { Origin } from './origin.js';
import type { AnalysedContainer } from './pod.js';
import { programName } from '../catalog/programs.js';
import { imageName } from '../catalog/servers.js';
import { writtenCommand, type Workload } from '../workload/workload.js';
import {
  hasRegularIstioProxy,
  hasRegularLinkerdProxy,
  injectedProxy,
  isIstioGateway,
  ISTIO_CONFIG,
  istioDrainSeconds,
  LINKERD_WAIT,
} from './mesh.js';
import { DRAINING_SERVERS } from '../catalog/draining-servers.js';

/** How long a setting lets a program work on after SIGTERM. */
export interface Drain {
  readonly setting: string;
  readonly seconds: number;
  readonly path: FieldPath;
  readonly origins: readonly Origin[];
}

type Setting = readonly [name: string, seconds: number | undefined, origins?: readonly Origin[]];

/** The annotations that give a mesh's proxy a drain time, and whether it applies. A native proxy ignores most. */
const MESH_DRAINS: Readonly<Record<string, (workload: Workload) => boolean>> = {
  [ISTIO_CONFIG]: (workload) => isIstioGateway(workload) || hasRegularIstioProxy(workload),
  [LINKERD_WAIT]: ({ template }) => hasRegularLinkerdProxy(template.metadata.annotations),
  'config.linkerd.io/shutdown-grace-period': () => true,
  'consul.hashicorp.com/sidecar-proxy-lifecycle-shutdown-grace-period-seconds': () => true,
  'kuma.io/sidecar-drain-time': ({ containers }) => injectedProxy(containers, 'kuma-sidecar') !== undefined,
};
const NODE_DRAINERS = /kured|autoscaler|termination-handler|descheduler|draino|machine-controller/;
/** The variables that hold more of a command line, such as `JAVA_TOOL_OPTIONS`, `JVM_ARGS` or `GUNICORN_CMD_ARGS`. */
const HOLDS_OPTIONS = /_(?:OPTS|OPTIONS|ARGS|FLAGS)(?:_APPEND)?$/;

function named(name: string, value: string): Setting {
  return [name, drainSeconds(name, value)];
}

function inFlags(words: readonly string[]): Setting[] {
  if (!words.some((word) => MENTIONS_STOPPING.test(word))) return [];
  return optionValues(words).map(([name, value]) => named(name, value));
}

function withOrigins(origins: () => readonly Origin[], settings: readonly Setting[]): Setting[] {
  return settings.map(([name, seconds]) => [name, seconds, origins()]);
}

function inVariables({ view }: AnalysedContainer): Setting[] {
  const names = view.variables.names().filter((name) => HOLDS_OPTIONS.test(name) || MENTIONS_STOPPING.test(name));
  return names.flatMap((name) => {
    const [holdsOptions, value] = [HOLDS_OPTIONS.test(name), view.variable(name)];
    if (value === undefined) return [];
    return withOrigins(
      () => view.originsOfVariable(name),
      holdsOptions ? inFlags(value.split(/\s+/)) : [named(name, value)],
    );
  });
}

function ofKnownServers({ spec, view, origins }: AnalysedContainer, words: readonly string[]): Setting[] {
  const names = [imageName(spec.image), ...words.map(programName)];
  return DRAINING_SERVERS.flatMap(({ name, flag, file, line, unit = 's' }): Setting[] => {
    const start = names.findIndex((each) => name.test(each));
    if (start < 0) return [];
    const flags = flag ? optionValues(words.slice(start)).filter(([option]) => flag.test(option)) : [];
    // A flag overrides the file.
    if (flags.length > 0) return flags.slice(-1).map(([option, value]) => [option, secondsOf(option, value), origins]);
    return view.mounts
      .paths()
      .filter((path) => file?.test(programName(path)))
      .map((path) => {
        const [, setting = '', written = ''] = line?.exec(view.textAt(path) ?? '') ?? [];
        const value = written.replaceAll('_', '');
        return [setting, parseAnyDuration(/^\d+$/.test(value) ? value + unit : value), view.originsOfFile(path)];
      });
  });
}

/** A container that only copies or reloads another's configuration does not drain by it. */
const HANDLES_CONFIGURATION = /reload|exporter|busybox|config/;

function inFiles({ spec, view }: AnalysedContainer): Setting[] {
  if (HANDLES_CONFIGURATION.test(imageName(spec.image))) return [];
  // A known server's file is read by its own rules, and only in that server's container.
  const isOfKnownServer = (path: string): boolean =>
    DRAINING_SERVERS.some(({ name, file }) => !name.test('') && file?.test(programName(path)));
  return view.mounts
    .paths()
    .filter((path) => !isOfKnownServer(path))
    .flatMap((path) => withOrigins(() => view.originsOfFile(path), drainsInFile(view.textAt(path) ?? '')));
}

function toDrains(settings: readonly Setting[], pathOf: (setting: string) => FieldPath): Drain[] {
  return settings
    .flatMap(([setting, seconds, origins = []]) =>
      seconds ? { setting, seconds, origins, path: pathOf(setting) } : [],
    )
    .sort((a, b) => b.seconds - a.seconds);
}

/** The drains that a container's own settings declare, the longest first. */
export const drainsOf = memoize(findDrains);

function findDrains(container: AnalysedContainer): readonly Drain[] {
  if (container.role === 'init' || NODE_DRAINERS.test(container.spec.image ?? '')) return [];
  const words = writtenCommand(container.spec);
  // A program that its shell keeps SIGTERM from never drains.
  const isWritten = container.script === undefined && !container.view.image;
  const program = isWritten || container.onSigterm === 'swallows' ? [] : container.program;
  return toDrains(
    [
      ...inFlags(words),
      ...withOrigins(() => container.origins, inFlags(program)),
      ...inVariables(container),
      ...inFiles(container),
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
export function meshDrainsOf(workload: Workload): Drain[] {
  const { template, templatePath } = workload;
  const { annotations } = template.metadata;
  const settings = Object.entries(MESH_DRAINS).flatMap(([name, applies]): Setting[] => {
    const value = annotations[name];
    if (value === undefined || !applies(workload)) return [];
    return [[name, name === ISTIO_CONFIG ? istioDrainSeconds(value) : parseDuration(value)]];
  });
  return toDrains(settings, (name) => [...templatePath, 'metadata', 'annotations', name]);
}
