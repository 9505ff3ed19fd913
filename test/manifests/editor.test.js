import t from 'tap';
import { insert, move, remove, set } from '#lib/core/index.js';
import { readDocuments } from '#lib/manifests/read/document.js';
import { editDocument } from '#lib/manifests/write/editor.js';

const cases = {
  'a key is added after the last, above the comment of what follows': [
    'a:\n  b: 1 # one\n# about c\nc: 2\n',
    [set(['a', 'new'], ['x'])],
    'a:\n  b: 1 # one\n  new:\n    - x\n# about c\nc: 2\n',
  ],
  'a list keeps its own indentation, and an item its comment': [
    'a:\n# about b\n- name: b\n',
    [insert(['a', 0], { name: 'first', list: [1] })],
    'a:\n- name: first\n  list:\n  - 1\n# about b\n- name: b\n',
  ],
  'a script stays as it was written when arguments go before it': [
    'command:\n  - sh\n  - |\n    run # it\n\nnext: 1\n',
    [set(['command'], ['wrap', '--', '30', 'sh', 'run # it\n'])],
    "command:\n  - wrap\n  - --\n  - '30'\n  - sh\n  - |\n    run # it\n\nnext: 1\n",
  ],
  'flow style stays flow style': [
    'a: {b: ["x", y2]} # note\n',
    [insert(['a', 'b', 0], 'w,'), set(['a', 'c', 'd'], 'on')],
    `a: {b: ['w,', "x", y2], c: {d: 'on'}} # note\n`,
  ],
  'an empty value is filled': [
    'a: []\nb:\nc: null # none\n',
    [insert(['a', 0], 1), insert(['b', 0], 2), set(['c'], [3])],
    'a:\n  - 1\nb:\n  - 2\nc:\n  - 3 # none\n',
  ],
  'a key that replaces another takes its place': [
    'hook:\n  httpGet:\n    port: 80\nnext: 1\n',
    [set(['hook'], { exec: 1 })],
    'hook:\n  exec: 1\nnext: 1\n',
  ],
  'the comments inside what is replaced go above it': [
    'hook:\n  httpGet: # one\n    # two\n    path: "/a #b" # three\n    body: |\n      # text\n    port: 80 # four\n',
    [set(['hook'], { exec: 1 })],
    'hook:\n  # one\n  # two\n  # three\n  exec: 1 # four\n',
  ],
  'so they do in a list item, and in flow style': [
    'a:\n- b: # one\n    c: 1\nd: {e: [1, # two\n  2]}\n',
    [set(['a'], [{ f: 1 }]), set(['d'], { g: 1 })],
    'a:\n- # one\n  f: 1\nd: { # two\n    g: 1}\n',
  ],
  'CRLF and a missing last line break are kept': [
    'a:\r\n  b: 1',
    [set(['a', 'c', 'd'], 2)],
    'a:\r\n  b: 1\r\n  c:\r\n    d: 2',
  ],
  'a change to an anchored value does not reach its aliases': [
    'a: &x {k: 1}\nb: *x\nc:\n  <<: *x\n  own: 1\n',
    [set(['a', 'k'], 2)],
    'a: &x {k: 2}\nb:\n  k: 1\nc:\n  k: 1\n  own: 1\n',
  ],
  'a change to an alias or a merged key does not reach the anchor': [
    'a: &x {k: 1}\nb: *x\nc:\n  <<: *x\nd: *x\n',
    [set(['b', 'k'], 2), set(['c', 'k'], 2)],
    'a: &x {k: 1}\nb:\n  k: 2\nc:\n  <<: *x\n  k: 2\nd: *x\n',
  ],
  'a bracket under its key stays there': [
    'a:\n  b: [\n    x\n  ]\n  c: 1\n',
    [set(['a', 'b'], ['w', 'x']), set(['a', 'd'], 2)],
    'a:\n  b: [\n    w,\n    x\n  ]\n  c: 1\n  d: 2\n',
  ],
  'JSON stays JSON, with its numbers as they were': [
    '{\n\t"n": 9223372036854775807,\n\t"a": [\n\t\t1.0\n\t]\n}\n',
    [insert(['a', 0], 0), set(['b'], { c: 'd' })],
    '{\n\t"n": 9223372036854775807,\n\t"a": [\n\t\t0,\n\t\t1.0\n\t],\n\t"b": {\n\t\t"c": "d"\n\t}\n}\n',
  ],

  'a new scalar leaves its key, its spacing and its comment alone': [
    '"grace":    30   # seconds\n',
    [set(['grace'], 55)],
    '"grace":    55   # seconds\n',
  ],
  'a field goes with its own lines, and the comment above it stays': [
    'a: 1\n\n# above\nb: # own\n  c: 2\n  # below c\n# about d\nd: 3\n',
    [remove(['b'])],
    'a: 1\n\n# above\n# about d\nd: 3\n',
  ],
  "the field after a removed one moves up to the item's dash": [
    '- args: [x]\n  name: a\n',
    [remove([0, 'args'])],
    '- name: a\n',
  ],
  'removing the last member leaves an empty collection': [
    'a: # note\n- x\nb: &b\n  c: 1\nd:\n- e: 1\nf: [ x ]\n',
    [remove(['a', 0]), remove(['b', 'c']), remove(['d', 0, 'e']), remove(['f', 0])],
    'a: [] # note\nb: &b {}\nd:\n- {}\nf: []\n',
  ],
  'a flow member goes with one comma': [
    'a: [1, 2, 3, 4]\nb: {c: 1, # about c, too\n  d: 2}\n',
    [remove(['a', 3]), remove(['a', 0]), remove(['b', 'd'])],
    'a: [2, 3]\nb: {c: 1 # about c, too\n  }\n',
  ],
  'removing what is not there changes nothing': [
    'a: 1 # one\n',
    [remove(['b', 0]), move(['c'], ['d'])],
    'a: 1 # one\n',
  ],
  'a repeated key is removed each time that it is written': ['a: 1\nb: 2\na: 3\n', [remove(['a'])], 'b: 2\n'],
  'a key that means another value stays': ['on: 1\nb: 2\n', [remove(['b'])], 'on: 1\n'],
  'an alias that is written out keeps every digit of its integers': [
    'a: &x {big: 9007199254740993, hex: [-0x7FFFFFFFFFFFFFFF]}\nb: *x\n',
    [set(['b', 'new'], 1)],
    'a: &x {big: 9007199254740993, hex: [-0x7FFFFFFFFFFFFFFF]}\nb:\n  big: 9007199254740993\n  hex:\n    - -9223372036854775807\n  new: 1\n',
  ],
  'a merge key gives way when one of its fields is removed': [
    'a: &x {j: 1, k: 2}\nb:\n  <<: *x\n  k: 3\nc:\n  <<: *x\n  own: 1\n',
    [remove(['b', 'k']), remove(['c', 'own'])],
    'a: &x {j: 1, k: 2}\nb:\n  j: 1\nc:\n  <<: *x\n',
  ],
  'the alias of a removed anchor is written out': ['a: &x [1]\nb: *x\n', [remove(['a'])], 'b:\n  - 1\n'],
  'a moved container keeps its comments, script and quoting, and can be edited further': [
    'init:\n- name: a\nmain:\n    - name: b\n    # the proxy\n    - name: "proxy" # quoted\n      run: |\n        one\n\n          two\n      # port: 1\n    - name: c\n',
    [move(['main', 1], ['init', 1]), set(['init', 1, 'restartPolicy'], 'Always')],
    'init:\n- name: a\n# the proxy\n- name: "proxy" # quoted\n  run: |\n    one\n\n      two\n  restartPolicy: Always\n  # port: 1\nmain:\n    - name: b\n    - name: c\n',
  ],
  'a move creates its list, with CRLF': [
    "spec:\r\n  main:\r\n  - name: a\r\n  - name: 'b' # note\r\n    port: 0x50",
    [move(['spec', 'main', 1], ['spec', 'init', 0])],
    "spec:\r\n  main:\r\n  - name: a\r\n  init:\r\n  - name: 'b' # note\r\n    port: 0x50",
  ],
  'a moved script takes in none of the comments at its new place': [
    'a: [] # none\nb:\n- x\n    # y\nmain:\n- |\n  one\n- |\n  two\n',
    [move(['main', 0], ['a', 0]), move(['main', 0], ['b', 1])],
    '# none\na:\n- |\n  one\nb:\n- x\n    # y\n- |\n  two\nmain: []\n',
  ],
  'an empty list inside a list is filled': ['a: [[], 2]\n', [insert(['a', 0, 0], 1)], 'a: [[1], 2]\n'],
  'a move fills an empty list': [
    'init: []\nmain:\n  - "a" # note\n',
    [move(['main', 0], ['init', 0])],
    'init:\n  - "a" # note\nmain: []\n',
  ],
  'an item that moves above its anchor has that alias written out': [
    'init:\n  - a\nmain:\n  - env: &env [1]\n  - env: *env\n    own: &own 2\nlast: *own\n',
    [move(['main', 1], ['init', 0])],
    'init:\n  - env:\n      - 1\n    own: &own 2\n  - a\nmain:\n  - env: &env [1]\nlast: *own\n',
  ],
  'a flow item keeps its text in a block list': [
    'init:\n  - a\nmain: [{name: "b"}, c]\n',
    [move(['main', 0], ['init', 1])],
    'init:\n  - a\n  - {name: "b"}\nmain: [c]\n',
  ],
  'a block item keeps its comments in a flow list': [
    'init: [a]\nmain:\n  # above\n  - name: b # beside\n',
    [move(['main', 0], ['init', 1])],
    'init: [a,  # above\n       # beside\n       {name: b}]\nmain: []\n',
  ],
  'a moved field can take another name': [
    'a:\n  old: "x" # note\n  b: 1\n',
    [move(['a', 'old'], ['new'])],
    'a:\n  b: 1\nnew: "x" # note\n',
  ],
  'a move in JSON is indented for its new place': [
    '{\n  "main": [\n    1,\n    {\n      "n": 1.0\n    }\n  ]\n}\n',
    [move(['main', 1], ['spec', 'init', 0])],
    '{\n  "main": [\n    1\n  ],\n  "spec": {\n    "init": [\n      {\n        "n": 1.0\n      }\n    ]\n  }\n}\n',
  ],
};

for (const [name, [text, edits, expected]] of Object.entries(cases)) {
  t.test(name, async (t) => {
    const [document] = readDocuments(text);
    t.equal(editDocument(document, edits), expected);
  });
}
