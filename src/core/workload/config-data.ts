// The facts `configMaps` and `secrets`: which of them a pod template names, and what they hold.
import * as z from 'zod';
import type { Volume } from './schema.js';
import type { Container, Workload } from './workload.js';

/** The kinds whose keys a container can have as files or as variables. */
export type ConfigKind = 'ConfigMap' | 'Secret';

/** Every key of a ConfigMap or Secret, with its text. A key that is binary, or too long to keep, has no text. */
export type ConfigData = ReadonlyMap<string, string | undefined>;

/** ConfigMaps or Secrets by name. Only a cluster can say that one is `missing`. A name that is not in the map is unknown. */
export type ConfigLookup = ReadonlyMap<string, ConfigData | 'missing'>;

/** A longer value is a dashboard or a data file, and no script or setting that we would read. */
const MAX_TEXT_LENGTH = 128 * 1024;

/** Kubernetes mounts this ConfigMap of certificates into nearly every pod. */
const ROOT_CA = 'kube-root-ca.crt';

const values = z.record(z.string(), z.unknown()).nullish();
const configSchema = z.object({
  kind: z.enum(['ConfigMap', 'Secret']),
  data: values,
  binaryData: values,
  stringData: values,
  sops: z.unknown().optional(),
});

function plain(value: unknown): string | undefined {
  if (value === null) return '';
  return typeof value === 'string' && value.length <= MAX_TEXT_LENGTH ? value : undefined;
}

function decoded(value: unknown): string | undefined {
  const encoded = plain(value);
  if (encoded === undefined) return undefined;
  try {
    const text = decodeURIComponent(atob(encoded).replace(/[%\x80-\xff]/g, (c) => `%${c.charCodeAt(0).toString(16)}`));
    return text.includes('\0') ? undefined : text;
  } catch {
    // The value is no base64, or its bytes are no UTF-8.
    return undefined;
  }
}

/** Reads a ConfigMap or a Secret. One that is malformed, or encrypted with SOPS, tells us nothing. */
export function readConfigData(object: unknown): ConfigData | undefined {
  const config = configSchema.safeParse(object).data;
  if (!config || config.sops) return undefined;
  const [encoded, text] =
    config.kind === 'Secret' ? [config.data, config.stringData] : [config.binaryData, config.data];
  return new Map([
    ...Object.entries(encoded ?? {}).map(([key, value]) => [key, decoded(value)] as const),
    ...Object.entries(text ?? {}).map(([key, value]) => [key, plain(value)] as const),
  ]);
}

type Name = string | null | undefined;

function namesInVolume({ configMap, secret, projected }: Volume, kind: ConfigKind): Name[] {
  const sources = projected?.sources ?? [];
  return kind === 'ConfigMap'
    ? [configMap?.name, ...sources.map((source) => source.configMap?.name)]
    : [secret?.secretName, ...sources.map((source) => source.secret?.name)];
}

function namesInEnv({ spec: { env, envFrom } }: Container, kind: ConfigKind): Name[] {
  const [whole, key] =
    kind === 'ConfigMap' ? (['configMapRef', 'configMapKeyRef'] as const) : (['secretRef', 'secretKeyRef'] as const);
  return [
    ...(envFrom ?? []).map((source) => source[whole]?.name),
    ...(env ?? []).map((one) => one.valueFrom?.[key]?.name),
  ];
}

const MAX_CONFIG_NAMES = 16;

/**
 * The names of the ConfigMaps or Secrets that a workload's containers mount or take variables from. Every command reads these
 * and no others, so that all agree. Those of containers with hooks come first, and init containers are gone before a stop.
 */
export function configNames(workload: Workload, kind: ConfigKind): string[] {
  const running = workload.containers.filter(({ role }) => role !== 'init');
  const containers = running.sort((a, b) => b.hooks.length - a.hooks.length);
  const unread = new Map(workload.template.spec.volumes?.map((volume) => [volume.name, volume]));
  const mounted = ({ name }: { name?: Name }): Name[] => {
    const volume = unread.get(name);
    unread.delete(name);
    return volume ? namesInVolume(volume, kind) : [];
  };
  const names = containers.flatMap((container) => [
    ...(container.spec.volumeMounts ?? []).flatMap(mounted),
    ...namesInEnv(container, kind),
  ]);
  return [...new Set(names)]
    .filter((name): name is string => Boolean(name) && name !== ROOT_CA)
    .slice(0, MAX_CONFIG_NAMES);
}
