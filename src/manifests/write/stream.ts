// Joins the texts of many files into one input for kubectl.
import { parseJson } from '../../base/json.js';
import { printable } from '../../base/text.js';
import { readDocuments } from '../read/document.js';
import { flatten, isKubernetesObject } from '../read/objects.js';
import { EXACT_SCHEMA } from '../read/schema.js';
import { isJson } from '../read/split.js';

/** One YAML stream of several files, each of which is given as the texts of its documents. */
export function toYamlStream(files: readonly (readonly string[])[]): string {
  // JSON objects may follow one another in a file, but YAML has to separate them.
  const texts = files
    .flatMap((documents) => (documents.every(isJson) ? documents : documents.join('')))
    .filter(Boolean);
  if (texts.length === 1) return texts.join('');
  return texts
    .map(withYamlEscapes)
    .map((text, index) => {
      const ended = /[\r\n]$/.test(text) ? text : `${text}\n`;
      // kubectl reads a stream that starts with a brace as JSON to its end.
      if (/^---[\s#]/.test(text) || (index === 0 && !isJson(text))) return ended;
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
