import jsonPatch, { type Operation } from 'fast-json-patch';
import { parseJson } from '../../base/json.js';
import { isRecord, valueAt } from '../../base/path.js';
import { printable } from '../../base/text.js';
import type { Workload } from '../../core/index.js';
import { readDocuments } from '../read/document.js';
import { editDocument } from './editor.js';
import { readSources, type Source } from '../read/files.js';
import { asBlock, layoutOf } from './layout.js';
import { flatten, isKubernetesObject, readManifests, type Manifest, type Unreadable } from '../read/objects.js';
import { EXACT_SCHEMA } from '../read/schema.js';
import { isJson } from '../read/split.js';

type PatchOf = (workload: Workload) => readonly Operation[];

export interface Rewritten {
  /** One YAML stream of every file. */
  text: string;
  workloads: number;
  problems: Unreadable[];
  /** Documents that had to be written afresh, without their comments. */
  reformatted: Unreadable[];
}

/** Applies each workload's patch to the text that it came from. */
export async function rewrite(paths: readonly string[], patchOf: PatchOf): Promise<Rewritten> {
  const result: Rewritten = { text: '', workloads: 0, problems: [], reformatted: [] };
  const files: string[][] = [];
  for await (const source of readSources(paths)) files.push(rewriteSource(source, patchOf, result));
  result.text = joinStreams(files.flat().filter((text) => text !== ''));
  return result;
}

/** Gives the file's text, or one text for each object of a file of JSON objects, which YAML has to separate. */
export function rewriteSource(source: Source, patchOf: PatchOf, result: Omit<Rewritten, 'text'>): string[] {
  const texts: string[] = [];
  let wanted = source.named;
  for (const manifest of readManifests(source)) {
    for (const problem of manifest.problems) result.problems.push(problem);
    for (const problem of halfNamedObjects(manifest, source.file)) result.problems.push(problem);
    result.workloads += manifest.objects.filter(({ workload }) => workload).length;
    wanted ||= manifest.objects.some(({ value }) => isKubernetesObject(value));
    const { document, text } = manifest;
    const after = patched(manifest, patchOf);
    const edited = document && after ? editDocument(document, after) : text;
    if (edited === undefined) {
      const message = 'this document could not be edited in place, and was written without its comments';
      result.reformatted.push({ file: source.file, line: document?.lineOf([]), message });
    }
    texts.push(edited ?? `---\n${asBlock(after, 0, { ...layoutOf(text), newline: '\n' })}\n`);
  }
  // A values.yaml or a package.json in a folder would only make kubectl refuse the stream.
  if (!wanted) return [];
  return texts.every(isJson) ? texts : [texts.join('')];
}

/** An object that lacks its `apiVersion` or its `kind` would otherwise be left out in silence, like a values.yaml. */
function halfNamedObjects({ document, objects }: Manifest, file: string): Unreadable[] {
  return objects.flatMap(({ path, value }) => {
    const [missing, ...others] = ['apiVersion', 'kind'].filter((key) => typeof valueAt(value, [key]) !== 'string');
    if (!missing || others.length > 0 || valueAt(value, ['metadata', 'name']) === undefined) return [];
    return [{ file, line: document?.lineOf(path), message: `${missing}: is missing` }];
  });
}

/** The document's value with every patch applied, or undefined if there is none. */
function patched({ document, objects }: Manifest, patchOf: PatchOf): unknown {
  let after: unknown;
  for (const { path, workload } of objects) {
    const patch = workload ? patchOf(workload) : [];
    if (patch.length === 0) continue;
    after ??= unshare(document?.value);
    jsonPatch.applyPatch(
      valueAt(after, path),
      patch.map((operation) => structuredClone(operation)),
      true,
    );
  }
  return after;
}

/** A copy in which aliased values are separate, so that patching one container leaves its twin alone. */
function unshare(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(unshare);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, unshare(member)]));
}

function joinStreams(texts: readonly string[]): string {
  if (texts.length === 1) return texts.join('');
  return texts
    .map(withYamlEscapes)
    .map((text, index) => {
      const ended = /[\r\n]$/.test(text) ? text : `${text}\n`;
      // kubectl reads a stream that starts with a brace as JSON to its end.
      if (/^---\s/.test(text) || (index === 0 && !isJson(text))) return ended;
      return `${/^%(YAML|TAG) /m.test(text) ? '...' : '---'}\n${ended}`;
    })
    .join('');
}

/** JSON allows `\/`, escaped surrogate pairs and some bare control characters. kubectl's YAML reader does not. */
function withYamlEscapes(text: string): string {
  if (!isJson(text) || parseJson(text) === undefined) return text;
  // Every escape is matched, so that the second half of `\\` does not start one.
  const escapes = /(\\\/|\\ud[89ab]..\\ud[c-f]..)|\\./gi;
  return text
    .replace(escapes, (escape, jsonOnly) => (jsonOnly ? String(parseJson(`"${escape}"`)) : escape))
    .replace(/[\x7f-\x9f\u2028\u2029]/g, printable);
}

/** The objects of a YAML stream as the JSON of a v1 List. */
export function toJsonList(stream: string): string {
  const items = [...readDocuments(stream, EXACT_SCHEMA)]
    .flatMap((document) => (document.type === 'document' ? [...flatten(document.value, [])] : []))
    .map(({ value }) => value)
    .filter(isKubernetesObject);
  // JSON.stringify cannot write a bigint, so each passes through as a string that no manifest holds.
  const marker = crypto.randomUUID();
  const mark = (_key: string, value: unknown): unknown => (typeof value === 'bigint' ? marker + String(value) : value);
  const json = JSON.stringify({ apiVersion: 'v1', kind: 'List', items }, mark, 2);
  return `${json.replace(new RegExp(`"${marker}(-?\\d+)"`, 'g'), '$1')}\n`;
}
