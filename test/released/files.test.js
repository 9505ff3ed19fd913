// What each release printed, and what its users keep in files.
import { join } from 'node:path';
import jsonPatch from 'fast-json-patch';
import { load, loadAll } from 'js-yaml';
import t from 'tap';
import { inject, parsePolicy, readWorkload } from '#lib/index.js';
import { parseKubernetesVersion } from '#lib/core/index.js';
import { render } from '../support/chart.js';
import { gracekeeper } from '../support/cli.js';
import { run } from '../support/processes.js';
import { releasedWrapper } from '../support/released.js';
import { requireTools } from '../support/tools.js';
import { hooksOf, KUBERNETES_FOR_DELIVERY, OUTPUTS, releases } from './fixtures.js';

/** Each field of a value with its type, such as `.findings[].rule: string`. */
function fieldsOf(value, path = '') {
  if (Array.isArray(value)) return [`${path}: array`, ...value.flatMap((item) => fieldsOf(item, `${path}[]`))];
  if (value === null) return [`${path}: null`];
  if (typeof value !== 'object') return [`${path}: ${typeof value}`];
  return Object.entries(value).flatMap(([key, field]) => fieldsOf(field, `${path}.${key}`));
}

const asJson = (value) => JSON.parse(JSON.stringify(value));

t.setTimeout(300_000);
t.ok(releases.length > 0, 'there is a release to compare with');

for (const { version, folder, has, read, readAll } of releases) {
  t.test(`the output keeps every field of ${version}, and its type`, async (t) => {
    for (const [file, args] of Object.entries(OUTPUTS)) {
      const today = new Set(fieldsOf(loadAll((await gracekeeper(args, { cwd: folder })).stdout)));
      const lost = [...new Set(fieldsOf(readAll(file)))].filter((field) => !today.has(field));
      t.strictSame(lost, [], file);
    }
  });

  t.test(`a policy file of ${version} keeps its meaning`, async (t) => {
    t.hasStrict(parsePolicy(read('policy.yaml')), withoutRetiredKeys(read('policy.yaml')));
    const policy = `--policy=${join(folder, 'policy.yaml')}`;
    const { stdout } = await gracekeeper(['check', '--format=json', policy, join(folder, 'inputs/audited.yaml')]);
    t.equal(JSON.parse(stdout).findings.find(({ rule }) => rule === 'prestop-over-grace').severity, 'warning');
  });

  if (has('baseline.json')) {
    t.test(`a baseline of ${version} still covers its findings`, async (t) => {
      const args = ['check', '--format=json', '--baseline=baseline.json', 'inputs/workloads.yaml'];
      const { code, stdout } = await gracekeeper(args, { cwd: folder });
      t.hasStrict(
        { code, ...JSON.parse(stdout) },
        { code: 0, baseline: { matched: read('baseline.json').accepted.length } },
      );
    });
  }

  for (const [delivery, kubernetes] of Object.entries(KUBERNETES_FOR_DELIVERY)) {
    t.test(`pods that ${version} injected, with the delivery ${delivery}`, async (t) => {
      const pods = readAll(`injected-${delivery}.yaml`);
      for (const pod of pods) {
        const expected = read('injected-hooks.json')[`${delivery}/${pod.metadata.name}`];
        t.strictSame(asJson(hooksOf(readWorkload(pod).workload)), expected, `${pod.metadata.name} reads back`);
      }
      for (const pod of pods) {
        // A newer wrapper image would be a change, so the policy pins the pod's own.
        const policy = parsePolicy({ injection: { image: pod.spec.initContainers[0].image } });
        const context = { policy, kubernetesVersion: parseKubernetesVersion(kubernetes) };
        const { patch } = inject(readWorkload(pod).workload, context);
        // A later release may choose other default limits. An annotated limit is the author's.
        if (pod.metadata.name === 'annotated-limits') t.strictSame(patch, [], 'injecting again changes nothing');
        else keepsHooksAndTime(t, pod, patch);
      }
    });
  }

  t.test(`chart values of ${version} render`, async (t) => {
    if (!requireTools(t, ['helm3', 'helm4'])) return;
    const values = read('values.yaml');
    if (values.wrapperImage.tag === '0.1.0') {
      await t.rejects(render(values), /is the wrapper of 0\.1.* Remove wrapperImage\.tag/, 'after the upgrade step');
      delete values.wrapperImage.tag;
      delete values.policy.injection.image;
    }
    for (const helm of ['helm3', 'helm4']) {
      const objects = await render(values, { helm });
      const { replicas, template } = objects.named('Deployment', values.fullnameOverride).spec;
      t.equal(replicas, values.replicas, helm);
      t.hasStrict(
        parsePolicy(load(template.metadata.annotations['gracekeeper-policy'])),
        withoutRetiredKeys(values.policy),
        helm,
      );
    }
  });
}

function withoutRetiredKeys(policy) {
  const kept = structuredClone(policy);
  delete kept.injection.wrapperVersion;
  return kept;
}

/** Injecting again wraps no hook twice, adds no second sidecar, and shortens no limit. */
function keepsHooksAndTime(t, pod, patch) {
  const again = jsonPatch.applyPatch(structuredClone(pod), patch).newDocument;
  const [before, after] = [pod, again].map((object) => hooksOf(readWorkload(object).workload));
  const handlers = (hooks) => hooks.map(({ handler }) => handler);
  const seconds = ({ limit }) => limit?.seconds ?? Infinity;
  t.strictSame(handlers(after), handlers(before), 'injecting again keeps the hooks');
  t.equal(again.spec.initContainers.length, 1, 'and the one sidecar');
  const shortened = after.filter((hook, index) => before[index].limit && seconds(hook) < seconds(before[index]));
  t.strictSame(shortened, [], 'and shortens no limit');
}

t.test("0.2.0's wrapper builds from the history", async (t) => {
  const wrapper = await releasedWrapper(t);
  if (wrapper) t.equal((await run([wrapper, 'version'])).stdout, '0.2.0\n');
});
