import { chmodSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import YAML from 'yaml';
import { BIN, example, folderWith, gracekeeper, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';

const broker = example('hung-poststart');
const service = "# the way in\nkind:   Service\napiVersion: 'v1'\nmetadata: {name: broker}   # odd, and left so\n";
const inject = (input, args = []) => gracekeeper(['inject', '-', ...args], { input });
const objectsOf = (text) => YAML.parseAllDocuments(text).map((document) => document.toJS());
const isInjected = (object) => object.spec?.template.spec.initContainers?.[0].name === 'gracekeeper';

t.test('it only adds to a workload, and leaves other documents as they were', async (t) => {
  const input = `${service}---\n${broker}---\n# the end\n`;
  const { code, stdout, stderr } = await inject(input);
  t.equal(code, 0);
  t.strictSame(stderr.replaceAll('StatefulSet messaging/broker: ', '').split('\n'), [
    `The postStart of "broker" gets a timeout of 300s (kill), because it is the policy's default. Each kill doubles it, up to 2400s. It is handed over to a startup probe, so a delete does not wait for it.`,
    'The preStop of "broker" gets a timeout of 60s (detach), because the hook keeps the whole grace period that it had.',
    'Grace goes from 60s to 70s, which adds 10s for the app to act on SIGTERM.',
    '',
  ]);
  t.ok(stdout.startsWith(`${service}---\n`) && stdout.endsWith('---\n# the end\n'));

  const output = stdout.split('\n');
  let next = 0;
  const changed = input.split('\n').filter((line) => {
    const at = output.indexOf(line, next);
    if (at >= 0) next = at + 1;
    return at < 0;
  });
  t.strictSame(changed, ['      terminationGracePeriodSeconds: 60', '                command: [brokerctl, drain]']);

  const { lifecycle } = objectsOf(stdout)[1].spec.template.spec.containers[0];
  t.match(lifecycle.preStop.exec.command.join(' '), /^\/.gracekeeper\/gracekeeper-hook run .* -- brokerctl drain$/);
  t.equal((await inject(stdout)).stdout, stdout, 'a second run changes nothing');
  t.equal((await gracekeeper(['check', '-'], { input: stdout })).code, 0, 'the error is gone');
});

t.test('what needs no limit, or has opted out, comes back byte for byte', async (t) => {
  const optedOut = broker.replace('labels: {app: broker}', 'labels: {app: broker, gracekeeper.dev/inject: disabled}');
  for (const input of [example('graceful').replaceAll('\n', '\r\n'), optedOut])
    t.equal((await inject(input)).stdout, input);
});

t.test('it says which hook it could not limit, and why', async (t) => {
  const { stderr } = await inject(broker.replace('      containers:', '      os: {name: windows}\n$&'));
  t.match(stderr, /StatefulSet messaging\/broker: .*Windows/);
});

t.test('JSON is a v1 List of every object, with 64-bit numbers exact', async (t) => {
  const limit = 'apiVersion: example.test/v1\nkind: Limit\nmaximum: 9223372036854775807\n';
  const { stdout } = await inject(`${service}---\n---\n${broker}---\n${limit}`, ['--format', 'json']);
  const list = JSON.parse(stdout);
  t.match(list, { apiVersion: 'v1', kind: 'List', items: { length: 3 } });
  t.strictSame(list.items[1], objectsOf((await inject(broker)).stdout)[0]);
  t.match(stdout, '"maximum": 9223372036854775807\n');
});

t.test('a folder becomes one stream that kubectl reads', async (t) => {
  if (!requireTools(t, ['kubectl'])) return;
  const json = JSON.stringify(YAML.parse(broker));
  const cwd = folderWith(t, {
    'a.json': `${json}\n${json}`,
    'b.yaml': service.trim(),
    'c.yaml': broker,
    'values.yaml': 'a: 1',
  });
  const { stdout: input } = await gracekeeper(['inject', '.'], { cwd });
  const template = '-ojsonpath={.kind}:{..initContainers[0].name} ';
  const { stdout } = await run([tool('kubectl'), 'label', '--local', '-f-', template, 'a=b'], { input });
  t.equal(stdout, 'StatefulSet:gracekeeper StatefulSet:gracekeeper Service: StatefulSet:gracekeeper ');
});

t.test('JSON that joins a YAML stream means the same to kubectl', async (t) => {
  if (!requireTools(t, ['kubectl'])) return;
  const value = String.raw`"\ud83d\ude00 a\/b \\/ \u0007 ${'\x7f\x85'}"`;
  const cwd = folderWith(t, {
    'a.json': `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": ${value}}}`,
    'b.yaml': service,
  });
  const { stdout: input } = await gracekeeper(['inject', '.'], { cwd });
  const { stdout } = await run([tool('kubectl'), 'label', '--local', '-f-', '-ojsonpath={.data.text}', 'a=b'], {
    input,
  });
  t.equal(stdout, JSON.parse(value));
});

t.test('with any bad input it prints nothing, so that half a release is never applied', async (t) => {
  t.match(await inject(`${broker}---\na:\n\tb: 1\n`), { code: 2, stdout: /^$/, stderr: /^<stdin>:\d+: a tab/ });
});

t.test('an object with no apiVersion or no kind is an error, and is not dropped', async (t) => {
  const cwd = folderWith(t, {
    'a.yaml': service.replace('apiVersion', 'apiversion'),
    'b.yaml': service.replace('kind', 'Kind'),
    'c.yaml': broker,
    'Chart.yaml': 'apiVersion: v2\nname: shop\n',
  });
  t.strictSame(await gracekeeper(['inject', '.'], { cwd }), {
    code: 2,
    stdout: '',
    stderr: 'a.yaml:2: apiVersion: is missing\nb.yaml:2: kind: is missing\n',
  });
});

t.test('flow style with bare keys and pairs is injected too', async (t) => {
  const input = `[a: &a 1, ${JSON.stringify(YAML.parse(broker)).replace('"lifecycle":', '"volumeMounts", $&')}]`;
  const { code, stdout } = await inject(input);
  t.equal(code, 0);
  t.ok(isInjected(objectsOf(stdout)[0][1]));
});

t.test('a layout that cannot be edited in place is written afresh, and that is said', async (t) => {
  // The anchor goes with the empty list, but an alias of it stands under a key that a later one hides.
  const input = `${broker}      volumes: &none []\nhidden: *none\nhidden: again\n`;
  const { code, stdout, stderr } = await inject(input);
  t.equal(code, 0);
  t.match(stderr, 'could not be edited in place');
  t.ok(isInjected(objectsOf(stdout)[0]));
});

for (const helm of ['helm3', 'helm4']) {
  t.test(`it is a post-renderer for ${helm}`, async (t) => {
    if (!requireTools(t, [helm])) return;
    const cwd = folderWith(t, {
      'chart/Chart.yaml': 'apiVersion: v2\nname: broker\nversion: 1.0.0\n',
      'chart/templates/broker.yaml': broker,
      'chart/templates/service.yaml': service,
      'policy.yaml': 'injection: {image: registry.example/hook:1}',
      'bin/gracekeeper': '#!/bin/sh\nexec "$NODE" "$BIN" "$@"\n',
    });
    chmodSync(join(cwd, 'bin/gracekeeper'), 0o755);
    const PATH = join(cwd, 'bin') + delimiter + process.env.PATH;
    const env = { PATH, HOME: cwd, NODE: process.execPath, BIN };
    if (helm === 'helm4')
      await run([tool(helm), 'plugin', 'install', join(ROOT, 'examples/helm-post-renderer')], { env });
    const args = helm === 'helm3' ? ['--post-renderer-args', 'inject', '--post-renderer-args', '-'] : [];
    args.push('--post-renderer-args=--policy=' + join(cwd, 'policy.yaml'));
    const { stdout } = await run([tool(helm), 'template', 'chart', '--post-renderer', 'gracekeeper', ...args], {
      cwd,
      env,
    });
    t.match(stdout, 'registry.example/hook:1');
    const kinds = objectsOf(stdout).map((object) => [object.kind, isInjected(object)]);
    t.strictSame(Object.fromEntries(kinds), { Service: false, StatefulSet: true });
  });
}
