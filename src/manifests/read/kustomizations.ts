import { dirname, resolve } from 'node:path';
import * as z from 'zod';
import { peekValue } from './files.js';

export const KUSTOMIZATION_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** A kustomization file, and what it names. The paths in its lists are absolute. */
export interface Kustomization {
  file: string;
  folder: string;
  /** A component is built only as part of another kustomization. */
  isComponent: boolean;
  /** The files and the other kustomizations' folders that it takes its objects from. */
  resources: string[];
  patches: string[];
}

/** A list's entry is a path, or has one. An inline patch has none, or is text that is no file's path. */
const paths = z
  .array(z.union([z.string(), z.object({ path: z.string() }).transform(({ path }) => path)]).catch(''))
  .catch([]);

const schema = z.object({
  apiVersion: z.string().optional(),
  kind: z.string().optional(),
  resources: paths,
  bases: paths,
  components: paths,
  patches: paths,
  patchesStrategicMerge: paths,
  patchesJson6902: paths,
});

/** Gives nothing for a file that cannot be read, which the scan reports, or for Flux's object of the same name. */
export function readKustomization(file: string): Kustomization | undefined {
  const fields = schema.safeParse(peekValue(file)).data;
  if (!fields || fields.apiVersion?.startsWith('kustomize.config.k8s.io/') === false) return undefined;
  const folder = dirname(file);
  const absolute = (...lists: string[][]): string[] =>
    lists.flat().flatMap((path) => (path ? resolve(folder, path) : []));
  return {
    file,
    folder,
    isComponent: fields.kind === 'Component',
    resources: absolute(fields.resources, fields.bases, fields.components),
    patches: absolute(fields.patches, fields.patchesStrategicMerge, fields.patchesJson6902),
  };
}

/** The kustomizations that get deployed: no other of `all` builds on them, and they are not components. */
export function topKustomizations(all: readonly Kustomization[]): Kustomization[] {
  const used = new Set(all.flatMap(({ resources }) => resources));
  return all.filter(({ folder, isComponent }) => !isComponent && !used.has(resolve(folder)));
}

/** For each file that goes into one of `tops`, by its absolute path, the first of them that it goes into. */
export function buildersOf(tops: readonly Kustomization[], all: readonly Kustomization[]): Map<string, Kustomization> {
  const byFolder = new Map(all.map((kustomization) => [resolve(kustomization.folder), kustomization]));
  const builders = new Map<string, Kustomization>();
  const follow = ({ file, resources, patches }: Kustomization, top: Kustomization): void => {
    for (const path of [resolve(file), ...resources, ...patches]) {
      if (builders.has(path)) continue;
      builders.set(path, top);
      const inner = byFolder.get(path);
      if (inner) follow(inner, top);
    }
  };
  for (const top of tops) follow(top, top);
  return builders;
}
