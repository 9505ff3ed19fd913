import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { gracekeeper } from '../support/cli.js';
import { busybox, startCluster } from '../support/cluster.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';

const modeLabel = 'gracekeeper.dev/mode';

/** The first line of a case names the finding that it must get. */
const cases = readdirSync('test/cases')
  .filter((file) => file.endsWith('.yaml'))
  .map((file) => {
    const text = readFileSync(`test/cases/${file}`, 'utf8');
    const [, rule, severity] = /^# expect: (\S+) (\S+)/.exec(text);
    return { file, rule, severity, object: parse(text) };
  });
const origins = cases.filter(({ file }) => file.startsWith('origin-'));

function deploymentOf({ metadata, spec }) {
  const labels = { app: metadata.name };
  const template = { metadata: { labels }, spec };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec: { selector: { matchLabels: labels }, template } };
}

function jobOf({ metadata, spec }) {
  const template = { spec: { ...spec, restartPolicy: 'Never' } };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: { template } };
}

/** A pod in each form that Kubernetes allows: a Deployment's template may not have a deadline. */
const formsOf = (pod) => [pod, jobOf(pod), ...(pod.spec.activeDeadlineSeconds ? [] : [deploymentOf(pod)])];

t.test('admission on a real cluster', async (t) => {
  const cluster = await startCluster(t);
  if (!cluster) return;
  const webhook = await startWebhook(cluster);
  for (const mode of ['audit', 'enforce', 'strict']) await cluster.createNamespace(mode, { [modeLabel]: mode });

  const apply = (object, namespace, ...flags) =>
    cluster.apply(object, { args: [`--namespace=${namespace}`, ...flags], mayFail: true });
  const dryRun = (object, namespace) => apply(object, namespace, '--dry-run=server');
  const warned = (rule) => ({ code: 0, stderr: new RegExp(`^Warning: ${rule}: `, 'm') });
  const refused = (rule) => ({ code: 1, stderr: new RegExp(`denied the request:[^]*${rule}: `) });
  const silent = { code: 0, stderr: /^$/ };
  const unmentioned = (rule) => ({ code: 0, stderr: new RegExp(`^(?![^]*${rule}: )`) });

  await t.test('each of the five reports gets its finding, and kubectl shows all but notes', async (t) => {
    t.equal(origins.length, 5);
    for (const { file, rule, severity, object } of origins) {
      const { findings } = JSON.parse((await gracekeeper(['check', `test/cases/${file}`, '--format=json'])).stdout);
      t.match(
        findings.find((finding) => finding.rule === rule),
        { severity },
        `check ${file}`,
      );
      for (const form of formsOf(object)) {
        t.match(
          await dryRun(form, 'default'),
          severity === 'note' ? unmentioned(rule) : warned(rule),
          `${file} as a ${form.kind}`,
        );
      }
    }
    t.equal(await cluster.get('pods,deployments,jobs'), undefined, 'a dry run creates nothing');
  });

  await t.test('enforce refuses every case that is an error, and no other', async (t) => {
    for (const { file, rule, severity, object } of cases) {
      for (const form of file.startsWith('origin-') ? formsOf(object) : [object]) {
        // An error is applied in earnest; the others name images that do not exist.
        const result = await (severity === 'error' ? apply(form, 'enforce') : dryRun(form, 'enforce'));
        const expected = { error: refused(rule), warning: warned(rule), note: { code: 0 } }[severity];
        t.match(result, expected, `${file} as a ${form.kind}`);
      }
    }
    t.equal(
      await cluster.get('pods,deployments,statefulsets,jobs', '--namespace=enforce'),
      undefined,
      'nothing that was refused exists',
    );
  });

  await t.test('audit says nothing, and strict refuses warnings too', async (t) => {
    for (const { file, rule, severity, object } of origins) {
      t.match(await dryRun(object, 'audit'), silent, `${file} in audit`);
      t.match(
        await dryRun(object, 'strict'),
        severity === 'note' ? { stderr: unmentioned(rule).stderr } : refused(rule),
        `${file} in strict`,
      );
    }
  });

  await t.test('a Deployment with an error that was there before enforce', async (t) => {
    const namespace = await cluster.createNamespace('shop');
    const kubectl = (...args) => cluster.kubectl([`--namespace=${namespace}`, ...args]);
    const app = {
      name: 'app',
      image: busybox,
      command: ['sleep', '3600'],
      lifecycle: { preStop: { exec: { command: ['sleep', '5'] } } },
    };
    const deployment = (name, container = app) =>
      deploymentOf({ metadata: { name }, spec: { terminationGracePeriodSeconds: 1, containers: [container] } });
    /** Resolves with the pods' names once exactly `count` exist, all of them running and none among `gone`. */
    const running = (count, gone = []) =>
      waitFor(`${count} running pods`, async () => {
        const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/pods`);
        const fresh = items.filter(
          ({ metadata, status }) => status.phase === 'Running' && !gone.includes(metadata.name),
        );
        return items.length === count && fresh.length === count && fresh.map(({ metadata }) => metadata.name);
      });

    t.match(await apply(deployment('old'), namespace), warned('prestop-over-grace'), 'is admitted under warn');
    await running(1);
    await kubectl('label', 'namespace', namespace, `${modeLabel}=enforce`);
    await waitFor('the label to take effect', async () => (await dryRun(deployment('new'), namespace)).code === 1);
    t.match(await apply(deployment('new'), namespace), refused('prestop-over-grace'), 'could not be created now');

    await kubectl('scale', 'deployment/old', '--replicas=2');
    t.equal((await running(2)).length, 2, 'scales with kubectl scale');
    await kubectl('patch', 'deployment/old', '--patch={"spec":{"replicas":3}}');
    const scaled = await running(3);
    t.equal(scaled.length, 3, 'scales by an update of its own');

    await kubectl('delete', 'pod', scaled[0], '--wait=false');
    const replaced = await running(3, [scaled[0]]);
    t.equal(replaced.filter((name) => !scaled.includes(name)).length, 1, 'has a deleted pod replaced');

    await kubectl('rollout', 'restart', 'deployment/old');
    t.equal((await running(3, replaced)).length, 3, 'rolls out a new ReplicaSet');

    const postStart = { exec: { command: ['sh', '-c', 'until [ -e /tmp/warm ]; do sleep 1; done'] } };
    const worse = deployment('old', { ...app, lifecycle: { ...app.lifecycle, postStart } });
    t.match(await apply(worse, namespace), refused('poststart-unbounded'), 'may not gain a second error');

    await kubectl('delete', 'deployment/old');
    t.strictSame(await running(0), [], 'can be deleted');
  });

  await t.test('with maxGracePeriodSeconds 120, ten minutes of grace is refused', async (t) => {
    await webhook.stop();
    await webhook.unregister();
    await startWebhook(cluster, { policy: { maxGracePeriodSeconds: 120 } });
    const { object } = origins.find(({ file }) => file === 'origin-ten-minutes-of-grace.yaml');
    for (const form of formsOf(object)) t.match(await dryRun(form, 'enforce'), refused('grace-over-limit'), form.kind);
  });
});
