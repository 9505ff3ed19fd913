import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import t from 'tap';
import { allowedPlugin } from '#lib/kube/kuberc.js';
import { folderWith, gracekeeper } from '../support/cli.js';

const login = '#!/bin/sh\n: >"$0.ran"\nexit 3\n';
const folder = folderWith(t, { 'bin/login': login, 'downloads/login': login });
const [onPath, elsewhere] = ['bin/login', 'downloads/login'].map((path) => join(folder, path));
for (const path of [onPath, elsewhere]) chmodSync(path, 0o755);

const preference = (credentialPluginPolicy, credentialPluginAllowlist) =>
  JSON.stringify({
    apiVersion: 'kubectl.config.k8s.io/v1beta1',
    kind: 'Preference',
    credentialPluginPolicy,
    credentialPluginAllowlist,
  });

function allowed(command, kuberc, env) {
  writeFileSync(join(folder, 'kuberc'), kuberc);
  return allowedPlugin(command, { KUBERC: join(folder, 'kuberc'), PATH: join(folder, 'bin'), ...env });
}

t.test('a kuberc with no limit, or one that is turned off, allows any plugin', async (t) => {
  for (const kuberc of ['', preference(), preference(''), preference('AllowAll')])
    t.equal(allowed('login', kuberc), 'login', kuberc);
  for (const env of [{ KUBERC: 'off' }, { KUBECTL_KUBERC: 'false' }])
    t.equal(allowed('login', preference('DenyAll'), env), 'login', JSON.stringify(env));
});

t.test('an allowlist names files, by path or through PATH', async (t) => {
  for (const key of ['command', 'name']) {
    const listing = (entry) => preference('Allowlist', [{ [key]: 'other' }, { [key]: entry }]);
    for (const entry of ['login', onPath]) {
      for (const command of ['login', onPath]) t.equal(allowed(command, listing(entry)), onPath);
      t.throws(() => allowed(elsewhere, listing(entry)), /downloads.login" is not allowed by .*Allowlist in .*kuberc/);
    }
    t.throws(() => allowed('other', listing('login')), /"other" was not found/);
  }
  t.throws(() => allowed('login', preference('Allowlist', [{}])), /is not allowed/);
  t.throws(() => allowed('login', preference('DenyAll')), /is not allowed by credentialPluginPolicy: DenyAll/);
});

t.test('a kuberc that cannot be read allows nothing', async (t) => {
  t.throws(() => allowed('login', preference('Deny')), /cannot read the kuberc .*credentialPluginPolicy/s);
  t.throws(() => allowed('login', preference(undefined, [{ name: 'other' }])), /needs credentialPluginPolicy/);
  t.throws(() => allowed('login', '{'), /cannot read the kuberc/);
  t.throws(() => allowed('login', '', { KUBERC: join(folder, 'missing') }), /ENOENT/);
});

t.test('the command line keeps to ~/.kube/kuberc', async (t) => {
  const config = JSON.stringify({
    'current-context': 'a',
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1:1' } }],
    users: [{ name: 'a', user: { exec: { apiVersion: 'client.authentication.k8s.io/v1', command: 'login' } } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  });
  function audit(kuberc) {
    const HOME = folderWith(t, { '.kube/config': config, '.kube/kuberc': kuberc });
    return gracekeeper(['audit'], { env: { HOME, PATH: [join(folder, 'bin'), process.env.PATH].join(delimiter) } });
  }
  t.match(await audit(preference('DenyAll')), { code: 2, stderr: '"login" is not allowed' });
  t.notOk(existsSync(`${onPath}.ran`));
  t.match(await audit(preference('Allowlist', [{ command: 'login' }])), { code: 2, stderr: 'exit code 3' });
  t.ok(existsSync(`${onPath}.ran`));
});
