import t from 'tap';
import { parseDuration } from '#lib/base/duration.js';
import { parsePolicy } from '#lib/index.js';
import { formatPath } from '#lib/base/path.js';
import { defaultPolicy, parseKubernetesVersion } from '#lib/core/index.js';

t.test('every key is optional', async (t) => {
  for (const empty of [undefined, null, {}, { rules: null, injection: null }])
    t.strictSame(parsePolicy(empty), defaultPolicy);
  t.strictSame(parsePolicy({ mode: 'enforce', injection: { postStartTimeout: 90 } }), {
    ...defaultPolicy,
    mode: 'enforce',
    injection: { ...defaultPolicy.injection, postStartTimeout: '90' },
  });
});

t.test('a fault is named by its key', async (t) => {
  const rows = [
    [{ everywhere: true }, 'unknown key "everywhere": did you mean "injection.everywhere"?'],
    [{ injection: { mode: 'warn' } }, 'unknown key "injection.mode": did you mean "mode"?'],
    [{ mod: 'warn' }, 'unknown key "mod": did you mean "mode"?'],
    [{ maxGrace: 1 }, 'did you mean "maxGracePeriodSeconds"?'],
    [{ injection: { poststartTimeout: '5s' } }, 'did you mean "injection.postStartTimeout"?'],
    [{ exemptions: { namespace: [] } }, 'did you mean "exemptions.namespaces"?'],
    [{ rules: { 'stuck-terminate': 'note' } }, 'did you mean "rules.stuck-terminating"?'],
    [{ rules: { 'hook-failed': false } }, '"rules.hook-failed" must be one of error, warning, note, disabled'],
    [{ mode: 'Enforce' }, '"mode" must be one of audit, warn, enforce, strict'],
    [{ version: 2 }, '"version" must be 1'],
    [{ maxGracePeriodSeconds: '120' }, '"maxGracePeriodSeconds" must be a whole number'],
    [{ exemptions: { users: 'root' } }, '"exemptions.users" must be a list'],
    [{ injection: { postStartTimeout: '0s' } }, '"injection.postStartTimeout" must be a duration'],
    [{ injection: true }, '"injection" must be a mapping'],
    [['mode'], 'the policy must be a mapping'],
    [{ mod: 1, provider: 'aws' }, /"mod".*; "provider"/],
  ];
  for (const [policy, message] of rows) {
    t.throws(() => parsePolicy(policy), { code: 'invalid-policy', message }, JSON.stringify(policy));
  }
});

t.test('durations', async (t) => {
  t.strictSame(['90', '90s', '5m', '1m30s', '1.5h', '500ms'].map(parseDuration), [90, 90, 300, 90, 5400, 0.5]);
  for (const text of ['', '-1', '5 m', '1d', '1m30', 's', '1e3', '99999999999h'])
    t.equal(parseDuration(text), undefined, text);
});

t.test('Kubernetes versions', async (t) => {
  t.strictSame(parseKubernetesVersion('v1.29.4-gke.1043002'), { major: 1, minor: 29, patch: 4 });
  t.strictSame(parseKubernetesVersion('1.30'), { major: 1, minor: 30 });
  t.equal(parseKubernetesVersion('latest'), undefined);
});

t.test('field paths are written as Kubernetes writes them', async (t) => {
  t.equal(formatPath(['spec', 'containers', 0, 'name']), 'spec.containers[0].name');
  t.equal(formatPath(['metadata', 'labels', 'a.io/b']), 'metadata.labels[a.io/b]');
});
