import { readdirSync, readFileSync, symlinkSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import YAML from 'yaml';
import { BIN, example, folderWith, gracekeeper, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { exactLists } from '../support/lists.js';

const drain = example('slow-drain');
const object = YAML.parse(drain);
const lineOf = (text, fragment) => text.slice(0, text.indexOf(fragment)).split('\n').length;

function pasteInto(manifest, { at, yaml }) {
  const target = at.match(/[^.[\]]+/g).reduce((holder, step) => (holder[step] ??= {}), manifest);
  for (const [key, value] of Object.entries(YAML.parse(yaml))) {
    target[key] = ['labels', 'annotations'].includes(key) ? { ...target[key], ...value } : value;
  }
  return manifest;
}

async function checkJson(args, options) {
  const { code, stdout, stderr } = await gracekeeper(['check', '--format', 'json', ...args], options);
  return { code, stderr, ...JSON.parse(stdout) };
}

t.test('text gives the file, the line, the finding and a fix to paste', async (t) => {
  const { code, stdout, stderr } = await gracekeeper(['check', 'examples/slow-drain.yaml']);
  t.equal(code, 1);
  t.equal(stderr, '');
  t.match(stdout, /^examples\/slow-drain.yaml\n {2}Deployment shop\/storefront\n/);
  t.match(stdout, `line ${lineOf(drain, 'preStop:')}  error  prestop-over-grace\n`);
  t.match(stdout, /# in spec.template.spec\n +terminationGracePeriodSeconds: \d+\n/);
  t.match(stdout, /\n1 error, 0 warnings and 0 notes in 1 workload\.\n$/);
});

t.test('the summary counts the containers whose program only their image shows', async (t) => {
  const containers = [{ name: 'a' }, { name: 'b', args: ['serve'] }, { name: 'c', command: ['webd'] }];
  const input = { apiVersion: 'v1', kind: 'Pod', spec: { containers } };
  t.equal((await checkJson(['-'], { input })).unknownPrograms, 2);
  t.match((await gracekeeper(['check', '-'], { input })).stdout, /^The program is unknown for 2 containers, /m);
});

t.test('JSON has the documented shape', async (t) => {
  const { findings, version, summary } = await checkJson(['-'], { input: drain });
  t.equal(version, 1);
  t.strictSame(summary, { workloads: 1, errors: 1, warnings: 0, notes: 0 });
  t.match(
    findings,
    exactLists([
      {
        rule: 'prestop-over-grace',
        severity: 'error',
        message: /45s/,
        fix: /terminationGracePeriodSeconds/,
        fieldPath: 'spec.template.spec.containers[0].lifecycle.preStop',
        container: 'web',
        workload: { kind: 'Deployment', namespace: 'shop', name: 'storefront' },
        file: '<stdin>',
        line: lineOf(drain, 'preStop:'),
      },
    ]),
  );
});

t.test("an error's or a warning's fix, pasted where it says, removes it", async (t) => {
  const { findings } = await checkJson(['test/cases']);
  // A comment in a fix asks for something more than pasting.
  const pasteable = findings.filter(({ severity, paste }) => severity !== 'note' && paste && !paste.yaml.includes('#'));
  t.ok(pasteable.length >= 10);
  const fixed = pasteable.map(({ file, paste }) =>
    JSON.stringify(pasteInto(YAML.parse(readFileSync(join(ROOT, file), 'utf8')), paste)),
  );
  const after = await checkJson(['-'], { input: fixed.join('\n') });
  t.equal(after.summary.workloads, pasteable.length);
  for (const [index, { rule, severity, container, file }] of pasteable.entries()) {
    const left = after.findings.filter((finding) => finding.line === index + 1);
    const same = (finding) => finding.rule === rule && finding.severity === severity && finding.container === container;
    t.strictSame(left.filter(same), [], `${rule} in ${file}`);
  }
});

t.test('the exit code follows --fail-on, and is 2 for bad usage', async (t) => {
  const cases = [
    [['examples/graceful.yaml', '--fail-on', 'note'], 0],
    [['examples/proxy-stops-first.yaml'], 0],
    [['examples/proxy-stops-first.yaml', '--fail-on', 'warning'], 1],
    [['examples/slow-drain.yaml', '--fail-on', 'note'], 1],
    [[], 2, /missing required argument/],
    [['examples', '--format', 'xml'], 2, /Allowed choices are text, json/],
    [['examples', '--kubernetes-version', 'latest'], 2, /like 1\.29/],
    [['nowhere.yaml'], 2, /^nowhere.yaml: no such file or folder\n$/],
  ];
  for (const [args, code, stderr = /^$/] of cases) {
    t.match(await gracekeeper(['check', ...args]), { code, stderr }, args.join(' '));
  }
});

t.test('the policy and the flags reach the rules', async (t) => {
  const cwd = folderWith(t, {
    'drain.yaml': drain,
    'spot.yaml': example('graceful').replace(
      '      terminationGracePeriodSeconds: 45',
      '      terminationGracePeriodSeconds: 100\n      nodeSelector: {karpenter.sh/capacity-type: spot}',
    ),
    'lenient.yaml': Buffer.from('\ufeff---\r\nrules:\r\n  prestop-over-grace: note\r\n---\r\n', 'utf16le'),
    'empty.yaml': '\n',
    'comments.yaml': '# nothing yet\n',
    'typo.yaml': 'mod: enforce\n',
    'tab.yaml': 'rules:\n\tx: note\n',
    'two.yaml': 'mode: warn\n---\nmode: audit\n',
  });
  const under = (policy) => gracekeeper(['check', 'drain.yaml', '--policy', policy], { cwd });
  t.match(await under('lenient.yaml'), { code: 0, stdout: /note {2}prestop-over-grace/ });
  t.match(await under('empty.yaml'), { code: 2, stderr: /policy empty.yaml: is empty/ });
  t.match(await under('comments.yaml'), { code: 1, stderr: /comments.yaml sets nothing, so the defaults apply/ });
  t.match(await under('typo.yaml'), { code: 2, stderr: /policy typo.yaml: unknown key "mod": did you mean "mode"/ });
  t.match(await under('tab.yaml'), { code: 2, stderr: /policy tab.yaml: line 2: a tab/ });
  t.match(await under('two.yaml'), { code: 2, stderr: /policy two.yaml: holds 2 documents/ });
  t.match(await under('gone.yaml'), { code: 2, stderr: /policy gone.yaml: no such file/ });
  t.notMatch((await gracekeeper(['check', 'spot.yaml'], { cwd })).stdout, 'grace-over-limit');
  t.match((await gracekeeper(['check', 'spot.yaml', '--provider', 'aks'], { cwd })).stdout, 'grace-over-limit');
});

t.test('files as people have them give the finding of a clean one', async (t) => {
  const { apiVersion, kind, ...bare } = object;
  const hook = 'preStop: {exec: {command: [sleep, "45"]}}';
  const as = (group, name) => drain.replace(apiVersion, group).replace(kind, name);
  const files = {
    'several.yaml': `---\n# only a comment\n---\n\n---\napiVersion: v1\nkind: Service\n---\n${drain}---\n`,
    'list.yaml': YAML.stringify({ apiVersion: 'v1', items: [{ ...object, status: { replicas: 3 } }], kind: 'List' }),
    'get.json': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [object] }, null, '\t'),
    'raw.json': JSON.stringify({ apiVersion, kind: 'DeploymentList', items: [bare] }),
    'array.json': JSON.stringify([object]),
    'merge.yaml': `x-hooks: &hooks {${hook}}\n${drain.replace(/preStop:[^]*/, '<<: *hooks\n')}`,
    'octal.yaml': drain.replace(
      '      containers:',
      '      terminationGracePeriodSeconds: 036\n      hostNetwork: no\n$&',
    ),
    'bracket.yaml': drain.replace('[sleep, "45"]', '[\n                sleep, "45"\n                ]'),
    'crlf.yaml': drain.replaceAll('\n', '\r\n'),
    'bom.yaml': `\ufeff${drain}`,
    'joined.yaml': `\ufeffapiVersion: v1\nkind: Service\n---\n\ufeff${drain}`,
    'powershell.yaml': Buffer.from(`\ufeff${drain.replaceAll('\n', '\r\n')}`, 'utf16le'),
    'short.yml': drain,
    'LOUD.YAML': drain,
    '店舗/развёртывание #1.yaml': drain,
    'rollout.yaml': as('argoproj.io/v1alpha1', 'Rollout'),
    'openshift.yaml': as('apps.openshift.io/v1', 'DeploymentConfig'),
    'kruise.yaml': as('apps.kruise.io/v1alpha1', 'CloneSet'),
  };
  const cwd = folderWith(t, {
    ...files,
    'other/values.yaml': 'kind: Deployment\nreplicas: 2\n',
    'other/stack.yaml': 'Resources:\n  Bucket: !Ref name\n',
    'other/tsconfig.json': '{\n  // a comment\n  "strict": true "oops"\n}\n',
    'other/knative.yaml': as('serving.knative.dev/v1', 'Service'),
    'other/README.md': 'not read',
    'overlay/kustomization.yaml': 'patches: [{path: scale.yaml}]\n',
    'overlay/scale.yaml': 'apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: storefront}\nspec: {replicas: 9}\n',
    'node_modules/package/pod.yaml': drain,
  });
  symlinkSync('..', join(cwd, 'other/up'));
  symlinkSync('loop.yaml', join(cwd, 'loop.yaml'));
  symlinkSync('bom.yaml', join(cwd, 'alias.yaml'));
  await run(['mkfifo', join(cwd, 'pipe.yaml')]);

  const clean = (await checkJson(['-'], { input: drain })).findings[0];
  const result = await checkJson(['.', 'crlf.yaml'], { cwd });
  t.match(result, { code: 1, stderr: /^$/, skipped: 8 });
  t.strictSame(result.findings.map(({ file }) => file).sort(), Object.keys(files).sort());
  for (const { file, rule, message, fieldPath, line } of result.findings) {
    t.strictSame([rule, message, fieldPath], [clean.rule, clean.message, clean.fieldPath], file);
    const text = files[file].toString(file === 'powershell.yaml' ? 'utf16le' : 'utf8');
    t.equal(line, lineOf(text, text.match(/preStop"?:/)[0]));
  }
});

t.test('each bad file gets its line and cause, and the others are still checked', async (t) => {
  const cwd = folderWith(t, {
    'a-template.yaml': drain.replace('replicas: 3', 'replicas: {{ .Values.replicas }}'),
    'b-tab.yaml': drain.replace('  replicas', '\treplicas'),
    'c-quoted.yaml': drain.replace('      containers:', '      terminationGracePeriodSeconds: "30"\n$&'),
    'd-no-version.yaml': drain.replace('apiVersion: apps/v1\n', ''),
    'd-wrong-kind.yaml': drain.replace('kind: Deployment', 'kind: deployment'),
    'd-wrong-version.yaml': drain.replace('apps/v1', 'v1'),
    'e-huge.yaml': '',
    'f-good.yaml': drain,
  });
  truncateSync(join(cwd, 'e-huge.yaml'), 65 * 1024 * 1024);
  const { code, stdout, stderr } = await gracekeeper(['check', '.', 'a-template.yaml'], { cwd });
  t.equal(code, 2);
  t.match(
    stderr.trimEnd().split('\n'),
    exactLists([
      /^a-template.yaml:8: this is an unrendered template/,
      /^b-tab.yaml:8: a tab is used for indentation/,
      /^c-quoted.yaml:15: spec.template.spec.terminationGracePeriodSeconds: .*without quotes/,
      /^d-no-version.yaml:2: apiVersion: is missing/,
      /^d-wrong-kind.yaml:3: kind: Kubernetes has no "deployment" in "apps\/v1"/,
      /^d-wrong-version.yaml:3: kind: Kubernetes has no "Deployment" in "v1"/,
      /^e-huge.yaml: is larger than the limit of 64 MiB/,
    ]),
  );
  t.match(stdout, /^f-good.yaml\n[^]*prestop-over-grace[^]*The result is incomplete: 7 problems in the input/);
});

t.test('a name that is not UTF-8 is given as the cause', async (t) => {
  if (process.platform !== 'linux') return t.pass(t.name, { skip: 'other systems refuse such a name' });
  const cwd = folderWith(t);
  await run(['bash', '-c', String.raw`touch $'caf\xe9.yaml'`], { cwd });
  t.match(await gracekeeper(['check', '.'], { cwd }), { code: 2, stderr: /^caf.\.yaml: its name is not UTF-8/ });
});

t.test('so are an empty path and an archive', async (t) => {
  t.match(await gracekeeper(['check', '']), { code: 2, stderr: /the path is empty/ });
  t.match(await gracekeeper(['check', '-'], { input: 'PK\x03\x04\0\0' }), { code: 2, stderr: /this is binary/ });
});

t.test('an empty pipe does not pass as clean', async (t) => {
  t.match(await gracekeeper(['check', '-'], { input: '' }), { code: 2, stderr: /^<stdin>: is empty/ });
});

t.test('a folder on standard input does not pass as clean', async (t) => {
  const result = await run(['sh', '-c', '"$0" "$1" check - <.', process.execPath, BIN], { mayFail: true });
  t.match(result, { code: 2, stderr: /^<stdin>: is a folder; give its path/ });
});

t.test('finding no workload is said aloud, in every format', async (t) => {
  const input = 'apiVersion: v1\nkind: Service\n';
  const said = /No workload found in standard input. Skipped 1 document/;
  t.match(await gracekeeper(['check', '-'], { input }), { code: 0, stdout: said });
  t.match(await gracekeeper(['check', 'absent.yaml']), { code: 2, stdout: /No workload could be read/ });
  for (const format of ['json', 'sarif', 'html', 'policy-report']) {
    t.match(await gracekeeper(['check', '-', '--format', format], { input }), { code: 0, stderr: said }, format);
  }
});

t.test("users' text cannot drive a terminal", async (t) => {
  const hostile = 'x\u001b[2J\u009b\u202e\nforged';
  const manifest = structuredClone(object);
  manifest.metadata = { name: hostile, namespace: hostile };
  manifest.spec.template.spec.containers[0].name = hostile;
  const cwd = folderWith(t, { [`${hostile}.json`]: JSON.stringify(manifest), [`${hostile}.yaml`]: 'kind: *\u202e' });
  const formats = ['text', 'json', 'sarif', 'html', 'policy-report', 'github'].map((format) => [
    'check',
    '--format',
    format,
  ]);
  for (const args of [...formats, ['explain'], ['explain', '--format', 'json'], ['inject']]) {
    const { stdout, stderr } = await gracekeeper([...args, '.'], { cwd });
    t.match(stdout + stderr, 'forged');
    const raw = ['\u001b', '\u009b', '\u202e', '\nforged'].filter((text) => (stdout + stderr).includes(text));
    t.equal(raw.length, 0, args.join(' '));
  }
});

t.test('colour is for a terminal only, and NO_COLOR turns it off', async (t) => {
  if (process.platform !== 'linux') return t.pass(t.name, { skip: "needs util-linux's script" });
  const onTerminal = async (NO_COLOR) => {
    const env = { ...process.env, TERM: 'xterm', NO_COLOR, NODE: process.execPath, BIN };
    const command = '"$NODE" "$BIN" check examples/slow-drain.yaml';
    return (await run(['script', '-qc', command, '/dev/null'], { env, cwd: ROOT, mayFail: true })).stdout;
  };
  t.match(await onTerminal(''), '\u001b[31merror\u001b[0m');
  t.match(await onTerminal('1'), '  error  prestop-over-grace');
});

t.test('a large output passes whole through a slow pipe, and a reader may leave early', async (t) => {
  const cwd = folderWith(t, { 'many.yaml': `${drain}---\n`.repeat(1500) });
  const shell = (pipeline) =>
    run(['bash', '-c', `"$0" "$1" ${pipeline}; exit "\${PIPESTATUS[0]}"`, process.execPath, BIN], {
      cwd,
      mayFail: true,
    });
  const slow = await shell('check many.yaml --format json | (sleep 1; cat)');
  t.equal(JSON.parse(slow.stdout).findings.length, 1500);
  t.strictSame(await shell('check many.yaml | head -n 1'), { code: 1, stdout: 'many.yaml\n', stderr: '' });
  t.match(await shell('check <(cat many.yaml) | tail -n 1'), { code: 1, stdout: /^1,500 errors/ });
  if (process.platform === 'linux') {
    t.match(await shell('check many.yaml >/dev/full'), { code: 2, stderr: /cannot write the output: ENOSPC/ });
  }
});

t.test('it reads what Helm and Kustomize print', async (t) => {
  if (!requireTools(t, ['helm', 'kubectl'])) return;
  const cwd = folderWith(t, {
    'chart/Chart.yaml': 'apiVersion: v2\nname: shop\nversion: 1.0.0\n',
    'chart/templates/web.yaml': drain.replace('replicas: 3', 'replicas: {{ 3 }}'),
    'base/kustomization.yaml': 'resources: [web.yaml]\nnamePrefix: eu-\n',
    'base/web.yaml': drain,
  });
  const check = async (argv) =>
    (await gracekeeper(['check', '-'], { input: (await run(argv, { cwd })).stdout })).stdout;
  t.match(await check([tool('helm'), 'template', 'chart']), /from shop\/templates\/web.yaml\n.*prestop-over-grace/);
  t.match(await check([tool('kubectl'), 'kustomize', 'base']), /shop\/eu-storefront\n.*prestop-over-grace/);
});

t.test('each example shows what its comment says', async (t) => {
  const expected = {
    'graceful.yaml': [],
    'hung-poststart.yaml': ['poststart-unbounded'],
    'job-past-deadline.yaml': ['grace-over-deadline'],
    'proxy-stops-first.yaml': ['sidecar-stops-first'],
    'slow-drain.yaml': ['prestop-over-grace'],
  };
  const cwd = join(ROOT, 'examples');
  const { findings } = await checkJson(['.'], { cwd });
  const rulesOf = (name) => findings.filter(({ file, severity }) => file === name && severity !== 'note');
  const names = readdirSync(cwd).filter((name) => name.endsWith('.yaml'));
  t.strictSame(Object.fromEntries(names.map((name) => [name, rulesOf(name).map(({ rule }) => rule)])), expected);
});
