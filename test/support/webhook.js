import { existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { INJECT_LABEL, MODE_LABEL, WRAPPER_IMAGE_PATH } from '#lib/core/workload/keys.js';
import { WRAPPER_IMAGE } from '#lib/base/version.js';
import { BIN } from './cli.js';
import { run } from './processes.js';
import { waitFor } from './wait.js';

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const configurations = '/apis/admissionregistration.k8s.io/v1';
const kinds = ['validatingwebhookconfigurations', 'mutatingwebhookconfigurations'];
const probeNamespace = 'webhook-probe';

/** Puts a wrapper's binary on a cluster's node, as an image like the project's own. */
export function importWrapper(cluster, image, binary) {
  const config = { Entrypoint: [WRAPPER_IMAGE_PATH], User: '65532:65532' };
  return cluster.imageFromFiles(image, { [WRAPPER_IMAGE_PATH]: binary }, config);
}

/** Puts the wrapper on a cluster's node, as the image that the default policy names. Needs `go` if it is not built. */
export async function importWrapperImage(cluster) {
  const binary = inProject('dist/gracekeeper-hook');
  if (!existsSync(binary)) await run([process.execPath, inProject('scripts/build-wrapper.js')], { cwd: inProject('') });
  await importWrapper(cluster, WRAPPER_IMAGE, binary);
}

/**
 * Starts `serve` beside a cluster or an API server, registers it, and resolves once requests reach it. It fails
 * closed unless told otherwise, so that no test passes because the webhook was never asked.
 */
export async function startWebhook(target, { policy = {}, args = [], failurePolicy = 'Fail' } = {}) {
  const folder = mkdtempSync(join(target.folder, 'webhook-'));
  const [certificate, key, policyFile] = ['tls.crt', 'tls.key', 'policy.yaml'].map((name) => join(folder, name));
  writeFileSync(policyFile, JSON.stringify(policy));
  await run([
    ...'openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=gracekeeper'.split(' '),
    ...['-addext', 'subjectAltName=IP:127.0.0.1', '-out', certificate, '-keyout', key],
  ]);

  const webhook = {
    port: 0,
    /** The running `serve`, as `start` of processes.js returns it. */
    process: undefined,
    /** Ends the process and leaves it registered, as an outage would. */
    stop: () => webhook.process.stop('SIGKILL'),
    /** Starts it again on the same port. */
    async start() {
      await launch();
      await waitUntilAsked(target);
    },
    unregister: () => Promise.all(kinds.map((kind) => target.send('DELETE', `${configurations}/${kind}/gracekeeper`))),
  };

  async function launch() {
    const child = target.spawn([
      ...[process.execPath, BIN, 'serve', '--host=127.0.0.1'],
      ...[`--port=${webhook.port}`, `--kubeconfig=${target.kubeconfig}`, `--policy=${policyFile}`],
      ...[`--tls-cert=${certificate}`, `--tls-key=${key}`, ...args],
    ]);
    const listening = () => /^.*"msg":"listening".*\n/m.exec(child.output())?.[0];
    await waitFor('serve to listen', () => child.exitCode !== null || listening());
    if (child.exitCode !== null) throw new Error(`serve exited: ${child.output()}`);
    Object.assign(webhook, { process: child, port: JSON.parse(listening()).port });
  }

  if (target.importImage) await importWrapperImage(target);
  if (!(await target.get(`/api/v1/namespaces/${probeNamespace}`))) {
    await target.createNamespace(probeNamespace, { [MODE_LABEL]: 'warn', [INJECT_LABEL]: 'enabled' });
  }
  await launch();
  await register(target, { port: webhook.port, caBundle: readFileSync(certificate, 'base64'), failurePolicy });
  await waitUntilAsked(target);
  return webhook;
}

async function register(target, { port, caBundle, failurePolicy }) {
  const rule = (group, resources) => ({
    apiGroups: [group],
    apiVersions: ['v1'],
    resources,
    operations: ['CREATE', 'UPDATE'],
  });
  const webhook = (name, route, fields) => ({
    name: `${name}.gracekeeper.dev`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    failurePolicy,
    clientConfig: { url: `https://127.0.0.1:${port}/${route}`, caBundle },
    ...fields,
  });
  const label = (operator, ...values) => ({ matchExpressions: [{ key: INJECT_LABEL, operator, values }] });
  const injecting = { rules: [rule('', ['pods'])], reinvocationPolicy: 'IfNeeded' };
  const rules = [
    rule('', ['pods', 'replicationcontrollers']),
    rule('apps', ['daemonsets', 'deployments', 'replicasets', 'statefulsets']),
    rule('batch', ['cronjobs', 'jobs']),
  ];
  const webhooks = [
    [webhook('validate', 'validate', { rules })],
    [
      webhook('pod.inject', 'mutate', { ...injecting, objectSelector: label('In', 'enabled', 'observe') }),
      webhook('namespace.inject', 'mutate', {
        ...injecting,
        objectSelector: label('NotIn', 'enabled', 'observe', 'disabled'),
        namespaceSelector: label('In', 'enabled', 'observe'),
      }),
    ],
  ];
  for (const [index, kind] of kinds.entries()) {
    await target.request('DELETE', `${configurations}/${kind}/gracekeeper`);
    const configuration = { metadata: { name: 'gracekeeper' }, webhooks: webhooks[index] };
    await target.send('POST', `${configurations}/${kind}`, configuration);
  }
}

/** The API server learns of a webhook through a watch. This pod draws both a warning and an injection. */
function waitUntilAsked(target) {
  const lifecycle = { postStart: { exec: { command: ['/opaque'] } } };
  const pod = { metadata: { name: 'probe' }, spec: { containers: [{ name: 'app', image: 'probe', lifecycle }] } };
  return waitFor('the API server to call both webhooks', async () => {
    const path = `/api/v1/namespaces/${probeNamespace}/pods?dryRun=All`;
    const { status, body, warnings } = await target.request('POST', path, pod);
    if (status !== 201) throw new Error(body.message);
    return body.spec.initContainers !== undefined && warnings.length > 0;
  });
}
