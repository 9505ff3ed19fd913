// `check` on a whole repository: what it skips, what it renders, and what it leaves out.
import { chmodSync, readdirSync, readFileSync } from 'node:fs';
import { delimiter, dirname, join, relative } from 'node:path';
import t from 'tap';
import { excluderOf, selectInputs } from '#lib/manifests/read/selection.js';
import { deployedBy } from '#lib/manifests/read/unchecked.js';
import { helmTemplate, render } from '#lib/manifests/read/render.js';
import { BIN, example, folderWith, gracekeeper, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';
import { exactLists } from '../support/lists.js';

t.setTimeout(300_000);

const drain = example('slow-drain');
const withGrace = (value) => drain.replace('      containers:', `      terminationGracePeriodSeconds: ${value}\n$&`);
const chartFile = (name, more = '') => `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n${more}`;
const template = drain.replace('replicas: 3', 'replicas: {{ 3 }}');
const patch = (spec) =>
  `{apiVersion: apps/v1, kind: Deployment, metadata: {name: storefront, namespace: shop}, spec: {template: {spec: ${spec}}}}`;

const repository = {
  'charts/web/Chart.yaml': chartFile('shop'),
  'charts/web/templates/web.yaml': template,
  'charts/web/charts/cache/Chart.yaml': chartFile('cache'),
  'charts/web/charts/cache/templates/cache.yaml': template.replace('name: storefront', 'name: cache'),
  'charts/library/Chart.yaml': chartFile('library', 'type: library\n'),
  'base/kustomization.yaml': 'resources: [web.yaml]\n',
  'base/web.yaml': withGrace(60),
  'longer/kustomization.yaml':
    'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: [{path: hook.yaml}]\n',
  'longer/hook.yaml': patch('{containers: [{name: web, lifecycle: {preStop: {exec: {command: [sleep, "50"]}}}}]}'),
  'prod/kustomization.yaml': 'resources: [../base]\ncomponents: [../longer]\n',
  'test/Kustomization': 'resources: [../base]\npatchesStrategicMerge: [patches/grace.yaml]\n',
  'test/patches/grace.yaml': patch('{terminationGracePeriodSeconds: 5}'),
};

async function check(args, options) {
  const { code, stdout, stderr } = await gracekeeper(['check', '--format', 'json', ...args], options);
  const result = JSON.parse(stdout);
  const errors = result.findings.filter(({ severity }) => severity === 'error');
  return { code, stderr, ...result, errors: errors.map(({ file, line }) => [file, line]) };
}

const pathWith = (...names) => ({ PATH: names.map((name) => dirname(tool(name))).join(delimiter) });

t.test('a chart or a patch in a folder is one skipped item with its command, and no failure', async (t) => {
  const cwd = folderWith(t, repository);
  const { code, stderr, errors, skippedItems, summary } = await check(['.'], { cwd });
  t.strictSame([code, stderr, errors, summary.workloads], [0, '', [], 1]);
  t.strictSame(skippedItems, [
    { type: 'chart', path: 'charts/web', command: 'helm template ./charts/web | gracekeeper check -' },
    { type: 'patch', path: 'longer/hook.yaml', command: 'kubectl kustomize ./prod | gracekeeper check -' },
    { type: 'patch', path: 'test/patches/grace.yaml', command: 'kubectl kustomize ./test | gracekeeper check -' },
  ]);
  const { stdout } = await gracekeeper(['check', '.'], { cwd });
  t.match(stdout, /^Not checked\n {2}Helm chart charts\/web: helm template \.\/charts\/web \| gracekeeper check -\n/);
  t.match(stdout, /\nNot checked: 1 Helm chart, 2 Kustomize patches\./);
  t.match(await gracekeeper(['inject', '.'], { cwd }), { code: 2, stdout: /^$/ }, 'inject never leaves a chart out');
});

t.test('a template is skipped if it is found in a folder, and fails if it is named', async (t) => {
  const templates = {
    'envsubst.yaml': withGrace('${GRACE}'),
    'go.yaml': `${template}---\n${template}`,
    'jinja.yaml': `{% if web %}\n${drain}{% endif %}\n`,
    'sed.yaml': drain.replace('replicas: 3', 'replicas: {COUNT}0'),
    'ytt.yaml': drain.replace(/containers:[^]*/, 'containers: #@ containers()\n'),
  };
  const script = drain.replace('[sleep, "45"]', '[sh, -c, "sleep ${WAIT}"]');
  const cwd = folderWith(t, { ...templates, 'broken/tab.yaml': script.replace('  replicas', '\treplicas') });
  const names = Object.keys(templates);
  const found = await check(['.'], { cwd });
  t.strictSame(
    found.skippedItems,
    names.map((path) => ({ type: 'template', path, command: null })),
  );
  t.match(
    found,
    { code: 2, stderr: /\.\nbroken\/tab.yaml:8: a tab[^\n]*\n$/ },
    "a script's variable makes no template",
  );
  const named = await check(['.', ...names, '--exclude', 'broken'], { cwd });
  t.strictSame([named.code, [...new Set(named.problems.map(({ file }) => file))]], [2, names]);
});

t.test('a cause that many files share is one line', async (t) => {
  const cwd = folderWith(t, Object.fromEntries([...'abcdefghijkl'].map((name) => [`${name}.yaml`, withGrace('"30"')])));
  const { stderr, problems } = await check(['.'], { cwd });
  t.match(stderr, /\.\na.yaml:15: [^\n]* \(and in 11 more places, which --format json lists\)\n$/);
  t.equal(problems.length, 12);
});

t.test('--exclude matches names at any depth, and paths from the working folder or a named one', async (t) => {
  const cases = [
    ['vendor', 'deploy/vendor/a.yaml', true],
    ['vendor/', 'deploy/vendor', true],
    ['*.test.yaml', 'deploy/.hidden/a.test.yaml', true],
    ['deploy/old', 'deploy/old/a.yaml', true],
    ['./deploy/old/**', './deploy/old/a.yaml', true],
    ['./vendor', 'deploy/vendor/a.yaml', false],
    ['{dev,test}', '/srv/test/repo/dev/a.yaml', true],
    ['old/*.yaml', '/srv/test/repo/old/a.yaml', true],
    ['/srv/test/repo/old', '/srv/test/repo/old/a.yaml', true],
    ['test', '/srv/test/repo/a.yaml', false],
    ['vendor', 'deploy/vendored/a.yaml', false],
    ['!vendor', 'deploy/a.yaml', false],
  ];
  for (const [glob, path, expected] of cases) {
    t.equal((await excluderOf([glob], ['/srv/test/repo']))(path), expected, `${glob} and ${path}`);
  }
  const cwd = folderWith(t, { ...repository, 'old/a.yaml': drain });
  const { code, skippedItems } = await check(['.', 'old/a.yaml', '--exclude=old', '--exclude={charts,test}'], { cwd });
  t.strictSame([code, skippedItems.map(({ path }) => path)], [0, ['longer/hook.yaml']]);
});

t.test('--render checks each chart and overlay as it gets deployed, at its source', async (t) => {
  if (!requireTools(t, ['helm3', 'helm4', 'kubectl'])) return;
  const cwd = folderWith(t, repository);
  for (const helm of ['helm3', 'helm4']) {
    const result = await check(['.', '--render'], { cwd, env: pathWith(helm, 'kubectl') });
    t.strictSame([result.code, result.stderr, result.skippedItems, result.summary.workloads], [1, '', [], 4], helm);
    t.strictSame(result.errors.sort(), [
      ['charts/web/charts/cache/templates/cache.yaml', null],
      ['charts/web/templates/web.yaml', null],
      ['test/Kustomization', null],
    ]);
  }
});

t.test('--values go to the charts that they belong to, and unused values files are listed', async (t) => {
  if (!requireTools(t, ['helm'])) return;
  const optional = `{{ if .Values.enabled }}\n${withGrace('{{ .Values.grace | default 30 }}')}{{ end }}`;
  const cwd = folderWith(t, {
    'a/Chart.yaml': chartFile('a'),
    'a/templates/web.yaml': optional,
    'a/values-prod.yaml': 'enabled: true',
    'b/Chart.yaml': chartFile('b'),
    'b/templates/web.yaml': optional,
    'b/values-prod.yaml': 'enabled: true',
    'env/slow.yaml': 'grace: 90',
  });
  const unused = (chart) => `gracekeeper check ./${chart} --values ./${chart}/values-prod.yaml`;
  const cases = [
    [['--render'], [0, 0, [unused('a'), unused('b')]]],
    [['--values=a/values-prod.yaml'], [1, 1, [unused('b')]]],
    [['--values=values-prod.yaml'], [2, 2, []]],
    [
      ['--values=values-prod.yaml', '--values=env/slow.yaml'],
      [2, 0, []],
    ],
  ];
  const options = { cwd, env: pathWith('helm') };
  for (const [flags, expected] of cases) {
    const { summary, skippedItems } = await check(['.', ...flags], options);
    t.strictSame(
      [summary.workloads, summary.errors, skippedItems.map(({ command }) => command)],
      expected,
      flags.join(' '),
    );
  }
  t.match(await gracekeeper(['check', '.', '--values=typo.yaml'], options), {
    code: 2,
    stderr: /typo.yaml: no such file/,
  });
});

t.test('unused values files are also found in the folder values, and beside an only chart', async (t) => {
  const cwd = folderWith(t, {
    'one/web/Chart.yaml': chartFile('web'),
    'one/web/values/prod.yaml': '',
    'one/values-prod.yaml': '',
    'two/a/Chart.yaml': chartFile('a'),
    'two/b/Chart.yaml': chartFile('b'),
    'two/values-prod.yaml': '',
  });
  const { unchecked } = await selectInputs([cwd], { render: true });
  t.strictSame(
    unchecked.map(({ path }) => relative(cwd, path)),
    ['one/web/values/prod.yaml', 'one/values-prod.yaml'],
  );
});

t.test('a custom resource is listed if it describes a container', async (t) => {
  const listed = (spec) => deployedBy({ apiVersion: 'example.com/v1', kind: 'App', spec })?.kind === 'custom';
  const containers = [{ image: 'web:1' }];
  t.ok(listed({ image: 'web:1' }));
  t.ok(listed({ template: { spec: { containers } } }));
  t.ok(listed({ deployments: [{ podSpec: { image: 'web:1' } }] }));
  t.notOk(listed({ rules: [{ pattern: { spec: { containers } } }] }), 'a policy');
  t.notOk(listed({ properties: { containers: { type: 'array' } } }), 'a schema');
});

t.test('--render takes file:// dependencies from their folders, and writes nothing there', async (t) => {
  if (!requireTools(t, ['helm3', 'helm4'])) return;
  const needs = (name) => `dependencies: [{name: ${name}, version: 1.0.0, repository: "file://../${name}"}]\n`;
  const cwd = folderWith(t, {
    'shop/Chart.yaml': chartFile('shop', needs('app')),
    'shop/charts/app-0.9.0.tgz': 'stale',
    'shop/values.yaml': 'app: {grace: 10}',
    'app/Chart.yaml': chartFile('app', needs('common')),
    'app/templates/web.yaml': withGrace('{{ include "grace" . }}'),
    'common/Chart.yaml': chartFile('common', 'type: library\n'),
    'common/templates/_grace.tpl': '{{ define "grace" }}{{ .Values.grace }}{{ end }}',
    'loop/Chart.yaml': chartFile('loop', needs('loop')),
  });
  const before = readdirSync(cwd, { recursive: true });
  for (const helm of ['helm3', 'helm4']) {
    const { findings, problems } = await check(['shop', 'loop', '--render'], {
      cwd,
      env: { ...pathWith(helm), TMPDIR: cwd },
    });
    t.match(
      findings.map(({ file, message }) => `${file} ${message}`).join('\n'),
      /^shop\/Chart.yaml .*grace is 10s.*$/,
      helm,
    );
    t.strictSame(
      problems.map(({ message }) => message),
      ['its file:// dependencies form a cycle'],
    );
  }
  t.strictSame(readdirSync(cwd, { recursive: true }), before);
});

t.test('what stands for workloads that were not read is listed, with the way to check it', async (t) => {
  const argo = (kind) => `apiVersion: argoproj.io/v1alpha1\nkind: ${kind}\nmetadata: {name: shop}\n`;
  const cwd = folderWith(t, {
    'argo.yaml': `${argo('Application')}---\n${argo('ApplicationSet')}---\n${argo('AppProject')}`,
    'flux.yaml':
      'apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web, namespace: flux}\nspec: {targetNamespace: shop}',
    'label.yaml': readFileSync(join(ROOT, 'test/wrong/placeholder-label.yaml')),
    'nginx.conf.tmpl': 'listen {{ .Port }};',
    'web.tpl': drain,
    'web.yaml.tmpl': template,
  });
  const { code, stdout } = await gracekeeper(['check', '.'], { cwd });
  const renderIt = 'render it, and pipe it to gracekeeper check -';
  t.equal(code, 0);
  t.strictSame(stdout.replace(/label.yaml:\d+/, 'label.yaml').split('\n'), [
    'Not checked',
    `  templated file web.tpl: ${renderIt}`,
    `  templated file web.yaml.tmpl: ${renderIt}`,
    '  Argo CD Application argo.yaml:1: argocd app manifests shop | gracekeeper check -',
    '  Argo CD ApplicationSet argo.yaml:5: for each of its Applications, pipe argocd app manifests NAME to gracekeeper check -',
    '  Flux HelmRelease flux.yaml:1: helm get manifest shop-web -n flux | gracekeeper check -',
    `  templated label label.yaml: it hides which Services select the pods; ${renderIt}`,
    '',
    'The program is unknown for 1 container, whose image was not read (see --images).',
    'No findings in 1 workload. Skipped 2 documents with no workload.',
    'Not checked: 2 templated files, 1 Argo CD Application, 1 Argo CD ApplicationSet, 1 Flux HelmRelease, 1 templated label.',
    '',
  ]);
  t.match((await gracekeeper(['check', 'flux.yaml'], { cwd })).stdout, /\nNo workload could be read in flux.yaml\.\n/);
});

t.test("an OpenShift Template is checked with its parameters' defaults, and never edited", async (t) => {
  const templateWith = (parameters) => `apiVersion: v1
kind: Template
parameters: ${parameters}
objects:
- apiVersion: v1
  kind: DeploymentConfig
  metadata: {name: '\${NAME}-web'}
  spec:
    template:
      spec:
        terminationGracePeriodSeconds: \${{GRACE}}
        containers:
        - name: web
          lifecycle: {preStop: {exec: {command: [sleep, '\${WAIT}']}}}
`;
  const files = {
    'defaults.yaml': templateWith("[{name: NAME, value: shop}, {name: GRACE, value: '20'}, {name: WAIT, value: 45}]"),
    'no-grace.yaml': templateWith('[{name: GRACE}, {name: WAIT, value: 45}]'),
    'no-wait.yaml': templateWith("[{name: GRACE, value: '20'}, {name: WAIT, required: true}]"),
  };
  const cwd = folderWith(t, files);
  const { findings, skippedItems, problems } = await check([...Object.keys(files), '--fix'], { cwd });
  t.strictSame(
    findings.map(({ rule, workload, file, line }) => [rule, workload.name, file, line]),
    [['prestop-over-grace', 'shop-web', 'defaults.yaml', 14]],
  );
  t.strictSame(
    [problems, skippedItems.map(({ kind, path }) => `${kind} ${path}`)],
    [[], ['Template no-grace.yaml', 'Template no-wait.yaml']],
  );
  t.equal(readFileSync(join(cwd, 'defaults.yaml'), 'utf8'), files['defaults.yaml']);
  const injected = await gracekeeper(['inject', 'defaults.yaml'], { cwd });
  t.match(injected, { code: 0, stderr: /shop-web: It is left as it is/ });
  t.equal(injected.stdout, files['defaults.yaml']);
});

t.test("a failure in an included template is given without Helm's chain of includes", async (t) => {
  const cwd = folderWith(t, {
    'Chart.yaml': chartFile('a'),
    'templates/_size.tpl': '{{ define "size" }}{{ index .Values.sizes "min" }}{{ end }}',
    'templates/web.yaml': 'size: {{ include "size" . }}',
  });
  if (!requireTools(t, ['helm3'])) return;
  const { stderr } = await check(['.', '--render'], { cwd, env: pathWith('helm3') });
  t.match(stderr, /failed: template: a\/templates\/_size.tpl:1:\d+: .* error calling index/);
});

t.test('what cannot be rendered is named with its cause, and the rest is checked', async (t) => {
  if (!requireTools(t, ['helm3', 'helm4', 'kubectl'])) return;
  const cwd = folderWith(t, {
    'a/Chart.yaml': chartFile(
      'a',
      'dependencies: [{name: db, version: 1.0.0, repository: "https://charts.example"}]\n',
    ),
    'b2/Chart.yaml': chartFile('b2'),
    'b2/templates/other.yaml': '\nkey: {{ required "set a password" .Values.password }}',
    'b/Chart.yaml': chartFile('b'),
    'b/templates/secret.yaml': 'key: {{ required "set a password" .Values.password }}',
    'c/kustomization.yaml': 'resources: [gone.yaml]\n',
    'web.yaml': drain,
  });
  for (const helm of ['helm3', 'helm4']) {
    const { code, stderr, errors } = await check(['.', '--render'], { cwd, env: pathWith(helm, 'kubectl') });
    t.strictSame([code, errors], [2, [['web.yaml', 21]]], helm);
    t.match(
      stderr.trimEnd().split('\n'),
      exactLists([
        /^a\/Chart.yaml: the chart's dependencies are missing; run helm dependency build in its folder$/,
        /^b\/Chart.yaml: helm template failed: .*set a password\. .*--values FILE \(and in b2\/Chart.yaml\)$/,
        /^c\/kustomization.yaml: kubectl kustomize failed: "?accumulating .*gone.yaml/,
      ]),
    );
  }
  const { code, stderr } = await check(['.', '--render'], { cwd, env: { PATH: cwd } });
  t.equal(code, 2);
  t.strictSame(stderr.split('\n'), [
    'a/Chart.yaml: --render needs helm, which is not on the PATH (and in b/Chart.yaml, b2/Chart.yaml)',
    'c/kustomization.yaml: --render needs kubectl, which is not on the PATH',
    '',
  ]);
});

t.test("a folder's name stays a name, in the printed command and under --render", async (t) => {
  if (!requireTools(t, ['helm'])) return;
  const name = `--it's $(exit 9); a chart`;
  const cwd = folderWith(t, { [`${name}/Chart.yaml`]: chartFile('shop'), [`${name}/templates/web.yaml`]: template });
  const env = pathWith('helm');
  t.strictSame((await check(['.', '--render'], { cwd, env })).errors, [[`${name}/templates/web.yaml`, null]]);
  const [{ command }] = (await check(['.'], { cwd })).skippedItems;
  const script = `gracekeeper() { "$NODE" "$BIN" "$@"; }; ${command}`;
  const typed = await run(['/bin/sh', '-c', script], {
    cwd,
    env: { ...env, NODE: process.execPath, BIN },
    mayFail: true,
  });
  t.match(typed, { code: 1, stdout: /prestop-over-grace/ });
});

t.test('a renderer that hangs, or prints without end, is stopped', async (t) => {
  const folder = folderWith(t, { helm: '#!/bin/sh\nif [ "$2" = ./hangs ]; then exec sleep 60; else exec yes; fi\n' });
  chmodSync(join(folder, 'helm'), 0o755);
  t.intercept(process, 'env', { value: { PATH: folder + delimiter + process.env.PATH } });
  await t.rejects(render(helmTemplate('hangs'), 0.2), { message: 'helm template took longer than the limit of 0.2s' });
  await t.rejects(render(helmTemplate('prints')), { message: 'helm template printed more than the limit of 64 MiB' });
});
