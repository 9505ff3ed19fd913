import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { ListSplitter } from '#lib/kube/list-splitter.js';
import { property } from '../support/property.js';

const text = fc.string({ unit: fc.constantFrom(...'{}[]"\\,: aé😀\n') });
const object = fc.dictionary(text, fc.oneof(text, fc.array(text), fc.jsonValue({ maxDepth: 3 })), { maxKeys: 4 });
const cuts = fc.array(fc.integer({ min: 0, max: 9 }), { maxLength: 200 });

property(
  t,
  'the items and the envelope of a list come out whole, wherever its bytes are cut',
  fc.property(fc.array(object, { maxLength: 4 }), object, fc.boolean(), cuts, (items, metadata, itemsFirst, sizes) => {
    const json = JSON.stringify(itemsFirst ? { items, metadata } : { metadata, items }, null, sizes.length % 2);
    const found = [];
    const splitter = new ListSplitter((item) => found.push(JSON.parse(item)));
    let rest = Buffer.from(json);
    for (const size of [...sizes, rest.length]) {
      splitter.push(rest.subarray(0, size));
      rest = rest.subarray(size);
    }
    const expected = JSON.parse(json);
    deepStrictEqual(found, expected.items);
    deepStrictEqual(JSON.parse(splitter.end()), { metadata: expected.metadata, items: items.map(() => null) });
  }),
);
