import t from 'tap';
import { readDocuments } from '#lib/manifests/read/document.js';
import { editDocument } from '#lib/manifests/write/editor.js';

const cases = {
  'a key is added after the last, above the comment of what follows': [
    'a:\n  b: 1 # one\n# about c\nc: 2\n',
    (value) => (value.a.new = ['x']),
    'a:\n  b: 1 # one\n  new:\n    - x\n# about c\nc: 2\n',
  ],
  'a list keeps its own indentation, and an item its comment': [
    'a:\n# about b\n- name: b\n',
    (value) => value.a.unshift({ name: 'first', list: [1] }),
    'a:\n- name: first\n  list:\n  - 1\n# about b\n- name: b\n',
  ],
  'a script stays as it was written when arguments go before it': [
    'command:\n  - sh\n  - |\n    run # it\n\nnext: 1\n',
    (value) => value.command.unshift('wrap', '--', '30'),
    "command:\n  - wrap\n  - --\n  - '30'\n  - sh\n  - |\n    run # it\n\nnext: 1\n",
  ],
  'flow style stays flow style': [
    'a: {b: ["x", y2]} # note\n',
    (value) => Object.assign(value.a, { b: ['w,', 'x', 'y2'], c: { d: 'on' } }),
    `a: {b: ['w,', "x", y2], c: {d: 'on'}} # note\n`,
  ],
  'an empty value is filled': [
    'a: []\nb:\nc: null # none\n',
    (value) => Object.assign(value, { a: [1], b: [2], c: [3] }),
    'a:\n  - 1\nb:\n  - 2\nc:\n  - 3 # none\n',
  ],
  'a key that replaces another takes its place': [
    'hook:\n  httpGet:\n    port: 80\nnext: 1\n',
    (value) => (value.hook = { exec: 1 }),
    'hook:\n  exec: 1\nnext: 1\n',
  ],
  'the comments inside what is replaced go above it': [
    'hook:\n  httpGet: # one\n    # two\n    path: "/a #b" # three\n    body: |\n      # text\n    port: 80 # four\n',
    (value) => (value.hook = { exec: 1 }),
    'hook:\n  # one\n  # two\n  # three\n  exec: 1 # four\n',
  ],
  'so they do in a list item, and in flow style': [
    'a:\n- b: # one\n    c: 1\nd: {e: [1, # two\n  2]}\n',
    (value) => Object.assign(value, { a: [{ f: 1 }], d: { g: 1 } }),
    'a:\n- # one\n  f: 1\nd: { # two\n    g: 1}\n',
  ],
  'CRLF and a missing last line break are kept': [
    'a:\r\n  b: 1',
    (value) => (value.a.c = { d: 2 }),
    'a:\r\n  b: 1\r\n  c:\r\n    d: 2',
  ],
  'a change to an anchored value does not reach its aliases': [
    'a: &x {k: 1}\nb: *x\nc:\n  <<: *x\n  own: 1\n',
    (value) => (value.a.k = 2),
    'a: &x {k: 2}\nb:\n  k: 1\nc:\n  k: 1\n  own: 1\n',
  ],
  'a change to an alias or a merged key does not reach the anchor': [
    'a: &x {k: 1}\nb: *x\nc:\n  <<: *x\nd: *x\n',
    (value) => (value.b.k = value.c.k = 2),
    'a: &x {k: 1}\nb:\n  k: 2\nc:\n  <<: *x\n  k: 2\nd: *x\n',
  ],
  'a bracket under its key stays there': [
    'a:\n  b: [\n    x\n  ]\n  c: 1\n',
    (value) => Object.assign(value.a, { b: ['w', 'x'], d: 2 }),
    'a:\n  b: [\n    w,\n    x\n  ]\n  c: 1\n  d: 2\n',
  ],
  'JSON stays JSON, with its numbers as they were': [
    '{\n\t"n": 9223372036854775807,\n\t"a": [\n\t\t1.0\n\t]\n}\n',
    (value) => Object.assign(value, { a: [0, 1], b: { c: 'd' } }),
    '{\n\t"n": 9223372036854775807,\n\t"a": [\n\t\t0,\n\t\t1.0\n\t],\n\t"b": {\n\t\t"c": "d"\n\t}\n}\n',
  ],
};

for (const [name, [text, change, expected]] of Object.entries(cases)) {
  t.test(name, async (t) => {
    const [document] = readDocuments(text);
    const after = JSON.parse(JSON.stringify(document.value));
    change(after);
    t.equal(editDocument(document, after), expected);
  });
}
