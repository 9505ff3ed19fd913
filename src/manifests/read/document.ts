import { constructFromEvents, YAMLException, type Schema } from 'js-yaml';
import type { FieldPath } from '../../base/path.js';
import { chargeAliases } from './aliases.js';
import { explainParseError } from './parse-errors.js';
import { InputError, LimitError } from './errors.js';
import { parseLeniently } from './events.js';
import { fullBudget, MAX_VALUES, type ExpansionBudget } from './input-limits.js';
import { lineCounter } from './lines.js';
import { KUBECTL_SCHEMA } from './schema.js';
import { splitDocuments, type Chunk } from './split.js';
import { buildTree, offsetOf, type SourceNode } from './tree.js';

/** One YAML or JSON document of a file, parsed. */
export interface Document {
  type: 'document';
  text: string;
  /** The line of the file on which `text` starts. */
  firstLine: number;
  /** The value is null for a document that is empty or holds only comments. */
  value: unknown;
  /** Where each value is in `text`. The tree is built on first use, since most documents never need it. */
  tree(): SourceNode;
  /** The line of the field, or of its nearest ancestor that is written down. */
  lineOf(path: FieldPath): number;
}

/** A document that could not be parsed, with the line and the cause. */
export interface BrokenDocument {
  type: 'broken';
  text: string;
  line: number;
  /** Where in `text` the cause is. */
  offset: number;
  message: string;
}

/** Chooses the documents of a file that are parsed, by their text or by their position among all. */
export type DocumentFilter = (text: string, index: number) => boolean;

export function* readDocuments(
  text: string,
  schema = KUBECTL_SCHEMA,
  isWanted?: DocumentFilter,
): Generator<Document | BrokenDocument> {
  const budget = fullBudget();
  let index = 0;
  for (const chunk of splitDocuments(text)) {
    if (isWanted?.(chunk.text, index++) === false) continue;
    try {
      yield parseDocument(chunk, schema, budget);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const { message, offset } = explainParseError(chunk.text, error);
      const line = lineCounter(chunk.text, chunk.firstLine)(offset);
      yield { type: 'broken', text: chunk.text, line, offset, message };
    }
  }
}

function parseDocument({ text, firstLine }: Chunk, schema: Schema, budget: ExpansionBudget): Document {
  refuseIfTooManyValues(text);
  const parsed = parseLeniently(text, budget);
  const { source, events } = parsed;
  if (source.includes('&')) chargeAliases(source, events, budget);
  let values: unknown[];
  try {
    // Charts repeat keys, and kubectl takes the last. The alias budget already bounds merges.
    values = constructFromEvents(events, { source, schema, json: true, maxTotalMergeKeys: -1 });
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    throw new InputError(error.reason, parsed.toOriginal(error.mark?.position ?? 0));
  }
  if (values.length > 1) throw new InputError('a second document starts without a "---" line of its own', 0);

  let root: SourceNode | undefined;
  const tree = (): SourceNode => (root ??= buildTree(text, parsed));
  const lineAt = lineCounter(text, firstLine);
  return {
    type: 'document',
    firstLine,
    text,
    value: values[0] ?? null,
    tree,
    lineOf: (path) => lineAt(offsetOf(tree(), path)),
  };
}

/** The values are estimated from their separators, since parsing too many of them would exhaust memory. */
function refuseIfTooManyValues(text: string): void {
  if (text.length <= MAX_VALUES) return;
  const separator = /[,[{\r\n]\s*|[-?] /g;
  for (let count = 0; separator.test(text); count++) {
    if (count >= MAX_VALUES) throw new LimitError(`the document holds more than the limit of ${MAX_VALUES} values`, 0);
  }
}
