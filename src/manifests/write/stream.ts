// Joins the texts of many files into one input for kubectl.
import { parseJson } from '../../base/json.js';
import { printable } from '../../base/text.js';
import { readDocuments } from '../read/document.js';
import { flatten, isKubernetesObject } from '../read/objects.js';
import { isJson, splitDocuments } from '../read/split.js';
import { toExactJson } from './layout.js';

export function toYamlStream(files: readonly string[]): string {
  // JSON objects may follow one another in a file, but YAML has to separate them.
  const texts = files
    .map((file) => [...splitDocuments(file)].map(({ text }) => text))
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
  const items = [...readDocuments(stream)]
    .flatMap((document) => (document.type === 'document' ? [...flatten(document.exactValue(), [])] : []))
    .map(({ value }) => value)
    .filter(isKubernetesObject);
  return `${toExactJson({ apiVersion: 'v1', kind: 'List', items }, '  ')}\n`;
}
