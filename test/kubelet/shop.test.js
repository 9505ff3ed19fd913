// A shop of 14 workloads, none of which sets a command. Each of the 12 faulty ones must get its cause and a fix that
// works, and the 2 healthy ones nothing false.
import t from 'tap';
import { WRAPPER_IMAGE } from '#lib/base/version.js';
import { startCluster } from '../support/cluster.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { importWrapperImage } from '../support/webhook.js';
import { imagesOfCauses } from './rehearse/causes.js';
import * as pods from './rehearse/programs.js';

const { container, deployment, withPrograms, withShell } = pods;
const ports = [{ containerPort: 8080 }];
const exec = (script) => ({ exec: { command: ['sh', '-c', script] } });
const delayed = { ports, lifecycle: { preStop: { sleep: { seconds: 5 } } } };
const hung = { lifecycle: { postStart: exec('until [ -e /warm ]; do sleep 1; done') } };
const spec = (containers, terminationGracePeriodSeconds = 30) =>
  withPrograms({ containers: [containers].flat(), terminationGracePeriodSeconds });
const service = (name) => ({
  ...{ apiVersion: 'v1', kind: 'Service', metadata: { name } },
  spec: { type: 'LoadBalancer', selector: { app: name }, ports: [{ port: 80, targetPort: 8080 }] },
});
const budget = (fields) => ({
  ...{ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: { name: 'ledger' } },
  spec: { selector: { matchLabels: { app: 'ledger' } }, ...fields },
});
const job = (name, pod) => ({
  ...{ apiVersion: 'batch/v1', kind: 'Job', metadata: { name } },
  spec: { template: { spec: withPrograms({ ...pod, restartPolicy: 'Never', terminationGracePeriodSeconds: 5 }) } },
});

/** The workloads that stop badly: each one's pod, what `check` and `rehearse` find, and the pod with their advice followed. */
const BAD_STOPS = () => {
  const [SHELL, SIGNAL] = ['shell-swallows-sigterm', 'stop-signal-mismatch'];
  const server = (image, grace) => spec(container(image, { ports }), grace);
  const noShell = (fields) => ({ containers: [container('go', { ports, ...fields })] });
  return [
    ['cart', server('deaf-node', 3), [], 'sigterm-unhandled', server('graceful')],
    ['orders', server('no-exec', 3), [SHELL], SHELL, server('with-exec')],
    ['search', server('shell-form', 3), [SHELL], SHELL, server('graceful')],
    ['mailer', spec(container('on-php-fpm'), 3), [SIGNAL], SIGNAL, spec(container('quick-worker'))],
    ['reports', spec(container('long-task'), 3), [], 'killed-at-end-of-grace', spec(container('long-task'))],
    [
      'gateway',
      noShell({ lifecycle: { preStop: exec('sleep 5') } }),
      ['hook-program-missing'],
      'hook-failed',
      noShell(delayed),
    ],
    [
      'api',
      { containers: [container('abrupt-go', { ports })] },
      ['no-drain-delay'],
      'requests-cut-at-stop',
      noShell(delayed),
    ],
  ];
};

const OTHERS = () => {
  const running = (name, pod, metadata) => deployment(name, pod, { replicas: 1, metadata });
  const worker = container('quick-worker');
  return [
    running('warmup', spec({ ...worker, ...hung, startupProbe: exec('true') }, 3)),
    running(
      'pair',
      spec(
        [
          { ...worker, ...hung },
          { ...worker, name: 'second' },
        ],
        3,
      ),
    ),
    job('export', { containers: [container('task'), { ...worker, name: 'proxy' }] }),
    running('ledger', spec(worker)),
    budget({ minAvailable: 1 }),
    running('archive', spec(worker), { finalizers: ['example.com/backup'] }),
    running('web', spec(container('graceful', delayed))),
    running('queue', spec(worker)),
    service('web'),
    service('api'),
  ];
};

const faultsIn = ({ json, stderr }, name) =>
  json?.findings
    .filter(({ severity, workload }) => severity !== 'note' && (!name || workload.name === name))
    .map(({ rule }) => rule) ?? stderr;

t.test('the shop', async (t) => {
  const cluster = requireTools(t, pods.PROGRAM_TOOLS) && (await startCluster(t));
  if (!cluster) return;
  const all = imagesOfCauses(await pods.buildGoServer(cluster.folder));
  const used = ['graceful', 'deaf-node', 'no-exec', 'with-exec', 'shell-form', 'quick-worker', 'go', 'abrupt-go'];
  const { files, config } = all.sigquit;
  const archives = await pods.importImages(cluster, {
    ...Object.fromEntries(used.map((name) => [name, all[name]])),
    'on-php-fpm': { files, config: { ...config, Env: [...config.Env, 'PHP_INI_DIR=/usr/local/etc/php'] } },
    'long-task': withShell({ Cmd: ['python', 'worker.py', '6'] }),
    task: withShell({ Cmd: ['true'] }),
  });
  await importWrapperImage(cluster);
  const shopWith = (replicas) => [
    ...BAD_STOPS().map(([name, pod]) => deployment(name, pod, { replicas })),
    ...OTHERS(),
  ];
  // A rehearsal needs no running pod.
  await cluster.apply(shopWith(0));

  const gracekeeper = (args, input) => pods.gracekeeper(cluster, [...args, '--format=json'], { input });
  const withArchives = Object.values(archives).map((archive) => `--image-archive=${archive}`);
  const check = (items) => gracekeeper(['check', '-', ...withArchives], { apiVersion: 'v1', kind: 'List', items });
  const rehearse = (args, input) =>
    gracekeeper(['rehearse', '--yes', `--wrapper-image=${WRAPPER_IMAGE}`, ...args], input);
  const podOf = (name) =>
    waitFor(`the pod of ${name}`, async () => {
      const { items } = await cluster.get('/api/v1/namespaces/default/pods');
      return items.find(({ metadata }) => metadata.name.startsWith(`${name}-`) && !metadata.name.includes('rehearsal'));
    });
  /** Resolves with the first finding of a rule that `why` gives, if it matches. */
  const whySays = (target, rule, pattern) =>
    waitFor(
      `why ${target} to say ${pattern}`,
      async () => {
        const { json, stdout } = await gracekeeper(['why', target]);
        const found = json.findings.find((one) => one.rule === rule && pattern.test(`${one.message} ${one.fix}`));
        return found ?? Promise.reject(new Error(stdout));
      },
      { intervalMs: 3000, seconds: 180 },
    );
  /** Deletes a workload's pod, runs the command that `why` then advises, and waits for the pod to go. */
  async function removeAsAdvised(name, pattern) {
    const pod = (await podOf(name)).metadata.name;
    await cluster.send('DELETE', `/apis/apps/v1/namespaces/default/deployments/${name}`);
    const { fix } = await whySays(pod, 'stuck-terminating', pattern);
    await cluster.run(['sh', '-c', /: (kubectl .*)$/.exec(fix)[1]]);
    await waitFor(`${pod} to go`, async () => !(await cluster.get(`/api/v1/namespaces/default/pods/${pod}`)));
  }

  t.jobs = 6;
  t.test('check reads the images, and finds nothing once its advice is followed', async (t) => {
    const found = await check(shopWith(2));
    for (const [name, , rules] of BAD_STOPS()) t.strictSame(faultsIn(found, name), rules, name);
    for (const name of ['web', 'queue']) t.strictSame(faultsIn(found, name), [], `${name} is healthy`);
    t.strictSame(faultsIn(found, 'ledger'), ['budget-blocks-drain']);
    const fixed = BAD_STOPS().map(([name, , , , pod]) => deployment(name, pod, { replicas: 2 }));
    t.strictSame(faultsIn(await check([...fixed, service('api')])), []);
  });

  t.test('rehearse names each cause, and proves each fix', async (t) => {
    const trials = [
      ...BAD_STOPS().flatMap(([name, , , rule, fixed]) => {
        const request = name === 'api' ? ['--request=8080/slow'] : [];
        return [
          [name, [`deploy/${name}`, ...request], undefined, [rule]],
          [`${name}, fixed`, ['--filename=-', ...request], deployment(name, fixed), []],
        ];
      }),
      ...['web', 'queue'].map((name) => [`${name} is healthy`, [`deploy/${name}`], undefined, []]),
    ];
    await pods.inTurns(trials, 4, async ([name, args, input, rules]) => {
      const result = await rehearse(args, input);
      t.strictSame([result.code, faultsIn(result)], [rules.length, rules], name, { printed: result.stdout });
    });
  });

  t.test('why frees the pods that a postStart holds', async (t) => {
    for (const name of ['warmup', 'pair']) {
      const { container } = await whySays(`deploy/${name}`, 'stuck-in-poststart', /postStart/);
      t.equal(container, 'app', name);
      await removeAsAdvised(name, /kubectl exec/);
    }
  });

  t.test('why names the helper that holds a Job, and the finalizer that holds a pod', async (t) => {
    const { fix } = await whySays('job/export', 'job-held-by-helper', /"proxy" still runs/);
    t.match(fix, /initContainers with restartPolicy: Always/);
    const proxy = container('quick-worker', { name: 'proxy', restartPolicy: 'Always' });
    await cluster.apply(job('fixed', { containers: [container('task')], initContainers: [proxy] }));
    const path = '/apis/batch/v1/namespaces/default/jobs/fixed';
    await waitFor('the fixed Job to complete', async () => (await cluster.get(path)).status.succeeded);
    await removeAsAdvised('archive', /"example.com\/backup" holds it/);
  });

  t.test('drain-check names the budget, and why finds nothing in a healthy workload', async (t) => {
    const isReady = async (name) => (await podOf(name)).status.containerStatuses?.[0].ready;
    for (const name of ['ledger', 'web', 'queue']) await waitFor(`${name} to be ready`, () => isReady(name));
    const status = async () =>
      (await cluster.get('/apis/policy/v1/namespaces/default/poddisruptionbudgets/ledger')).status;
    const drainCheck = () => gracekeeper(['drain-check', 'node', '--pod-selector=app=ledger']);
    await waitFor('the budget to count its pod', async () => (await status()).currentHealthy === 1);
    const blocked = await drainCheck();
    t.strictSame([blocked.code, faultsIn(blocked)], [1, ['budget-blocks-drain']]);
    t.match(blocked.json.findings[0].fix, /maxUnavailable: 1/);
    await cluster.apply(budget({ maxUnavailable: 1 }));
    await waitFor('the budget to allow an eviction', async () => (await status()).disruptionsAllowed === 1);
    t.equal((await drainCheck()).code, 0);
    await cluster.kubectl(['drain', 'node', '--pod-selector=app=ledger', '--dry-run=server', '--timeout=60s']);

    for (const name of ['web', 'queue']) {
      const answer = await gracekeeper(['why', `deploy/${name}`]);
      t.strictSame([answer.code, faultsIn(answer)], [0, []], name);
    }
  });
});
