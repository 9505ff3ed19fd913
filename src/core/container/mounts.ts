// The files that ConfigMaps and Secrets put into a container.
import type { ContainerSpec, PodSpec, Volume } from '../workload/schema.js';
import { findSource, MAX_SOURCES, type ConfigFacts, type ConfigSource } from './config-source.js';
import { folderOf, resolvePath } from '../shell/file-paths.js';
import type { FileAnswer, FoundFile } from '../shell/memo.js';
import type { NoteOrigin } from './origin.js';

type Mount = NonNullable<ContainerSpec['volumeMounts']>[number];
type Projection = Pick<NonNullable<Volume['configMap']>, 'name' | 'optional' | 'items'>;

/** One ConfigMap or Secret in a volume. It has no source if we cannot tell what that holds. */
interface Layer {
  readonly source: ConfigSource | undefined;
  /** The key and the mode of each path, if `items` lists them. Otherwise each key is a file of its own name. */
  readonly items: ReadonlyMap<string, { readonly key: string; readonly mode: number }> | undefined;
  readonly mode: number;
}

const DEFAULT_MODE = 0o644;
const EXECUTE_BITS = 0o111;
const ALL_BITS = 0o777;

function toLayer(
  source: ConfigSource | undefined,
  { items }: Projection,
  defaultMode: number | null | undefined,
): Layer {
  const mode = defaultMode ?? DEFAULT_MODE;
  const listed = items?.map(
    (item) => [resolvePath('/', item.path ?? ''), { key: item.key ?? '', mode: item.mode ?? mode }] as const,
  );
  return { source, items: listed?.length ? new Map(listed) : undefined, mode };
}

/** The layers of a volume, the one that wins first. A source of another kind, such as a token, is one that we cannot read. */
function layersOf({ configMap, secret, projected }: Volume, facts: ConfigFacts): Layer[] {
  if (configMap) return [toLayer(findSource(facts, 'configMaps', configMap), configMap, configMap.defaultMode)];
  if (secret)
    return [toLayer(findSource(facts, 'secrets', { ...secret, name: secret.secretName }), secret, secret.defaultMode)];
  const sources = projected?.sources ?? [];
  return (sources.length > MAX_SOURCES ? [] : sources).toReversed().map((each) => {
    const projection = each.configMap ?? each.secret ?? {};
    const source = findSource(facts, each.configMap ? 'configMaps' : 'secrets', projection);
    return toLayer(source, projection, projected?.defaultMode);
  });
}

function entryAt({ items, mode }: Layer, path: string): { key: string; mode: number } | undefined {
  return items ? items.get(path) : { key: path.slice(1), mode };
}

/** The file at a path within a volume. Two sources seldom have the same path, so one that we cannot read hides no file. */
function fileIn(
  layers: readonly Layer[],
  path: string,
  note: NoteOrigin,
): Omit<FoundFile, 'path'> | 'missing' | undefined {
  for (const layer of layers) {
    const entry = entryAt(layer, path);
    if (!entry || !layer.source?.data.has(entry.key)) continue;
    const text = layer.source.data.get(entry.key);
    if (text === undefined) return undefined;
    note(layer.source.origin);
    // A mode out of range is for the API server to refuse.
    const executable = (entry.mode & EXECUTE_BITS) !== 0 || entry.mode > ALL_BITS;
    return { text, shebang: /^#![^\n]*/.exec(text)?.[0], executable, isReadOnly: true };
  }
  const sources = layers.flatMap(({ source }) => source ?? []);
  // The kubelet keeps the files in a hidden folder, `..data`, and links to them.
  if (sources.length === 0 || sources.length < layers.length || path.startsWith('/..')) return undefined;
  for (const { origin } of sources) note(origin);
  return 'missing';
}

/** The volumes of one pod. Each is worked out at its first read. */
export class Volumes {
  #byName: ReadonlyMap<unknown, Volume> | undefined;
  readonly #layers = new Map<unknown, readonly Layer[]>();

  constructor(
    private readonly pod: PodSpec,
    private readonly facts: ConfigFacts,
  ) {}

  /** Whether any ConfigMap or Secret is known. For most pods none is, and their mounts need no look. */
  get mayHaveFiles(): boolean {
    return Boolean(this.facts.configMaps?.size) || Boolean(this.facts.secrets?.size);
  }

  layersOf({ name }: Mount): readonly Layer[] {
    this.#byName ??= new Map(this.pod.volumes?.map((volume) => [volume.name, volume]));
    const layers = this.#layers.get(name) ?? layersOf(this.#byName.get(name) ?? {}, this.facts);
    this.#layers.set(name, layers);
    return layers;
  }
}

/** The mounts of one container. */
export class Mounts {
  #byPath: ReadonlyMap<string, Mount> | undefined;

  constructor(
    private readonly spec: ContainerSpec,
    private readonly volumes: Volumes,
  ) {}

  /** Where the mounted keys may be found. A deeper mount can hide one, which `read` then tells. */
  paths(): string[] {
    if (!this.volumes.mayHaveFiles) return [];
    return (this.spec.volumeMounts ?? []).flatMap((mount) => {
      const mountPath = mount.mountPath ?? '';
      if (mount.subPath) return [mountPath];
      const names = this.volumes
        .layersOf(mount)
        .flatMap(({ items, source }) => [...((items ?? source?.data)?.keys() ?? [])]);
      return names.map((name) => resolvePath('/', `${mountPath}/${name}`));
    });
  }

  /** The paths at which volumes are mounted. */
  points(): string[] {
    return [...this.byPath.keys()];
  }

  covers(path: string): boolean {
    return this.pointAbove(path) !== undefined;
  }

  /** The file that a volume has at an absolute path. */
  read(path: string, note: NoteOrigin): FileAnswer {
    const point = this.volumes.mayHaveFiles ? this.pointAbove(path) : undefined;
    const mount = point === undefined ? undefined : this.byPath.get(point);
    if (!point || !mount || mount.subPathExpr) return undefined;
    const inVolume = resolvePath('/', `${mount.subPath ?? ''}${path.slice(point.length)}`);
    const file = fileIn(this.volumes.layersOf(mount), inVolume, note);
    return typeof file === 'object' ? { ...file, path } : file;
  }

  private get byPath(): ReadonlyMap<string, Mount> {
    return (this.#byPath ??= new Map(
      this.spec.volumeMounts?.map((mount) => [resolvePath('/', mount.mountPath ?? ''), mount]),
    ));
  }

  /** The deepest mount hides those above it. */
  private pointAbove(path: string): string | undefined {
    for (let folder = path; folder.length > 1; folder = folderOf(folder)) if (this.byPath.has(folder)) return folder;
    return undefined;
  }
}
