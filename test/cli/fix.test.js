import { chmodSync, linkSync, lstatSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { applyPatch } from 'diff';
import t from 'tap';
import { parse } from 'yaml';
import { replacementFor } from '#lib/manifests/write/replace.js';
import { example, folderWith, gracekeeper } from '../support/cli.js';

t.setTimeout(300_000);

const before = `# The shop's café
apiVersion: v1
kind: Pod
metadata: {name: 'web'}
spec:
  terminationGracePeriodSeconds: 30 # seconds
  containers:
  - name: "web"
    image: web:1
    lifecycle: {preStop: {sleep: {seconds: 20}}}
    args: [--shutdown-timeout=40s]
  - name: cache
    image: cache:1
    lifecycle: {preStop: {exec: {command: [sleep, "45"]}}}
`;
const after = before.replace('30 # seconds', '70 # seconds');
const textOf = (cwd, name) => readFileSync(join(cwd, name), 'utf8');

t.test('two findings get one grace period, in every encoding, and a second run changes nothing', async (t) => {
  const spellings = {
    'plain.yaml': (text) => Buffer.from(text),
    'windows.yaml': (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`),
    'powershell.yaml': (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'big-endian.yaml': (text) => Buffer.from(text, 'utf16le').swap16(),
    'no-last-newline.yaml': (text) => Buffer.from(text.trimEnd()),
  };
  const entries = Object.entries(spellings);
  const cwd = folderWith(t, Object.fromEntries(entries.map(([name, encode]) => [name, encode(before)])));
  chmodSync(join(cwd, 'plain.yaml'), 0o750);
  t.match(await gracekeeper(['check', '.', '--fix'], { cwd }), { code: 0, stderr: /Changed 5 files\.\n$/ });
  t.match(await gracekeeper(['check', '.', '--fix'], { cwd }), { code: 0, stderr: /^Changed 0 files\.\n$/ });
  for (const [name, encode] of entries) t.strictSame(readFileSync(join(cwd, name)), encode(after), name);
  t.equal(statSync(join(cwd, 'plain.yaml')).mode & 0o777, 0o750);
});

t.test('a dry run prints a diff that gives the same result, and writes nothing', async (t) => {
  const cwd = folderWith(t, { 'a.yaml': before });
  const { code, stdout } = await gracekeeper(['check', '.', '--fix', '--dry-run'], { cwd });
  t.strictSame([code, applyPatch(before, stdout), textOf(cwd, 'a.yaml')], [0, after, before]);
});

t.test('a trade-off is applied only for a rule that is named', async (t) => {
  const cwd = folderWith(t, { 'a.yaml': example('hung-poststart') });
  t.match(await gracekeeper(['check', '.', '--fix'], { cwd }), { code: 1, stderr: 'Changed 0 files.' });
  const chosen = await gracekeeper(['check', '.', '--fix-rule', 'poststart-unbounded'], { cwd });
  t.match(chosen, { code: 0, stderr: 'fixed poststart-unbounded' });
  t.match(textOf(cwd, 'a.yaml'), 'gracekeeper.dev/inject: enabled');
});

t.test('a remedy that would bring a new warning is left, and named', async (t) => {
  // A shell that swallows SIGTERM is a warning only once there is grace to lose.
  const text = before
    .replace('30 # seconds', '1')
    .replace('args: [--shutdown-timeout=40s]', "command: [dash, -c, 'prepare; webd']");
  const cwd = folderWith(t, { 'a.yaml': text });
  t.match((await gracekeeper(['check', '.', '--fix'], { cwd })).stderr, 'left prestop-over-grace');
  t.equal(textOf(cwd, 'a.yaml'), text);
});

t.test('a file that cannot be edited safely is left whole and named, and the others are fixed', async (t) => {
  const unsafe = {
    'broken.yaml': Buffer.from(`${before}---\nkind: [\n`),
    'latin-1.yaml': Buffer.from(before, 'latin1'),
    'linked.yaml': Buffer.from(before),
  };
  const cwd = folderWith(t, { ...unsafe, 'target.txt': before });
  linkSync(join(cwd, 'linked.yaml'), join(cwd, 'linked.txt'));
  symlinkSync('target.txt', join(cwd, 'symbolic.yaml'));
  const { code, stderr } = await gracekeeper(['check', '.', '--fix'], { cwd });
  t.equal(code, 2);
  for (const [name, bytes] of Object.entries(unsafe)) {
    t.match(stderr, `${name}: was not fixed: `);
    t.strictSame(readFileSync(join(cwd, name)), bytes);
  }
  t.strictSame([lstatSync(join(cwd, 'symbolic.yaml')).isSymbolicLink(), textOf(cwd, 'target.txt')], [true, after]);
});

t.test('a file that changed since it was read is not replaced', async (t) => {
  const file = join(folderWith(t), 'a.yaml');
  writeFileSync(file, `${before}# A later edit.\n`);
  t.throws(() => replacementFor(file, before, after), /changed while/);
});

t.test('standard input, an unknown rule and a dry run of nothing are refused', async (t) => {
  t.match(await gracekeeper(['check', '-', '--fix'], { input: before }), { code: 2, stderr: '--fix edits files' });
  t.match(await gracekeeper(['check', 'examples', '--fix-rule', 'x']), { code: 2, stderr: 'no such rule' });
  t.match(await gracekeeper(['check', 'examples', '--dry-run']), { code: 2, stderr: 'needs --fix' });
});

t.test("SARIF's fix is the edit that --fix makes", async (t) => {
  const text = `apiVersion: v1\nkind: Namespace\nmetadata: {name: shop}\n---\n${example('slow-drain')}`;
  const cwd = folderWith(t, { 'a.yaml': text });
  const [result] = JSON.parse((await gracekeeper(['check', '.', '--format=sarif'], { cwd })).stdout).runs[0].results;
  const lines = text.split(/(?<=\n)/);
  for (const { deletedRegion, insertedContent } of result.fixes[0].artifactChanges[0].replacements.toReversed()) {
    lines.splice(deletedRegion.startLine - 1, deletedRegion.endLine - deletedRegion.startLine, insertedContent.text);
  }
  await gracekeeper(['check', '.', '--fix'], { cwd });
  t.equal(lines.join(''), textOf(cwd, 'a.yaml'));
  t.equal(parse(lines.join('').split('---\n')[1]).spec.template.spec.terminationGracePeriodSeconds, 55);
});
