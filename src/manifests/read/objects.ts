// Sorts the documents of one file into workloads, other objects and problems.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { formatPath, isRecord, valueAt, type FieldPath } from '../../base/path.js';
import { quote } from '../../base/text.js';
import type { Problem, SkippedItem } from '../../base/unread.js';
import { readWorkload, type Problem as FieldProblem, type Workload } from '../../core/index.js';
import { readDocuments, type Document } from './document.js';
import type { ListedFile } from './files.js';
import { KUSTOMIZATION_NAMES } from './kustomizations.js';
import { processTemplate, type Processed } from './openshift.js';
import { checkCommandOf, deployedBy, isPlaceholder, isUnrenderedTemplate, looksLikeManifest } from './unchecked.js';
import { placeholderLabelIn } from './unchecked.js';

export type KubernetesObject = Record<string, unknown> & { apiVersion: string; kind: string };

/** A workload, with the place in a file where it was found. */
export interface FoundWorkload {
  workload: Workload;
  apiVersion: string;
  file: string;
  document: Document;
  /** Where the workload is in its document, which may be a list. */
  path: FieldPath;
  /** The OpenShift Template that holds the workload. Its text then differs from its value, and cannot be edited. */
  processed?: Processed | undefined;
}

type Place = Pick<FoundWorkload, 'document' | 'path' | 'processed'>;

/** What one file holds. */
export class Contents {
  readonly workloads: FoundWorkload[] = [];
  /** The Kubernetes objects that are not workloads. */
  readonly objects: KubernetesObject[] = [];
  /** How many documents and list items are not workloads, whether or not they are Kubernetes objects. */
  skipped = 0;
  readonly problems: Problem[] = [];
  /** Whether a placeholder caused one of the problems in a file that was found in a folder, so that it is not at fault. */
  isTemplate = false;
  /** The objects that have a name, and lack only their `apiVersion` or their `kind`. They count as skipped. */
  readonly incomplete: Problem[] = [];
  readonly unchecked: SkippedItem[] = [];

  constructor(
    private readonly source: Pick<ListedFile, 'file' | 'named'>,
    text: string,
  ) {
    const { file, named } = source;
    let mustReport: boolean | undefined;
    for (const document of readDocuments(text)) {
      if (document.type === 'document') {
        this.#addAll(document.value, { document, path: [] });
      } else if ((mustReport ??= named || looksLikeManifest(text))) {
        this.problems.push({ file, line: document.line, message: document.message });
        this.isTemplate ||= !named && isUnrenderedTemplate(document);
      } else {
        this.skipped++;
      }
    }
  }

  #addAll(objects: unknown, place: Place): void {
    for (const { path, value } of flatten(objects, place.path)) {
      const processed = place.processed ? undefined : processTemplate(value);
      if (processed) this.#addAll(processed.objects, { ...place, path: [...path, 'objects'], processed });
      else this.#add(value, { ...place, path });
    }
  }

  #add(value: unknown, place: Place): void {
    const { file, named } = this.source;
    const read = readWorkload(value);
    if (read.type === 'workload') {
      this.#addWorkload(read.workload, place);
      return;
    }
    const problems = read.type === 'invalid' ? read.problems : misnamedWorkload(value);
    if (problems.length === 0 || isKustomizePatch(problems, file)) {
      this.#addOther(value, place);
      return;
    }
    const isTemplated = problems.some(({ path }) => isPlaceholder(value, path, place.document.text));
    if (isTemplated && place.processed) {
      this.#listTemplate(place, []);
      return;
    }
    this.isTemplate ||= isTemplated && !named;
    for (const { path, message } of problems) {
      this.problems.push({ file, line: lineAt(place, path), message: `${formatPath(path)}: ${message}` });
    }
  }

  #addWorkload(workload: Workload, place: Place): void {
    const { object, templatePath, containers } = workload;
    // A parameter in a hook would be taken for a shell variable that nothing expands.
    if (place.processed?.isUnfilled(containers.map(({ spec }) => spec.lifecycle))) {
      this.#listTemplate(place, []);
      return;
    }
    this.workloads.push({
      workload,
      apiVersion: String(valueAt(object, ['apiVersion'])),
      file: this.source.file,
      ...place,
    });
    const label = placeholderLabelIn(object, [...templatePath, 'metadata', 'labels']);
    if (label) this.#listTemplate(place, label);
  }

  #addOther(value: unknown, place: Place): void {
    const { file } = this.source;
    const deployed = deployedBy(value);
    if (deployed) this.unchecked.push({ ...deployed, path: file, line: lineAt(place, []) });
    else this.skipped++;
    if (isKubernetesObject(value)) {
      this.objects.push(value);
      const label = value.kind === 'Service' && placeholderLabelIn(value, ['spec', 'selector']);
      if (label) this.#listTemplate(place, label);
    }
    const missing = ['apiVersion', 'kind'].filter((key) => typeof valueAt(value, [key]) !== 'string');
    if (missing.length === 1 && valueAt(value, ['metadata', 'name']) !== undefined) {
      this.incomplete.push({ file, line: lineAt(place, []), message: `${missing.join()}: is missing` });
    }
  }

  /** Lists the file as not fully checked, once, at its first placeholder. */
  #listTemplate(place: Place, field: FieldPath): void {
    const { file: path } = this.source;
    const kind = place.processed ? 'Template' : 'label';
    if (this.unchecked.some((item) => item.kind === kind)) return;
    const command =
      place.processed && checkCommandOf(['oc', 'process', '--local', '-f', path, '--param-file', 'PARAMETERS']);
    this.unchecked.push({ type: 'template', kind, path, line: lineAt(place, field), command });
  }
}

function lineAt({ document, path }: Place, field: FieldPath): number {
  return document.lineOf([...path, ...field]);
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
function misnamedWorkload(value: unknown): FieldProblem[] {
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
function isKustomizePatch(problems: readonly FieldProblem[], file: string): boolean {
  return (
    problems.every(({ path, message }) => message === 'is missing' && POD_FIELDS.has(path.at(-1))) &&
    ['.', '..'].some((folder) => KUSTOMIZATION_NAMES.some((name) => existsSync(join(dirname(file), folder, name))))
  );
}
