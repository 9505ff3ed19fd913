// Sorts the documents of one file into workloads, other objects and problems.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatPath, isRecord, valueAt, type FieldPath } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { readWorkload, type Problem, type Workload } from '../../core/index.js';
import { readDocuments, type Document } from './document.js';
import type { ListedFile } from './files.js';
import { KUSTOMIZATION_NAMES } from './kustomizations.js';
import { isPlaceholder, isUnrenderedTemplate, looksLikeManifest } from './unchecked.js';

export type KubernetesObject = Record<string, unknown> & { apiVersion: string; kind: string };

/** A workload, with the place in a file where it was found. */
export interface FoundWorkload {
  workload: Workload;
  apiVersion: string;
  file: string;
  document: Document;
  /** Where the workload is in its document, which may be a list. */
  path: FieldPath;
}

/** A file, or a line of one, that could not be read, and the reason. */
export interface Unreadable {
  file: string;
  line?: number;
  message: string;
}

/** What one file holds. */
export interface Contents {
  workloads: FoundWorkload[];
  /** The Kubernetes objects that are not workloads. */
  objects: KubernetesObject[];
  /** How many documents and list items are not workloads, whether or not they are Kubernetes objects. */
  skipped: number;
  problems: Unreadable[];
  /** Whether a placeholder caused one of the problems in a file that was found in a folder, so that it is not at fault. */
  isTemplate: boolean;
  /** The objects that have a name, and lack only their `apiVersion` or their `kind`. They count as skipped. */
  incomplete: Unreadable[];
}

type Source = Pick<ListedFile, 'file' | 'named'>;

export function readContents(source: Source, text: string): Contents {
  const { file, named } = source;
  const contents: Contents = {
    workloads: [],
    objects: [],
    skipped: 0,
    problems: [],
    isTemplate: false,
    incomplete: [],
  };
  let mustReport: boolean | undefined;
  for (const document of readDocuments(text)) {
    if (document.type === 'document') {
      for (const { path, value } of flatten(document.value, [])) addObject(contents, source, value, { document, path });
    } else if ((mustReport ??= named || looksLikeManifest(text))) {
      contents.problems.push({ file, line: document.line, message: document.message });
      contents.isTemplate ||= !named && isUnrenderedTemplate(document);
    } else {
      contents.skipped++;
    }
  }
  return contents;
}

type Place = Pick<FoundWorkload, 'document' | 'path'>;

function addObject(contents: Contents, { file, named }: Source, value: unknown, { document, path }: Place): void {
  const read = readWorkload(value);
  if (read.type === 'workload' && isKubernetesObject(value)) {
    contents.workloads.push({ workload: read.workload, apiVersion: value.apiVersion, file, document, path });
    return;
  }
  const problems = read.type === 'invalid' ? read.problems : misnamedWorkload(value);
  if (problems.length > 0 && !isKustomizePatch(problems, file)) {
    for (const { path: field, message } of problems) {
      const line = document.lineOf([...path, ...field]);
      contents.problems.push({ file, line, message: `${formatPath(field)}: ${message}` });
      contents.isTemplate ||= !named && isPlaceholder(value, field, document.text);
    }
    return;
  }
  contents.skipped++;
  if (isKubernetesObject(value)) contents.objects.push(value);
  const missing = ['apiVersion', 'kind'].filter((key) => typeof valueAt(value, [key]) !== 'string');
  if (missing.length === 1 && valueAt(value, ['metadata', 'name']) !== undefined) {
    contents.incomplete.push({ file, line: document.lineOf(path), message: `${missing.join()}: is missing` });
  }
}

/** The objects of a document: itself, or the items of a List or a bare array. */
export function* flatten(value: unknown, path: FieldPath): Generator<{ path: FieldPath; value: unknown }> {
  if (Array.isArray(value) && value.some(isKubernetesObject)) {
    for (const [index, item] of value.entries()) yield* flatten(item, [...path, index]);
  } else if (isKubernetesObject(value) && value.kind.endsWith('List') && isList(value['items'])) {
    // The API server leaves the kind off the items of a PodList or a DeploymentList.
    const implied = { apiVersion: value.apiVersion, kind: value.kind.slice(0, -'List'.length) };
    for (const [index, item] of (value['items'] ?? []).entries()) {
      yield* flatten(implied.kind && isRecord(item) ? { ...implied, ...item } : item, [...path, 'items', index]);
    }
  } else if (value !== null) {
    yield { path, value };
  }
}

function isList(items: unknown): items is unknown[] | null {
  return items === null || Array.isArray(items);
}

export function isKubernetesObject(value: unknown): value is KubernetesObject {
  return isRecord(value) && typeof value['apiVersion'] === 'string' && typeof value['kind'] === 'string';
}

const TEMPLATE_PATHS = [[], ['spec', 'template'], ['spec', 'jobTemplate', 'spec', 'template']];

/** `kind: deployment` or `apiVersion: app/v1` must not pass as some other kind. A custom kind's group has a dot. */
function misnamedWorkload(value: unknown): Problem[] {
  if (!isRecord(value)) return [];
  const { apiVersion, kind } = value;
  const isCustom = typeof apiVersion === 'string' && /\..*\//.test(apiVersion);
  const hasContainers = TEMPLATE_PATHS.some((path) => Array.isArray(valueAt(value, [...path, 'spec', 'containers'])));
  if (isCustom || !hasContainers || (apiVersion === undefined && kind === undefined)) return [];
  if (typeof apiVersion !== 'string') return [{ path: ['apiVersion'], message: 'is missing' }];
  if (typeof kind !== 'string') return [{ path: ['kind'], message: 'is missing' }];
  return [
    { path: ['kind'], message: `Kubernetes has no ${quote(kind)} in ${quote(apiVersion)}; check both spellings` },
  ];
}

const POD_FIELDS = new Set<unknown>(['template', 'spec', 'containers']);

/** An overlay's patch, such as one that sets only `replicas`, has a workload's kind and no containers. */
function isKustomizePatch(problems: readonly Problem[], file: string): boolean {
  return (
    problems.every(({ path, message }) => message === 'is missing' && POD_FIELDS.has(path.at(-1))) &&
    ['.', '..'].some((folder) => KUSTOMIZATION_NAMES.some((name) => existsSync(join(dirname(file), folder, name))))
  );
}
