import { truncate } from '../../base/text.js';
import { LimitError, MAX_DEPTH, type InputError } from './errors.js';
import { startOfNextLine, startOfLine } from './lines.js';
import { isJson } from './split.js';

/** `{{` where a key, a value or a list item would start. */
const TEMPLATE_ACTION = /(?:^[ \t]*|[:-][ \t]+)\{\{/m;

/** Text that belongs nowhere in a manifest. It is blamed wherever the parser stopped. */
const STRAY_TEXT: readonly (readonly [RegExp, string])[] = [
  [/\0/, 'this is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8, or render a packaged chart'],
  [/^<{7} /m, 'an unresolved merge conflict starts here'],
  [/^```/m, 'this is a Markdown code fence; remove it'],
  [/^\/\//m, 'a "//" comment is neither JSON nor YAML; remove it'],
  [/^[ -]*(?:[\w./"][\w./"-]*:)?\u00a0/m, 'a no-break space (U+00A0) stands where a space should'],
];

/** Gives the cause of a parse error and its offset, since the parser's own message often names only a symptom. */
export function explainParseError(text: string, error: InputError): { message: string; offset: number } {
  const offset = Math.max(0, Math.min(error.offset ?? 0, text.length - 1));
  const lineStart = startOfLine(text, offset);
  const lineEnd = startOfNextLine(text, offset);
  const line = text.slice(lineStart, lineEnd);

  if (error instanceof LimitError) return { offset, message: error.message };
  if (error.message.includes('maxDepth')) {
    return { offset, message: `values nest deeper than the limit of ${MAX_DEPTH} levels` };
  }
  for (const [pattern, message] of STRAY_TEXT) {
    const match = pattern.exec(text);
    if (match) return { offset: match.index, message };
  }
  if (/^ *(- *)?\t/.test(line) && !isJson(text))
    return { offset, message: 'a tab is used for indentation; YAML allows only spaces' };

  const template = templateOffset(text, error, lineStart, line);
  if (template !== undefined) {
    const message = 'this is an unrendered template ("{{"); render it first: helm template CHART | gracekeeper check -';
    return { offset: template, message };
  }
  if (error.message.startsWith('unexpected end') && error.message.includes('quoted')) {
    return { offset, message: 'a quote is opened and never closed' };
  }
  return { offset, message: `invalid ${isJson(text) ? 'JSON' : 'YAML'}: ${truncate(error.message, 160)}` };
}

/** A valid ConfigMap may hold templates too, so only one on or beside the failing line is blamed. */
function templateOffset(text: string, error: InputError, lineStart: number, line: string): number | undefined {
  // `name: {{ .Values.name }}` parses, as a mapping whose key is a mapping, and fails later with no position.
  if (error.message.includes('complex keys')) return TEMPLATE_ACTION.exec(text)?.index;
  if (line.includes('{{')) return lineStart;
  const previous = startOfLine(text, text.slice(0, lineStart).trimEnd().length);
  return text.slice(previous, lineStart).includes('{{') ? previous : undefined;
}
