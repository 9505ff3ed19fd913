// node test/released/make.js CHECKOUT    has a built checkout of a release write its fixtures. See README.md.
import { readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { load, loadAll } from 'js-yaml';
import { startApiServer } from '../support/apiserver.js';
import { installReportApi, reportsIn } from '../support/audit.js';
import { startCluster } from '../support/cluster.js';
import { run } from '../support/processes.js';
import { reportWith } from '../support/stops.js';
import { waitFor } from '../support/wait.js';
import { hooksOf, KUBERNETES_FOR_DELIVERY, OUTPUTS, registerWebhooks, SECRET_FLAGS, SECRET_PATH } from './fixtures.js';

const checkout = resolve(process.argv[2]);
const { version, bin, exports } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8'));
process.chdir(fileURLToPath(new URL(version, import.meta.url)));
const command = [process.execPath, join(checkout, bin.gracekeeper)];
const printed = async (args, input) => (await run([...command, ...args], { input, mayFail: true })).stdout;
const save = (file, value) => writeFileSync(file, `${JSON.stringify(value, null, 2)}\n`);

for (const [file, args] of Object.entries(OUTPUTS)) writeFileSync(file, await printed(args));
await printed(['check', '--write-baseline=baseline.json', 'inputs/workloads.yaml']);

const library = await import(pathToFileURL(join(checkout, exports['.'].default)));

const hooks = {};
for (const [delivery, kubernetes] of Object.entries(KUBERNETES_FOR_DELIVERY)) {
  const text = await printed(['inject', `--kubernetes-version=${kubernetes}`, 'inputs/pods.yaml']);
  writeFileSync(`injected-${delivery}.yaml`, text);
  for (const pod of loadAll(text)) {
    hooks[`${delivery}/${pod.metadata.name}`] = hooksOf(library.readWorkload(pod).workload);
  }
}
save('injected-hooks.json', hooks);

const api = await startApiServer();
try {
  const kubeconfig = `--kubeconfig=${api.kubeconfig}`;
  await api.createNamespace('shop');
  await installReportApi(api);
  await api.apply(load(readFileSync('inputs/audited.yaml', 'utf8')));
  await printed(['audit', '--namespace=shop', '--publish', kubeconfig]);
  save('published-report.json', (await reportsIn(api, 'shop'))[0]);
  save('published-report-owner.json', (await api.get('/apis/apps/v1/namespaces/shop/deployments')).items[0]);

  await registerWebhooks(api);
  api.spawn([...command, 'serve', '--host=127.0.0.1', '--port=0', kubeconfig, ...SECRET_FLAGS]);
  await waitFor('the certificate', async () => (await api.get(SECRET_PATH)).data);
  save('throwaway-key.secret.json', await api.get(SECRET_PATH));
} finally {
  await api.stop();
}

const cluster = await startCluster();
try {
  const wrapper = { '/gracekeeper-hook': join(checkout, 'dist/gracekeeper-hook') };
  await cluster.imageFromFiles(`localhost/gracekeeper-hook:${version}`, wrapper, { User: '65532:65532' });
  await cluster.send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: 'stopreports.gracekeeper.dev' },
    spec: load(readFileSync(join(checkout, 'charts/gracekeeper/files/stop-report-definition.yaml'), 'utf8')),
  });
  await cluster.createNamespace('shop');
  await cluster.apply(load(await printed(['inject', 'inputs/stopping.yaml'])));
  const watcher = cluster.spawn([...command, 'audit', '-A', '--interval=1h', '--record-stops']);
  await waitFor('the watcher', () => watcher.output().includes('watching pods'));
  await cluster.kubectl(['rollout', 'status', 'deployment/worker', '--namespace=shop']);
  await cluster.kubectl(['scale', 'deployment/worker', '--replicas=0', '--namespace=shop']);
  save('stop-report.json', await reportWith(cluster, 'shop', 'deployment-worker', 2));
  save('stop-report-owner.json', await cluster.get('/apis/apps/v1/namespaces/shop/deployments/worker'));
  save('stopped-pod.json', (await cluster.get('/api/v1/namespaces/shop/pods')).items[0]);
} finally {
  await cluster.stop();
}
