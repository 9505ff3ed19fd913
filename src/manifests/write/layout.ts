import { DEFAULT_SCALAR_STYLE_RULES, dump, DUMP_SCHEMA, SCALAR_STYLE, type DumpOptions } from 'js-yaml';
import { numberTag } from '../read/schema.js';
import { isJson } from '../read/split.js';

/** How a document is written, so that what is added to it looks like the rest. */
export interface Layout {
  newline: string;
  json: boolean;
  /** Of a JSON document; empty when it is all on one line. */
  indentation: string;
  /** Whether a list's dashes stand further in than its key. */
  indentedLists: boolean;
}

export function layoutOf(text: string): Layout {
  return {
    newline: /\r\n?|\n/.exec(text)?.[0] ?? '\n',
    json: isJson(text),
    indentation: /[\r\n]([ \t]+)\S/.exec(text)?.[1] ?? '',
    indentedLists: !/^( *)\w+:[ \t]*\r?\n(?: *#.*\r?\n)*\1- /m.test(text),
  };
}

const OPTIONS: DumpOptions = {
  // Quotes whatever any reader, kubectl included, would take for something other than text.
  schema: DUMP_SCHEMA.withTags(numberTag('!kubectl-number')),
  noRefs: true,
  lineWidth: -1,
  scalarStyleRules: [
    // A block scalar would take in the blank lines and comments that follow it.
    (layout) => {
      if (layout.node.value.includes('\n')) layout.style = SCALAR_STYLE.DOUBLE_QUOTED;
    },
    ...Object.values(DEFAULT_SCALAR_STYLE_RULES),
  ],
};

/** Block style, to be written at `column`: every line but the first is indented to it. */
export function asBlock(value: unknown, column: number, layout: Layout): string {
  const lines = dump(value, { ...OPTIONS, seqNoIndent: !layout.indentedLists }).replace(/\n$/, '');
  return lines.replaceAll('\n', layout.newline + ' '.repeat(column));
}

/** The inside of a flow collection, without its brackets. `margin` is the line break before each member, if any. */
export function asFlowMembers(collection: unknown[] | object, margin: string | undefined, layout: Layout): string {
  if (!layout.json) return dump(collection, { ...OPTIONS, flowLevel: 0 }).slice(1, -2);
  if (margin === undefined) return JSON.stringify(collection).slice(1, -1);
  const { indentation } = layout;
  return JSON.stringify(collection, null, indentation).slice(1, -1).trim().replaceAll(`\n${indentation}`, margin);
}
