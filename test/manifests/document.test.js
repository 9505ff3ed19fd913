import t from 'tap';
import { readDocuments } from '#lib/manifests/read/document.js';
import { MAX_DEPTH } from '#lib/manifests/read/errors.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { exactLists } from '../support/lists.js';

const read = (text) => [...readDocuments(text)];
const values = (text) => read(text).map((document) => document.message ?? document.value);

t.test('values are what kubectl makes of the same text', async (t) => {
  if (!requireTools(t, ['kubectl'])) return;
  const scalars =
    'yes No on OFF y N True ~ Null 0644 0o17 0x1F 0b101 08 1_000 +5 -0 1e3 1.5E+2 .5 5. 1:30 2024-01-02 1.2.3 0x = - 1e999'
      .split(' ')
      .map((scalar) => (scalar === '-' ? '"-"' : scalar));
  const text = [
    'apiVersion: example.test/v1',
    'kind: Sample',
    'metadata: {name: sample, labels: {a: b}}',
    'scalars:',
    ...scalars.map((scalar) => `- ${scalar}`),
    'tagged: [!!str 30, !!int "30", !!float 1, !Ref name, !Join [a, b], !!binary aGk=]',
    'base: &base {a: 1, b: 2}',
    'merged: {<<: [*base, {c: 3}], b: 4}',
    'mergedLate: {a: 0, c: 0, <<: [*base, {a: 5}], d: 0}',
    'tagMerged: {!!merge <<: *base}',
    'dashes: [-, apply, -f, -]',
    'dash: {a: -}',
    'tight: "a"#comment',
    'tightList: [a]#comment',
    'tightBlock: |#comment',
    '  a',
    'tabs: \t[\ta\tb,\t"c\td"]',
    'twice: first',
    'twice: second',
    'nested:',
    '  bracket: [',
    '  "a",',
    '"b"',
    '  ]',
    '  quoted: "one',
    '  two"',
    ...Array.from({ length: 3000 }, (_, index) => `  description${index}: 'it''s one\n  and "two"\n\n\tthree'`),
    '  words: [one',
    'two "three, four]',
    '  header:',
    '  |',
    '   text',
    String.raw`escapes: ["x\'y", "x\\'y", 'x\', x\'y]`,
    'script: |',
    String.raw`  echo "x\'y"#text [-, "open`,
    '  ---#text',
    'plain: one',
    String.raw`  "x\'y"#text [-]`,
    '',
  ].join('\n');
  const { stdout } = await run([tool('kubectl'), 'label', '--local', '--overwrite', '-f-', '-ojson', 'a=b'], {
    input: text,
  });
  t.strictSame(values(text), [JSON.parse(stdout)]);
});

t.test('a file is split into its documents, and nothing of it is lost', async (t) => {
  const cases = [
    ['a: 1\n---\n---\n# comment\n--- # note\nb: 2', [{ a: 1 }, null, null, { b: 2 }]],
    ['%YAML 1.1\n---\na: 1\n...\n%YAML 1.1\n---\nb: 2\n', [{ a: 1 }, { b: 2 }]],
    ['a: |\n  ---\n  x\n---\nb: "\u2028---"\n', [{ a: '---\nx\n' }, { b: '\u2028---' }]],
    ['---#one\na: 1\n---#two: 2\nb: 2\n---#three\n', [{ a: 1 }, { b: 2 }, null]],
    ['a: 1\r---\rb: 2\r', [{ a: 1 }, { b: 2 }]],
    ['{"a": "}{\\""}\n{"b": 2}{"c": 3}\n', [{ a: '}{"' }, { b: 2 }, { c: 3 }]],
    ['{"a": 1}\n---\n{"b": 2}\n', [{ a: 1 }, { b: 2 }]],
    ['{\n\t"a": [\n\t\t1\n\t]\n}', [{ a: [1] }]],
  ];
  for (const [text, expected] of cases) {
    t.strictSame(values(text), expected);
    t.equal(
      read(text).reduce((whole, document) => whole + document.text, ''),
      text,
    );
  }
});

t.test("a field's line is where its value has to be changed", async (t) => {
  const text = `first: document
---
shared: &shared
  hook: 1
list: [
  x
]
items:
- plain
- <<: *shared
  own: 2
  own: 3
- *shared
- hook: 0
  <<: *shared
`;
  for (const newline of ['\n', '\r\n', '\r']) {
    const [, document] = read(text.replaceAll('\n', newline));
    const paths = [
      ['items', 1, 'own'],
      ['items', 0],
      ['items', 1, 'hook'],
      ['items', 2, 'hook'],
      ['items', 3, 'hook'],
      ['items', 1, 'no'],
      [],
    ];
    t.strictSame(paths.map(document.lineOf), [12, 9, 4, 4, 4, 10, 3]);
  }
});

t.test('what cannot be read is given a line and a cause', async (t) => {
  const laughs = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(9).fill(`*a${n}`)}]`);
  const chain = Array.from({ length: MAX_DEPTH + 1 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}]`);
  const cases = [
    ['a:\n\tb: 1\n', 2, /tab is used/],
    ['a:\n  b: 1\n  \tc: 1\n', 3, /tab is used/],
    ['a: 1\nname: {{ .Values.name }}\n', 2, /unrendered template.*helm template/],
    ['{{- if .Values.enabled }}\na: 1\n{{- end }}\n', 1, /unrendered template/],
    ['a:\n  b: 1\n  {{- toYaml .Values.x | nindent 2 }}\nc: 2\n', 3, /unrendered template/],
    ['a: 1\nb: {{ include "name" . }}-web\n', 2, /unrendered template/],
    ['a: |\n  {{ fine }}\nb: 1\nc: [1, 2}\n', 4, /invalid YAML/],
    ['a: 1\nb: "open\nc: 2\nd: 3\n', 2, /quote is opened/],
    ['a: 1\n<<<<<<< HEAD\nb: 1\n=======\nb: 2\n>>>>>>> other\n', 2, /merge conflict/],
    ['```yaml\na: 1\n```\n', 1, /Markdown code fence/],
    ['a: 1\nb:\u00a02\nc: 3\n', 2, /no-break space/],
    ['// note\n{"a": 1,\n"b": 2}', 1, /"\/\/" comment/],
    ['a: 1\n---\nb: *nowhere\n', 3, /alias "nowhere"/],
    ['{"a": 1,\n"b": 2 "c": 3}', 2, /invalid JSON/],
    ['a: &a [*a]\n', 1, /contains it/],
    [['a0: &a0 x', ...laughs].join('\n'), 8, /aliases expand to more than the limit of 16 MiB/],
    [['a0: &a0 x', ...chain].join('\n'), MAX_DEPTH, /aliases nest deeper/],
    [`[${'1,'.repeat(4_000_001)}]`, 1, /more than the limit of 4000000 values/],
    [`${' '.repeat(100_000)}b: [\n${'x,\n'.repeat(1000)}]`, 673, /more than the limit of 64 MiB of indentation/],
    ['a: 1\nb: [x,\ny\n', 2, /unexpected end/],
    ['['.repeat(100_000), 1, /nest deeper than the limit of 200/],
  ];
  for (const [text, line, message] of cases) {
    t.match(read(text).at(-1), { type: 'broken', line, message }, JSON.stringify(text.slice(0, 50)));
  }
});

t.test('a broken document costs only itself', async (t) => {
  t.match(values('a: 1\n---\nb: [\n---\nc: 3\n'), exactLists([{ a: 1 }, /invalid YAML/, { c: 3 }]));
});

t.test('a very long file gives the same lines and values, in whatever order they are asked for', async (t) => {
  const [, first, second] = read(`# ${'x'.repeat(9 * 2 ** 20)}\n---\na: [-]\nb: 1\n---\nb: 9007199254740993\n`);
  t.strictSame([first.lineOf(['b']), second.lineOf(['b']), first.lineOf(['a'])], [4, 6, 3]);
  t.strictSame(second.exactValue(), { b: 9007199254740993n });
});
