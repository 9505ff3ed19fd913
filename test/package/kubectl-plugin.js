import { readFileSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { startApiServer } from '../support/apiserver.js';
import { example } from '../support/cli.js';
import { run } from '../support/processes.js';
import { tool } from '../support/tools.js';

/** `cwd` is a folder in which npm has installed the package, and which has a faulty web.yaml. */
export async function testKubectlPlugin(t, cwd) {
  const api = await startApiServer(t);
  if (!api) return;
  const bin = join(cwd, 'node_modules/.bin');
  // With no kubeconfig of its own, a command reaches the API server only through the flags.
  const env = { PATH: [bin, dirname(process.execPath)].join(delimiter), KUBECONFIG: join(cwd, 'none') };
  const options = { cwd, env, mayFail: true };
  const plugin = (...args) => run([tool('kubectl'), 'gracekeeper', ...args], options);

  await t.test('help and hints name the command as it was typed', async (t) => {
    writeFileSync(join(cwd, 'gracekeeper check.yaml'), 'kind: {{ .Values.kind }}\n  name: {{ x }}\n');
    for (const [args, hint] of [
      [['--help'], 'Usage: NAME [options] [command]'],
      [['audit', '--help'], 'Usage: NAME audit [options]'],
      [['check', 'web.yaml'], 'a rule: NAME rules prestop-over-grace'],
      [['check', 'web.yaml', '--fix-rule=none'], '"NAME rules" lists them'],
      [['check', 'gracekeeper check.yaml'], 'helm template CHART | NAME check -'],
      [['rules'], 'Run `NAME rules RULE`'],
      [['rules', 'stuck-in-poststart'], '`NAME why'],
      [['stops', `--kubeconfig=${api.kubeconfig}`], '"NAME stops --watch"'],
    ]) {
      const [typed, plain] = await Promise.all([plugin(...args), run([join(bin, 'gracekeeper'), ...args], options)]);
      t.match(typed.stdout + typed.stderr, hint.replace('NAME', 'kubectl gracekeeper'), args.join(' '));
      t.match(plain.stdout + plain.stderr, hint.replace('NAME', 'gracekeeper'));
      t.equal(typed.code, plain.code, 'the exit code comes through');
      t.notMatch(typed.stderr, 'kubectl gracekeeper check.yaml', "a file's name stays as it is");
    }
  });

  await t.test('kubectl completes its commands', async (t) => {
    const { stdout } = await run([tool('kubectl'), '__complete', 'gracekeeper', 'che'], options);
    t.match(stdout, /^check\t.*\n:4\n$/);
  });

  await t.test("kubectl's flags choose the cluster and the namespace, before or after the command", async (t) => {
    for (const namespace of ['shop', 'blog']) {
      await api.createNamespace(namespace);
      await api.apply(example('slow-drain').replace('namespace: shop', `namespace: ${namespace}`));
    }
    const config = JSON.parse(readFileSync(api.kubeconfig, 'utf8'));
    config.contexts.push({ name: 'blogger', context: { ...config.contexts[0].context, namespace: 'blog' } });
    writeFileSync(join(cwd, 'config'), JSON.stringify(config));
    for (const [line, namespaces] of [
      ['audit --kubeconfig config', []],
      ['audit --kubeconfig config --context blogger', ['blog']],
      ['audit --kubeconfig=config -n=shop', ['shop']],
      ['--kubeconfig config --context=blogger audit', ['blog']],
      ['--kubeconfig=config --context blogger -n shop audit', ['shop']],
      ['-nshop audit --kubeconfig config', ['shop']],
      ['-A --kubeconfig config audit', ['blog', 'shop']],
    ]) {
      const { stdout } = await plugin(...line.split(' '), '--format=json');
      const seen = new Set(JSON.parse(stdout).findings.map(({ workload }) => workload.namespace));
      t.strictSame([...seen].sort(), namespaces, line);
    }
    const release = await plugin('--kubeconfig', 'config', '-n', 'shop', 'release', 'pod/absent');
    t.match(release, { code: 2, stderr: /absent/ });
    t.match(await plugin('--context', 'blogger'), { code: 2, stderr: /^Usage: kubectl gracekeeper/ });
  });
}
