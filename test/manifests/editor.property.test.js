import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import YAML from 'yaml';
import { applyEdits, insert, move, remove, set } from '#lib/core/index.js';
import { readDocuments } from '#lib/manifests/read/document.js';
import { editDocument } from '#lib/manifests/write/editor.js';
import { property } from '../support/property.js';

const key = fc.constantFrom('a', 'b', 'c', 'long key');
const scalar = fc.constantFrom(1, null, true, 'x', 'yes', '', 'a: b', '#c', "it's", 'one\n two\n', 'one\n\ntwo');
const { value } = fc.letrec((tie) => ({
  value: fc.oneof({ maxDepth: 3 }, scalar, tie('list'), tie('mapping')),
  list: fc.array(tie('value'), { maxLength: 3 }),
  mapping: fc.dictionary(key, tie('value'), { maxKeys: 3, noNullPrototype: true }),
}));
const choices = fc.infiniteStream(fc.nat(99));
const isCollection = (node) => typeof node === 'object' && node !== null;

/** Writes a value with comments, anchors, aliases, merge keys and flow style wherever the dice say. */
function toYaml(root, options, roll) {
  const document = new YAML.Document(root, { version: '1.1', aliasDuplicateObjects: false });
  const anchored = [];
  const decorate = (node, inFlow) => {
    if (anchored.length > 0 && roll() > 90) return document.createAlias(anchored[roll() % anchored.length]);
    if (YAML.isCollection(node)) node.flow = inFlow || node.items.length === 0 || roll() > 80;
    if (YAML.isSeq(node)) node.items = node.items.map((item) => decorate(item, node.flow));
    if (YAML.isMap(node)) {
      const merged = anchored.findLast(YAML.isMap);
      for (const pair of node.items) pair.value = decorate(pair.value, node.flow);
      if (merged && roll() > 70) node.items.unshift(document.createPair('<<', document.createAlias(merged)));
    }
    if (!inFlow && roll() > 80) node.commentBefore = ' above';
    if (!inFlow && YAML.isScalar(node) && roll() > 80) node.comment = ' beside';
    if (!inFlow && roll() > 90) node.spaceBefore = true;
    if (!inFlow && YAML.isCollection(node) && !node.flow && roll() > 80) node.comment = ' below';
    if (roll() > 80) anchored.push(node);
    return node;
  };
  decorate(document.contents, false);
  return `${document.toString(options)}# foot\n`;
}

function pathsOf(node, path = []) {
  if (!isCollection(node)) return [path];
  const entries = Array.isArray(node) ? [...node.entries()] : Object.entries(node);
  return [path, ...entries.flatMap(([step, child]) => pathsOf(child, [...path, step]))];
}

/** An edit of something that is there, or of a place up to two steps below it. */
function editOf(object, { op, added, below }, roll) {
  const pick = (root) => {
    const paths = pathsOf(root).slice(1);
    return paths[roll() % paths.length] ?? ['a'];
  };
  const from = pick(object);
  if (op === 'remove') return remove(from);
  if (op === 'move') return move(from, [...pick(applyEdits(object, [remove(from)])), ...below]);
  return { set, insert }[op]([...from, ...below], added);
}

const plannedEdit = fc.record({
  op: fc.constantFrom('set', 'insert', 'remove', 'move'),
  added: value,
  below: fc.oneof(fc.constant([]), fc.array(fc.oneof(key, fc.nat(3)), { maxLength: 2 })),
});
const style = fc.record({ indent: fc.constantFrom(2, 4), indentSeq: fc.boolean(), lineWidth: fc.constantFrom(0, 30) });

property(
  t,
  'any edits are made in place, and the text then means what applyEdits gives',
  fc.property(
    fc.record({ a: value, b: value, c: value }, { noNullPrototype: true }),
    fc.oneof({ arbitrary: style, weight: 4 }, fc.constantFrom('', '  ', '\t')),
    fc.constantFrom('\n', '\r\n'),
    fc.array(plannedEdit, { minLength: 1, maxLength: 4 }),
    choices,
    (root, options, newline, planned, dice) => {
      const roll = () => dice.next().value;
      const isJson = typeof options === 'string';
      const written = isJson ? JSON.stringify(root, null, options) : toYaml(root, options, roll);
      const text = written.replaceAll('\n', newline);
      const [document] = readDocuments(text);
      assert.equal(document.type, 'document', text);
      const edits = [];
      for (const plan of planned) edits.push(editOf(applyEdits(document.value, edits), plan, roll));

      const edited = editDocument(document, edits);
      const story = JSON.stringify({ text, edits, edited });
      assert.notEqual(edited, undefined, story);
      // Another library reads the text, so a fault that our reader and our writer share cannot hide.
      const reread = isJson ? JSON.parse(edited) : YAML.parse(edited, { version: '1.1', maxAliasCount: -1 });
      assert.deepEqual(reread, applyEdits(document.value, edits), story);
      assert.doesNotMatch(edited, newline === '\n' || !text.includes('\r') ? /\r/ : /(?<!\r)\n/, story);
      if (!isJson) assert.ok(edited.endsWith(`# foot${newline}`), story);
      assert.equal(editDocument(document, []), text);
    },
  ),
  { numRuns: 1000 },
);
