// From an index or a manifest to one platform's config and layers, in Docker's and OCI's formats alike.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import type { ImageConfig } from '../../core/index.js';
import { decompressed, ImageError, limited, MIB, verified, type Chunks } from './content.js';
import { DIGEST } from './reference.js';

const MAX_LAYERS = 256;
const MAX_LAYER_BYTES = 32 * 1024 * MIB;
const MAX_INDEX_DEPTH = 4;
const USUAL_PLATFORM = 'linux/amd64';
const CONFIG_TYPES = ['application/vnd.oci.image.config.v1+json', 'application/vnd.docker.container.image.v1+json'];

const digestSchema = z.string().regex(DIGEST);
const platformSchema = z.object({ os: z.string(), architecture: z.string(), variant: z.string().nullish() });
// A descriptor's `urls` could lead to any host, so they are not read.
const descriptorSchema = z.object({
  mediaType: z.string().optional(),
  digest: digestSchema,
  size: z.number().nonnegative(),
  platform: platformSchema.nullish(),
  annotations: z.record(z.string(), z.string()).nullish(),
});
export const indexSchema = z.object({ manifests: z.array(descriptorSchema) });
const manifestSchema = z.object({ config: descriptorSchema, layers: z.array(descriptorSchema).nullish() });
const words = z.array(z.string()).nullish();
const configSchema = platformSchema.extend({
  config: z
    .object({
      Entrypoint: words,
      Cmd: words,
      Env: words,
      WorkingDir: z.string().nullish(),
      StopSignal: z.string().nullish(),
      ExposedPorts: z.record(z.string(), z.unknown()).nullish(),
    })
    .nullish(),
  rootfs: z.object({ diff_ids: z.array(digestSchema).nullish() }),
});

export type Descriptor = z.infer<typeof descriptorSchema>;

/** A registry's repository, or an OCI layout. */
export interface Store {
  /** The registry's host or the archive's path. */
  readonly name: string;
  /** A manifest or a config, whose digest has been verified. */
  document(kind: 'manifest' | 'config', digest: string): Promise<Buffer>;
  blob(digest: string): Chunks;
  /** An archive often lists platforms that it does not hold. */
  lacks?(digest: string): boolean;
}

/** A layer that has yet to be read. */
export interface LayerSource {
  readonly store: string;
  readonly digest: string;
  /** Its tar. The stream fails at its end if the digest is wrong. */
  open(): Chunks;
}

export interface ImageSource {
  readonly config: ImageConfig;
  readonly configDigest: string;
  /** The lowest layer comes first. */
  readonly layers: readonly LayerSource[];
}

export function parseDocument<T>(schema: z.ZodType<T>, bytes: Buffer, what: string): T {
  const { data } = schema.safeParse(parseJson(bytes.toString()));
  if (data === undefined) throw new ImageError(`${what} is in neither OCI's format nor version 2 of Docker's`);
  return data;
}

function isFor(wanted: string, { os, architecture, variant }: z.infer<typeof platformSchema>): boolean {
  // An image for arm64 seldom names its variant.
  return `${os}/${architecture}/${variant ?? (architecture === 'arm64' ? 'v8' : '')}/`.startsWith(`${wanted}/`);
}

/** Picks the manifest for a platform. If the user named none, it is the usual one, or else the first for Linux. */
export function choose(store: Store, manifests: readonly Descriptor[], wanted: string | undefined): Descriptor {
  const present = manifests.filter(({ digest }) => !store.lacks?.(digest));
  const find = (name: string): Descriptor | undefined =>
    present.find(({ platform }) => platform && isFor(name, platform));
  const chosen =
    (wanted ? find(wanted) : (find(USUAL_PLATFORM) ?? find('linux'))) ?? present.find(({ platform }) => !platform);
  if (!chosen) throw new ImageError(`it has no manifest for ${wanted ?? 'Linux'}`);
  return chosen;
}

/** Reads a config, with the digests of the uncompressed layers. */
export function readConfig(bytes: Buffer, platform: string | undefined): { config: ImageConfig; diffIds: string[] } {
  const { config, rootfs, ...own } = parseDocument(configSchema, bytes, 'its config');
  const diffIds = rootfs.diff_ids ?? [];
  if (!isFor('linux', own) || !isFor(platform ?? 'linux', own))
    throw new ImageError(`it is not built for ${platform ?? 'Linux'}`);
  if (diffIds.length > MAX_LAYERS) throw new ImageError(`it has more than ${MAX_LAYERS} layers`);
  const { Entrypoint, Cmd, Env, WorkingDir, StopSignal, ExposedPorts } = config ?? {};
  const variables = (Env ?? []).filter((text) => text.includes('=')).map((text) => [text, text.indexOf('=')] as const);
  return {
    diffIds,
    config: {
      entrypoint: Entrypoint ?? [],
      cmd: Cmd ?? [],
      env: new Map(variables.map(([text, at]) => [text.slice(0, at), text.slice(at + 1)])),
      workingDir: [WorkingDir].find(Boolean) ?? '/',
      stopSignal: [StopSignal].find(Boolean) ?? undefined,
      ports: Object.keys(ExposedPorts ?? {}).flatMap((port) => (/^\d{1,5}(\/tcp)?$/i.test(port) ? parseInt(port) : [])),
    },
  };
}

/** Follows an index or a manifest to the image of one platform. */
export async function resolveImage(store: Store, top: Buffer, platform: string | undefined): Promise<ImageSource> {
  const schema = z.union([indexSchema, manifestSchema]);
  let manifest = parseDocument(schema, top, 'its manifest');
  for (let depth = 1; 'manifests' in manifest; depth++) {
    if (depth > MAX_INDEX_DEPTH) throw new ImageError('its indexes are nested too deeply');
    const { digest } = choose(store, manifest.manifests, platform);
    manifest = parseDocument(schema, await store.document('manifest', digest), 'its manifest');
  }
  if (!CONFIG_TYPES.includes(manifest.config.mediaType ?? '')) throw new ImageError('it is not a container image');
  const configDigest = manifest.config.digest;
  const { config, diffIds } = readConfig(await store.document('config', configDigest), platform);
  const layers = (manifest.layers ?? []).map(({ digest, size }) => ({
    store: store.name,
    digest,
    open: () => {
      if (size > MAX_LAYER_BYTES) throw new ImageError('it is larger than 32 GiB');
      return decompressed(verified(limited(store.blob(digest), size, 'it'), digest, 'it'));
    },
  }));
  if (layers.length !== diffIds.length) throw new ImageError('its manifest and its config list different layers');
  return { config, configDigest, layers };
}
