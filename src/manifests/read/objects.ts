import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatPath, isRecord, valueAt, type FieldPath } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { readWorkload, type Problem, type Workload } from '../../core/index.js';
import { readDocuments, type BrokenDocument, type Document, type DocumentFilter } from './document.js';
import type { InputFile } from './files.js';
import { KUSTOMIZATION_NAMES } from './kustomizations.js';
import { isPlaceholder, isUnrenderedTemplate } from './placeholders.js';

/** One object of a document: the document itself, or an item of a List. */
export interface ManifestObject {
  /** The path from the document's root. It is empty unless the object is an item of a List. */
  path: FieldPath;
  value: unknown;
  /** The workload is absent for other kinds, and for YAML that is not a Kubernetes object. */
  workload?: Workload;
}

/** A file, or a line of one, that could not be read, and the reason. */
export interface Unreadable {
  file: string;
  line?: number;
  message: string;
  /** The cause is a placeholder in a file that was found in a folder, so the file is a template and not at fault. */
  inTemplate?: boolean;
}

/** One document of a file. It has no `document` if it could not be parsed. */
export interface Manifest {
  text: string;
  document?: Document;
  objects: ManifestObject[];
  problems: Unreadable[];
}

export function* readManifests(source: InputFile, isWanted?: DocumentFilter): Generator<Manifest> {
  const { file } = source;
  if ('unreadable' in source) {
    yield { text: '', objects: [], problems: [{ file, message: source.unreadable }] };
    return;
  }
  let mustReport: boolean | undefined;
  for (const document of readDocuments(source.text, undefined, isWanted)) {
    if (document.type === 'document') {
      yield readObjects(document, source);
    } else {
      mustReport ??= source.named || looksLikeManifest(source.text);
      yield toBrokenManifest(document, source, mustReport);
    }
  }
}

/** A folder also holds a tsconfig.json with comments, or a Jinja template, which are not errors when they fail to parse. */
function looksLikeManifest(text: string): boolean {
  return /\b(apiVersion|kind)["']?\s*:|\{\{-? *(include|template) "/.test(text);
}

function toBrokenManifest(document: BrokenDocument, { file, named }: InputFile, mustReport: boolean): Manifest {
  const { text, line, message } = document;
  if (!mustReport) return { text, objects: [{ path: [], value: text }], problems: [] };
  const inTemplate = !named && isUnrenderedTemplate(document);
  return { text, objects: [], problems: [{ file, line, message, ...(inTemplate && { inTemplate }) }] };
}

function readObjects(document: Document, { file, named }: InputFile): Manifest {
  const manifest: Manifest = { text: document.text, document, objects: [], problems: [] };
  for (const { path, value } of flatten(document.value, [])) {
    const read = readWorkload(value);
    const problems = read.type === 'invalid' ? read.problems : read.type === 'other' ? misnamedWorkload(value) : [];
    if (problems.length === 0 || isKustomizePatch(problems, file)) {
      manifest.objects.push({ path, value, ...(read.type === 'workload' && { workload: read.workload }) });
      continue;
    }
    for (const problem of problems) {
      const message = `${formatPath(problem.path)}: ${problem.message}`;
      const line = document.lineOf([...path, ...problem.path]);
      const inTemplate = !named && isPlaceholder(valueAt(value, problem.path), document.text);
      manifest.problems.push({ file, line, message, ...(inTemplate && { inTemplate }) });
    }
  }
  return manifest;
}

/** The objects of a document: itself, or the items of a List or a bare array. */
export function* flatten(value: unknown, path: FieldPath): Generator<ManifestObject> {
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

export function isKubernetesObject(
  value: unknown,
): value is Record<string, unknown> & { apiVersion: string; kind: string } {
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
