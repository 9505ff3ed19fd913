import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { applyEdits, insert, move, remove, set, toJsonPatch } from '#lib/core/index.js';
import { property } from '../../support/property.js';
import { applyPatch } from '../../support/workloads.js';

const ROWS = [
  ['set replaces a value', { a: 1, b: 2 }, [set(['a'], 3)], { a: 3, b: 2 }],
  ['set keeps the other keys of a mapping', { m: { x: 1 } }, [set(['m', 'y'], 2)], { m: { x: 1, y: 2 } }],
  ['set creates absent and null parents', { m: null }, [set(['m', 'n', 'k'], 1)], { m: { n: { k: 1 } } }],
  ['set replaces a list item', { l: [1, 2] }, [set(['l', 0], 9)], { l: [9, 2] }],
  ['a key may hold a slash or a tilde', { m: {} }, [set(['m', 'a.dev/b~1'], 1)], { m: { 'a.dev/b~1': 1 } }],
  ['insert shifts the later items', { l: [1, 2] }, [insert(['l', 1], 9)], { l: [1, 9, 2] }],
  ['insert past the end appends', { l: [1] }, [insert(['l', 5], 9)], { l: [1, 9] }],
  ['insert creates the list', {}, [insert(['l', 0], 1), insert(['l', 1], 2)], { l: [1, 2] }],
  ['remove takes a field and a list item', { a: 1, l: [1, 2] }, [remove(['a']), remove(['l', 0])], { l: [2] }],
  ['remove of what is absent does nothing', { a: 1 }, [remove(['b', 'c'])], { a: 1 }],
  ['move carries an item to a new list', { l: [1, 2] }, [move(['l', 1], ['k', 0])], { l: [1], k: [2] }],
  ['move renames a field', { a: { x: 1 } }, [move(['a'], ['b'])], { b: { x: 1 } }],
  [
    'a path refers to the result so far',
    { l: [{}] },
    [insert(['l', 0], 1), set(['l', 1, 'k'], 2)],
    { l: [1, { k: 2 }] },
  ],
];

for (const [name, before, edits, after] of ROWS) {
  t.test(name, async (t) => {
    t.strictSame(applyEdits(before, edits), after);
    t.strictSame(applyPatch(before, toJsonPatch(before, edits)), after, 'and its JSON Patch does the same');
  });
}

t.test('an edit to one use of a shared value leaves the other alone', async (t) => {
  const shared = { x: 1 };
  t.strictSame(applyEdits({ a: shared, b: shared }, [set(['a', 'x'], 2)]), { a: { x: 2 }, b: { x: 1 } });
});

const key = fc.constantFrom('a', 'b', 'c/~');
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.nat(3),
    fc.constant(null),
    fc.array(tie('value'), { maxLength: 3 }),
    tie('mapping'),
  ),
  mapping: fc.dictionary(key, tie('value'), { noNullPrototype: true }),
}));
const path = fc.tuple(key, fc.array(fc.oneof(key, fc.nat(2)), { maxLength: 2 })).map((steps) => steps.flat());
const edit = fc.record({ op: fc.constantFrom('set', 'insert', 'remove', 'move'), path, from: path, value });

property(
  t,
  'any edits give a JSON Patch that applies, to the same effect, and the object is not changed',
  fc.property(fc.dictionary(key, value, { noNullPrototype: true }), fc.array(edit), (object, edits) => {
    const before = JSON.stringify(object);
    const patch = JSON.parse(JSON.stringify(toJsonPatch(object, edits)));
    assert.deepEqual(applyPatch(object, patch), structuredClone(applyEdits(object, edits)));
    assert.equal(JSON.stringify(object), before);
  }),
  { numRuns: 2000 },
);
