// `gracekeeper rehearse` on a real kubelet, with real programs.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { WRAPPER_IMAGE } from '#lib/base/version.js';
import { BIN } from '../support/cli.js';
import { startCluster } from '../support/cluster.js';
import { requireTools } from '../support/tools.js';
import { waitFor } from '../support/wait.js';
import { importWrapperImage, startWebhook } from '../support/webhook.js';
import { causes, imagesOfCauses } from './rehearse/causes.js';
import * as pods from './rehearse/programs.js';
import { hasFields } from '../support/lists.js';

const { container, deployment, imageName, withPrograms } = pods;
const EXIT_CODES = { clean: 0, faulty: 1, unknown: 2 };
const ports = [{ containerPort: 8080 }];
const hook = (name, ...command) => ({ lifecycle: { [name]: { exec: { command } } } });

const cluster = requireTools(t, [...pods.PROGRAM_TOOLS, 'script']) && (await startCluster(t));
if (cluster) {
  await importWrapperImage(cluster);
  await pods.importImages(cluster, imagesOfCauses(await pods.buildGoServer(cluster.folder)));
  await t.test('with nothing installed', async (t) => {
    t.jobs = 5;
    for (const test of [tellsCausesApart, isolatesTheCopy, sharesTheNode, explainsNoStart, cleansUp, refusesOnce])
      t.test(test.name, test);
  });
  await t.test('with the webhook', withTheWebhook);
}

function argumentsOf(namespace, target, more) {
  const file =
    typeof target === 'string' ? undefined : join(cluster.folder, `${namespace}-${target.metadata.name}.json`);
  if (file) writeFileSync(file, JSON.stringify(target));
  return ['rehearse', file ? `--filename=${file}` : target, `--namespace=${namespace}`, ...more];
}

function unaided(namespace, target, ...more) {
  return argumentsOf(namespace, target, ['--yes', `--wrapper-image=${WRAPPER_IMAGE}`, ...more]);
}

function rehearse(namespace, target, ...more) {
  return pods.gracekeeper(cluster, unaided(namespace, target, '--format=json', ...more));
}

async function onTerminal(args, input) {
  const command = [process.execPath, BIN, ...args].map((word) => `'${word}'`).join(' ');
  const options = { mayFail: true, input, env: { NO_COLOR: '1' } };
  return (await cluster.run(['--net', 'script', '-qec', command, '/dev/null'], options)).stdout;
}

async function copiesIn(namespace) {
  const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/pods`);
  return items.filter(({ metadata }) => metadata.annotations?.['gracekeeper.dev/rehearsal']);
}

function summary({ code, json, stderr }) {
  return json ? [code, json.verdict, json.findings.map(({ rule }) => rule)] : stderr;
}

async function tellsCausesApart(t) {
  const namespace = await cluster.createNamespace('causes');
  const results = await pods.inTurns(causes(), 3, async ({ name, spec, args = [], rules, ...expected }) => {
    const result = await rehearse(namespace, deployment(name, spec), ...args);
    const verdict = expected.verdict ?? (rules.length > 0 ? 'faulty' : 'clean');
    t.strictSame(summary(result), [EXIT_CODES[verdict], verdict, rules], name, { printed: result.stdout });
    return [name, result];
  });
  const { shell, graceful, abrupt, 'failing-hook': failingHook } = Object.fromEntries(results);
  t.strictSame(
    shell.json.moments.map(({ text }) => text),
    ['SIGTERM went to sh, which has no handler for it; node did not hear it', 'port 8080 closed', 'killed by SIGKILL'],
  );
  hasFields(t, shell.json.stop, { graceSeconds: 4, containers: [{ name: 'app', exitCode: 137, outcome: 'killed' }] });
  t.equal(shell.json.stop.containers.length, 1, "the stop leaves out the observer's containers");
  t.ok(graceful.json.requests.inFlight > 0 && graceful.json.requests.answered >= graceful.json.requests.inFlight);
  t.equal(graceful.json.requests.cut, 0);
  t.ok(abrupt.json.requests.cut > 0);
  t.notMatch(failingHook.stdout + failingHook.stderr, 'password 42', "a hook's output is not in the JSON");
  t.strictSame(await copiesIn(namespace), [], 'no copy is left');
}

async function isolatesTheCopy(t) {
  const namespace = await cluster.createNamespace('isolation');
  const api = `/api/v1/namespaces/${namespace}`;
  const spec = { containers: [container('abrupt-go', { ports, lifecycle: { preStop: { sleep: { seconds: 1 } } } })] };
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'web' } };
  await cluster.apply(
    [
      deployment('web', spec, { replicas: 1 }),
      { ...service, spec: { selector: { app: 'web' }, ports: [{ port: 8080 }] } },
    ],
    { args: ['-n', namespace] },
  );
  const original = await waitFor('the pod to be ready', async () =>
    (await cluster.get(`${api}/pods`)).items.find(({ status }) => status.containerStatuses?.[0].ready),
  );
  const slices = `/apis/discovery.k8s.io/v1/namespaces/${namespace}/endpointslices`;
  const endpoints = cluster.spawn(['kubectl', 'get', '--raw', `${slices}?watch=true&resourceVersion=0`]);
  const stops = cluster.spawn([process.execPath, BIN, 'stops', '--watch', '--format=json', '-n', namespace]);
  await waitFor('stops to watch', () => stops.output().includes('atching'));

  const { name } = original.metadata;
  await waitFor('the watch on endpoints', () => endpoints.output().includes(name));
  const result = await rehearse(namespace, `pod/${name}`, `--set-image=app=${imageName('go')}`, '--request=8080/slow');
  t.strictSame(summary(result), [0, 'clean', []], '--set-image proves a fix');
  const seen = endpoints
    .output()
    .trim()
    .split('\n')
    .flatMap((line) => JSON.parse(line).object.endpoints ?? []);
  const ofCopy = seen.filter(({ targetRef }) => targetRef.name === result.json.stop.pod);
  t.ok(ofCopy.length > 0, 'the copy keeps the label by which its Service selects it');
  t.strictSame(
    ofCopy.filter(({ conditions }) => conditions.ready || conditions.serving),
    [],
    'but never serves',
  );
  const { items } = await cluster.get(`${api}/pods`);
  t.strictSame(
    items.map(({ metadata }) => [metadata.name, metadata.deletionTimestamp]),
    [[name, undefined]],
  );

  await cluster.send('DELETE', `${api}/pods/${name}`);
  await waitFor("the original's stop", () => stops.output().includes(`"pod":"${name}"`));
  t.notMatch(stops.output(), 'rehearsal', "the copy's stop does not count");
  await Promise.all([stops.stop(), endpoints.stop()]);
}

async function sharesTheNode(t) {
  const namespace = await cluster.createNamespace('anti-affinity');
  const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'web' } } };
  const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
  const web = deployment('web', { containers: [container('go')], affinity }, { replicas: 1 });
  await cluster.apply(web, { args: ['-n', namespace] });
  const items = async () => (await cluster.get(`/api/v1/namespaces/${namespace}/pods`)).items;
  await waitFor('the pod to have the only node', async () => (await items())[0].spec.nodeName);
  t.strictSame(summary(await rehearse(namespace, 'deploy/web', '--start-timeout=90s')), [0, 'clean', []]);
}

async function explainsNoStart(t) {
  const namespace = await cluster.createNamespace('no-start');
  const failing = container('quick-worker', hook('postStart', 'sh', '-c', 'echo "password $((6 * 7))"; exit 3'));
  const manifest = deployment('hook', withPrograms({ containers: [failing], terminationGracePeriodSeconds: 1 }));
  const args = argumentsOf(namespace, manifest, [`--wrapper-image=${WRAPPER_IMAGE}`]);
  const shown = await onTerminal(args, 'y\n');
  t.match(shown, /Go on\? \[y\/N\][^]*Created the copy[^]*The postStart of "app" failed with exit code 3/);
  t.match(shown, /The postStart of "app" printed:\s+password 42/, 'a terminal shows what the hook printed');

  const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'missing' } }];
  const reader = container('graceful', {
    command: ['sh', '-c', 'read -r line < /data/file || { echo "password $((6 * 7))"; exit 4; }'],
    volumeMounts: [{ name: 'data', mountPath: '/data' }],
  });
  const { code, stdout } = await pods.gracekeeper(
    cluster,
    unaided(namespace, deployment('claim', withPrograms({ containers: [reader], volumes }))),
  );
  t.equal(code, 2);
  t.match(stdout, /"app" ended by itself, with exit code 4[^]*shown only on a terminal[^]*Cannot tell/);
  t.notMatch(stdout, /password|warning/, 'a pipe gets neither its log nor a finding');
  t.strictSame(await copiesIn(namespace), []);
}

async function cleansUp(t) {
  const namespace = await cluster.createNamespace('interrupted');
  const start = (name, fields, ...more) => {
    const spec = withPrograms({ containers: [container('quick-worker', fields)], terminationGracePeriodSeconds: 2 });
    return cluster.spawn([process.execPath, BIN, ...unaided(namespace, deployment(name, spec), ...more)]);
  };
  const hasStarted = (name) => async () => {
    const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events`);
    return items.some(
      ({ reason, involvedObject: of }) =>
        reason === 'Started' && of.name.startsWith(name) && of.fieldPath === 'spec.containers{app}',
    );
  };

  const hung = start('hung', hook('postStart', 'sleep', '600'));
  await waitFor('the postStart to hang', hasStarted('hung'));
  t.equal((await hung.stop('SIGINT')).code, 2);
  t.match(hung.output(), 'The rehearsal was interrupted.');
  t.strictSame(await copiesIn(namespace), [], 'Ctrl-C leaves nothing, even during a hung postStart');

  const killed = start('killed', { readinessProbe: { tcpSocket: { port: 1 } } }, '--start-timeout=25s');
  await waitFor('the copy to start', hasStarted('killed'));
  await killed.stop('SIGKILL');
  const hasEnded = ({ status }) => status.containerStatuses.every(({ state }) => state.terminated);
  const { status } = await waitFor('the copy to stop by itself', async () =>
    (await copiesIn(namespace)).find((pod) => pod.status.reason && hasEnded(pod)),
  );
  t.equal(status.reason, 'DeadlineExceeded', 'after kill -9 the copy stops at its deadline');
}

async function refusesOnce(t) {
  const namespace = await cluster.createNamespace('refusals');
  const spec = { containers: [container('go')] };
  const refusal = async (args) => {
    const { code, stderr } = await pods.gracekeeper(cluster, args);
    return `${code} ${stderr.trim().split('\n').at(-1)}`;
  };
  const web = deployment('web', spec);
  const recreated = { ...deployment('single', spec), spec: { ...web.spec, strategy: { type: 'Recreate' } } };
  t.match(
    await refusal(unaided(namespace, deployment('host', { ...spec, hostNetwork: true }))),
    /^2 .*sets hostNetwork/,
  );
  t.match(await refusal(unaided(namespace, recreated)), /^2 .*without --allow-side-effects: its strategy is Recreate/);
  t.match(await refusal(argumentsOf(namespace, web, [`--wrapper-image=${WRAPPER_IMAGE}`])), /^2 .*agree with --yes/);
  t.match(await refusal(argumentsOf(namespace, web, ['--yes'])), /^2 .*no webhook .* --wrapper-image/);

  const podSelector = { matchLabels: { app: 'web' } };
  const peers = { selector: { app: 'web' }, publishNotReadyAddresses: true, ports: [{ port: 80 }] };
  await cluster.apply(
    [
      { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'shut' }, spec: { podSelector } },
      { apiVersion: 'v1', kind: 'Service', metadata: { name: 'peers' }, spec: peers },
    ],
    { args: ['-n', namespace] },
  );
  t.match(await refusal(unaided(namespace, web)), /^2 .*Service peers would select .* NetworkPolicy shut would not/);
  t.strictSame(await copiesIn(namespace), []);
}

async function withTheWebhook(t) {
  const namespace = await cluster.createNamespace('guarded', { 'pod-security.kubernetes.io/enforce': 'restricted' });
  const kubectl = (...args) => cluster.kubectl([...args, '-n', namespace]);
  const securityContext = {
    runAsNonRoot: true,
    allowPrivilegeEscalation: false,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  };
  const resources = { requests: { cpu: '50m', memory: '64Mi' }, limits: { cpu: '500m', memory: '128Mi' } };
  const server = (fields) => ({ containers: [container('go', { ports, securityContext, resources, ...fields })] });
  const labels = { 'gracekeeper.dev/inject': 'enabled', 'gracekeeper.dev/drain-delay': '2s' };
  const request = { lifecycle: { postStart: { sleep: { seconds: 1 } }, preStop: { httpGet: { port: 8080 } } } };
  const hard = { 'requests.cpu': '1', 'requests.memory': '1Gi', 'limits.cpu': '2', 'limits.memory': '1Gi' };
  await cluster.apply(
    [
      deployment('malformed', server(hook('preStop', '/bin/sh -c "sleep 5"'))),
      deployment('delayed', server(request), { metadata: { labels } }),
      { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'quota' }, spec: { hard } },
    ],
    { args: ['-n', namespace] },
  );
  await kubectl('label', 'namespace', namespace, 'gracekeeper.dev/mode=enforce');
  await kubectl('create', 'rolebinding', 'editor', '--clusterrole=edit', `--serviceaccount=${namespace}:default`);
  const token = (await kubectl('create', 'token', 'default')).stdout.trim();
  const kubeconfig = join(cluster.folder, 'editor.kubeconfig');
  const clusters = [{ name: 'c', cluster: { server: cluster.url, 'certificate-authority': cluster.caFile } }];
  const contexts = [{ name: 'c', context: { cluster: 'c', user: 'u' } }];
  const users = [{ name: 'u', user: { token } }];
  writeFileSync(kubeconfig, JSON.stringify({ 'current-context': 'c', clusters, contexts, users }));
  const asEditor = (target) =>
    pods.gracekeeper(cluster, argumentsOf(namespace, target, ['--yes', '--format=json', `--kubeconfig=${kubeconfig}`]));

  const webhook = await startWebhook(cluster);
  const [malformed, delayed] = await Promise.all([asEditor('deploy/malformed'), asEditor('deployment/delayed')]);
  t.strictSame(summary(malformed), [1, 'faulty', ['hook-failed']], 'with the edit role, restricted, and under enforce');
  t.strictSame(summary(delayed), [0, 'clean', []]);
  const { graceSeconds, containers } = delayed.json.stop;
  t.equal(graceSeconds, 32, 'the copy is injected as the real pods are');
  t.ok(containers[0].hooks.find((run) => run.hook === 'preStop').seconds >= 2, 'and waits out its drain delay');

  await webhook.stop();
  await startWebhook(cluster, { policy: { exemptions: { allowIgnoreAnnotation: false } } });
  const refused = await asEditor('deploy/malformed');
  t.equal(refused.code, 2);
  t.match(refused.stderr, /the cluster refuses the copy: .*hook-malformed/, 'where ignore is off, it is refused');
}
