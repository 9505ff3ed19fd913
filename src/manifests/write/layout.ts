import { DEFAULT_SCALAR_STYLE_RULES, dump, intCoreTag, DUMP_SCHEMA, SCALAR_STYLE, type DumpOptions } from 'js-yaml';
import { numberTag } from '../read/schema.js';
import { isJson } from '../read/split.js';

/** How a document is written, so that what is added to it looks like the rest. */
export interface Layout {
  newline: string;
  json: boolean;
  /** One level of indentation in a JSON document. It is empty if the document is all on one line. */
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

/** JSON.stringify cannot write a bigint, so each passes through as a string that no manifest holds. */
export function toExactJson(value: unknown, indentation: string): string {
  const marker = crypto.randomUUID();
  const mark = (_key: string, part: unknown): unknown => (typeof part === 'bigint' ? marker + String(part) : part);
  return JSON.stringify(value, mark, indentation).replace(new RegExp(`"${marker}(-?\\d+)"`, 'g'), '$1');
}

const DUMP_OPTIONS: DumpOptions = {
  // This schema quotes whatever any reader, kubectl included, would take for something other than text.
  schema: DUMP_SCHEMA.withTags(numberTag('!kubectl-number'), {
    ...intCoreTag,
    identify: (value) => typeof value === 'bigint' || intCoreTag.identify(value),
  }),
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

/** How the members of one mapping or list are written. */
export interface MemberStyle {
  layout: Layout;
  flow: boolean;
  /** Whether each member starts a line. In block style, each does. */
  ownLine: boolean;
  indentation: string;
}

export function lineBreakAt({ layout, indentation }: MemberStyle): string {
  return layout.newline + indentation;
}

export function renderDocument(value: unknown, layout: Layout): string {
  return dump(value, { ...DUMP_OPTIONS, seqNoIndent: !layout.indentedLists });
}

/** A field, or a list item if there is no name. Every line but the first is indented as the style says. */
export function renderMember(name: string | undefined, value: unknown, style: MemberStyle): string {
  const { layout, flow, ownLine } = style;
  const collection = name === undefined ? [value] : { [name]: value };
  if (!flow) return renderDocument(collection, layout).slice(0, -1).replaceAll('\n', lineBreakAt(style));
  if (!layout.json) return dump(collection, { ...DUMP_OPTIONS, flowLevel: 0 }).slice(1, -2);
  const json = toExactJson(collection, ownLine ? layout.indentation : '');
  return json.slice(1, -1).trim().replaceAll(`\n${layout.indentation}`, lineBreakAt(style));
}

export function renderScalar(value: unknown, style: MemberStyle): string {
  return renderMember(undefined, value, style).slice(style.flow ? 0 : '- '.length);
}

export function joinMembers(texts: readonly string[], style: MemberStyle): string {
  if (!style.flow) return texts.join(lineBreakAt(style));
  return texts.join(style.layout.json ? `,${style.ownLine ? lineBreakAt(style) : ''}` : ', ');
}

/** A field or list item whose value is a new collection. `renderInside` gives the members of that collection. */
export function renderNested(
  name: string | undefined,
  isList: boolean,
  style: MemberStyle,
  renderInside: (inside: MemberStyle) => string,
): string {
  const { layout, flow, ownLine } = style;
  const isFlush = !flow && isList && name !== undefined && !layout.indentedLists;
  const inside = {
    ...style,
    indentation: style.indentation + (isFlush ? '' : layout.json ? layout.indentation : '  '),
  };
  const members = renderInside(inside);
  if (!flow)
    return name === undefined ? `- ${members}` : `${renderScalar(name, style)}:${lineBreakAt(inside)}${members}`;
  const body = ownLine ? lineBreakAt(inside) + members + lineBreakAt(style) : members;
  return (name === undefined ? '' : `${renderScalar(name, style)}: `) + (isList ? `[${body}]` : `{${body}}`);
}
