import assert from 'node:assert/strict';
import { applyPatch } from 'diff';
import fc from 'fast-check';
import jsonPatch from 'fast-json-patch';
import t from 'tap';
import YAML from 'yaml';
import { evaluate, inject, readWorkload } from '#lib/index.js';
import { analyse, defaultPolicy, rules } from '#lib/core/index.js';
import { Contents } from '#lib/manifests/read/objects.js';
import { rewrite } from '#lib/manifests/write/rewrite.js';
import { unifiedDiff } from '#lib/manifests/write/diff.js';
import { property } from '../support/property.js';

const context = { policy: defaultPolicy };
const patchOf = (workload) => inject(workload, context).patch;
const contentsOf = (text) => new Contents({ file: 'sample.yaml', named: true }, text);

const word = fc.oneof(
  fc.constantFrom(
    'sh',
    '-c',
    '--',
    'run',
    'yes',
    '010',
    '1_0',
    '0_8',
    'a: b',
    '# x',
    "it's",
    'one\ntwo\n',
    'end\n\n',
    '',
  ),
  fc.string({ unit: 'grapheme-ascii', maxLength: 8 }),
);
const handler = fc.oneof(
  fc.array(word, { maxLength: 3 }).map((args) => ({ exec: { command: ['/hook', ...args] } })),
  fc.constant({ httpGet: { port: 8080, path: '/warm' } }),
);
const lifecycle = fc.record({ postStart: handler, preStop: handler }, { requiredKeys: [] });
const emptyOr = (item) => fc.constantFrom(undefined, null, [], [item]);

/** Containers share objects on purpose: the writer turns each shared one into an anchor and its aliases. */
const podSpec = fc
  .record({
    lifecycles: fc.array(lifecycle, { minLength: 1, maxLength: 2 }),
    count: fc.integer({ min: 1, max: 3 }),
    volumeMounts: emptyOr({ name: 'data', mountPath: '/data' }),
    volumes: emptyOr({ name: 'data', emptyDir: {} }),
    initContainers: emptyOr({ name: 'prepare', image: 'app' }),
    args: fc.array(word, { maxLength: 2 }),
  })
  .map(({ lifecycles, count, volumeMounts, volumes, initContainers, args }) => ({
    initContainers,
    containers: Array.from({ length: count }, (_, index) => ({
      name: `c${index}`,
      volumeMounts,
      lifecycle: lifecycles[index % lifecycles.length],
      args,
    })),
    volumes,
  }));
const object = fc.tuple(podSpec, fc.constantFrom('Pod', 'Job', 'List')).map(([spec, kind]) => {
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'p' }, spec };
  const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j' }, spec: { template: { spec } } };
  return { Pod: pod, Job: job, List: { apiVersion: 'v1', kind: 'List', items: [pod, job] } }[kind];
});
const style = fc.record({
  indent: fc.constantFrom(2, 4),
  indentSeq: fc.boolean(),
  collectionStyle: fc.constantFrom('any', 'any', 'flow'),
  defaultStringType: fc.constantFrom('PLAIN', 'QUOTE_DOUBLE'),
  defaultKeyType: fc.constant('PLAIN'),
  lineWidth: fc.constantFrom(0, 60),
  nullStr: fc.constantFrom('null', '~'),
  version: fc.constant('1.1'),
});

const written = fc
  .tuple(object, fc.option(style, { freq: 5 }), fc.constantFrom('\n', '\r\n'), fc.constantFrom(0, 2, '\t'))
  .map(([value, options, newline, indentation]) => {
    const text = options
      ? `# head\n${YAML.stringify(value, options)}# foot\n`
      : JSON.stringify(value, null, indentation);
    return text.replaceAll('\n', newline);
  });

// Another library reads the text, so a fault that our reader and our writer share cannot hide.
const parse = (text) => JSON.parse(JSON.stringify(YAML.parse(text, { version: '1.1', maxAliasCount: -1 })));

function rewritten(text) {
  const { workloads, problems } = contentsOf(text);
  const result = rewrite(text, workloads, ({ workload }) => analyse(workload, context).edits);
  return { problems, reformatted: result.reformatted, output: result.text };
}

property(
  t,
  "inject's text is exactly the patched object, edited in place, and injecting again changes no byte",
  fc.property(written, (text) => {
    const expected = parse(text);
    for (const item of expected.items ?? [expected]) jsonPatch.applyPatch(item, patchOf(readWorkload(item).workload));
    const { output, problems, reformatted } = rewritten(text);
    assert.deepEqual([...problems, ...reformatted], []);
    assert.deepEqual(parse(output), expected);
    if (text.startsWith('#')) assert.match(output, /^# head\r?\n[^]*# foot\r?\n$/);
    else assert.deepEqual(JSON.parse(output), expected);
    assert.equal(rewritten(output).output, output);
  }),
);

const fragment = fc.constantFrom(
  ...[
    '\n',
    '\r',
    '\t',
    '  ',
    '- ',
    ': ',
    '? ',
    '---\n',
    '...\n',
    '"',
    "'",
    '[',
    ']',
    '{',
    '}',
    '{{',
    '|\n',
    '>+\n',
    ' # ',
  ],
  ...['&a ', '*a', '<<: *a\n', '!!map ', '!x ', '%YAML 1.1\n', '\0', '\ufeff', '\ud800', '\\', 'null', '1e999', '-1'],
  ...['__proto__: {polluted: 1}\n', '<<: {__proto__: {polluted: 1}}\n', 'constructor', 'toString: 1\n', 'items: '],
);
const damaged = fc
  .tuple(
    fc.oneof(
      written,
      fc.constantFrom(...rules.flatMap(({ examples }) => (examples ? [examples.failing, examples.passing] : []))),
    ),
    fc.array(fc.tuple(fc.nat(), fc.nat(6), fragment), { minLength: 1, maxLength: 3 }),
  )
  .map(([text, edits]) =>
    edits.reduce((whole, [place, cut, added]) => {
      const at = place % (whole.length + 1);
      return whole.slice(0, at) + added + whole.slice(at + cut);
    }, text),
  );

property(
  t,
  'a damaged manifest is read or refused at a line of its own, and pollutes no prototype',
  fc.property(
    fc.oneof(
      { arbitrary: damaged, weight: 4 },
      fc.array(fragment).map((parts) => parts.join('')),
    ),
    (text) => {
      const lineCount = text.split(/\r\n|\r|\n/).length;
      const isLine = (line) => assert.ok(line >= 1 && line <= lineCount, `line ${line} of ${lineCount}`);
      const { workloads, problems } = contentsOf(text);
      for (const { line } of problems) isLine(line);
      for (const { workload, document, path } of workloads) {
        for (const finding of evaluate(workload, context).findings) isLine(document.lineOf([...path, ...finding.path]));
      }
      rewritten(text);
      assert.equal({}.polluted, undefined);
    },
  ),
  { numRuns: 600 },
);

const lines = fc.array(fc.constantFrom('a\n', 'b\n', 'c\r\n', '\n', '-- d\n'), { maxLength: 400, size: 'max' });
const splice = fc.tuple(fc.nat(400), fc.oneof(fc.nat(3), fc.nat(150)), fc.array(fc.constantFrom('a\n', 'new\n')));

property(
  t,
  'the diff of two texts turns the one into the other',
  fc.property(lines, fc.array(splice, { minLength: 1 }), fc.boolean(), (old, splices, isEnded) => {
    const edited = splices.reduce((all, [at, cut, added]) => all.toSpliced(at, cut, ...added), old);
    const [before, after] = [old, edited].map((all) => `first\n${all.join('')}${isEnded ? '' : 'last'}`);
    assert.equal(applyPatch(before, unifiedDiff('a.yaml', before, after), { autoConvertLineEndings: false }), after);
  }),
);
