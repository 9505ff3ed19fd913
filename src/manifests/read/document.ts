import { constructFromEvents, YAMLException, type Schema } from 'js-yaml';
import type { FieldPath } from '../../base/path.js';
import { chargeAliases } from './aliases.js';
import { InputError, LimitError, MAX_ALIAS_MIB, MAX_FILE_BYTES, type ExpansionBudget } from './errors.js';
import { lineCounter } from './lines.js';
import { explainParseError } from './parse-errors.js';
import { parseLeniently, type ParsedText } from './repairs.js';
import { EXACT_SCHEMA, KUBECTL_SCHEMA } from './schema.js';
import { splitDocuments, type Chunk } from './split.js';
import { buildTree, offsetOf, type SourceNode } from './tree.js';

/** The most values in one document, since a document is held in memory whole. */
const MAX_VALUES = 4_000_000;

/** A tree takes many times the memory of its text. Documents are worked on one after another, so only the latest is kept. */
let latest: { chunk: Chunk; tree: SourceNode } | undefined;

/** One YAML or JSON document of a file, parsed. */
export interface Document extends Chunk {
  type: 'document';
  /** The value is null for a document that is empty or holds only comments. */
  value: unknown;
  /** The value for writing out again, with a bigint for each integer that `value` has rounded. */
  exactValue(): unknown;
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

export function* readDocuments(text: string): Generator<Document | BrokenDocument> {
  const budget = fullBudget();
  for (const chunk of splitDocuments(text)) {
    try {
      yield parseDocument(chunk, budget);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      const { message, offset } = explainParseError(chunk.text, error);
      const line = lineCounter(chunk.text, chunk.firstLine)(offset);
      yield { type: 'broken', text: chunk.text, line, offset, message };
    }
  }
}

/** The value of a file that holds one document, such as a policy. It is undefined if the file holds none. */
export function readOneValue(text: string): unknown {
  const values = [...readDocuments(text)].flatMap((document) => {
    if (document.type === 'broken') throw new InputError(`line ${document.line}: ${document.message}`);
    return document.value === null ? [] : [document.value];
  });
  if (values.length > 1) throw new InputError(`holds ${values.length} documents, and should hold one`);
  return values[0];
}

function fullBudget(): ExpansionBudget {
  return { aliasBytes: MAX_ALIAS_MIB * 2 ** 20, indentationBytes: MAX_FILE_BYTES };
}

function parseDocument(chunk: Chunk, budget: ExpansionBudget): Document {
  const { text, firstLine } = chunk;
  refuseIfTooManyValues(text);
  const parsed = parseLeniently(text, budget);
  if (text.includes('&')) chargeAliases(parsed.source, parsed.events, budget);
  // Keeping the events of every document costs more, in time too, than parsing again the few that have a finding.
  const events = (): ParsedText => parseLeniently(text, fullBudget());
  const tree = (): SourceNode => {
    if (latest?.chunk !== chunk) latest = { chunk, tree: buildTree(text, events()) };
    return latest.tree;
  };
  const lineAt = lineCounter(text, firstLine);
  return {
    type: 'document',
    ...chunk,
    value: construct(parsed, KUBECTL_SCHEMA),
    exactValue: () => construct(events(), EXACT_SCHEMA),
    tree,
    lineOf: (path) => lineAt(offsetOf(tree(), path)),
  };
}

function construct({ source, events, toOriginal }: ParsedText, schema: Schema): unknown {
  try {
    // Charts repeat keys, and kubectl takes the last.
    const [value = null, ...more] = constructFromEvents(events, { source, schema, json: true });
    if (more.length > 0) throw new InputError('a second document starts without a "---" line of its own', 0);
    return value;
  } catch (error) {
    throw error instanceof YAMLException ? new InputError(error.reason, toOriginal(error.mark?.position ?? 0)) : error;
  }
}

/** The values are estimated from their separators, since parsing too many of them would exhaust memory. */
function refuseIfTooManyValues(text: string): void {
  if (text.length <= MAX_VALUES) return;
  const separator = /[,[{\r\n]\s*|[-?] /g;
  for (let count = 0; separator.test(text); count++) {
    if (count >= MAX_VALUES) throw new LimitError(`the document holds more than the limit of ${MAX_VALUES} values`, 0);
  }
}
