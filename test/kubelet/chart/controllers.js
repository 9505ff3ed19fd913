// What Kubernetes' own controllers can still do while no replica answers and the webhooks fail closed. That rests on the
// chart's matchConditions, which name the controllers' accounts.
import { busybox } from '../../support/cluster.js';
import { idling } from '../../support/hooked-pod.js';
import { waitFor } from '../../support/wait.js';

const NAMESPACE = 'controlled';
const at = (api, resource) => `/${api}/namespaces/${NAMESPACE}/${resource}`;
const DEPLOYMENTS = at('apis/apps/v1', 'deployments');
const CRON_JOBS = at('apis/batch/v1', 'cronjobs');
const SCALED = {
  deployment: DEPLOYMENTS,
  statefulset: at('apis/apps/v1', 'statefulsets'),
  replicationcontroller: at('api/v1', 'replicationcontrollers'),
};

/** Only the DaemonSet's selector will ever match the node: that a pod is created is all that matters here. */
const template = (app, { labels, spec } = {}) => ({
  metadata: { labels: { app, ...labels } },
  spec: { nodeSelector: { runs: app }, containers: [{ name: 'app', image: busybox, command: idling() }], ...spec },
});

/** Makes a workload of each kind, with no pod yet, while the webhook is up. Resolves with the tests for its outage. */
export async function controllerTests(cluster) {
  await cluster.createNamespace(NAMESPACE);
  const create = (path, name, spec) => cluster.send('POST', path, { metadata: { name }, spec });
  function createScaled(path, app, options) {
    const selector = path === SCALED.replicationcontroller ? { app } : { matchLabels: { app } };
    return create(path, app, { replicas: 0, selector, template: template(app, options) });
  }
  for (const [app, path] of Object.entries(SCALED)) await createScaled(path, app);
  await createScaled(DEPLOYMENTS, 'deleted');
  await createScaled(DEPLOYMENTS, 'injected', { labels: { 'gracekeeper.dev/inject': 'enabled' } });
  await create(at('apis/apps/v1', 'daemonsets'), 'daemonset', {
    selector: { matchLabels: { app: 'daemonset' } },
    template: template('daemonset'),
  });
  const job = { spec: { template: template('cronjob', { spec: { restartPolicy: 'Never' } }) } };
  await create(CRON_JOBS, 'cronjob', { schedule: '@yearly', jobTemplate: job });

  const scaleUp = (path, app) => cluster.send('PATCH', `${path}/${app}/scale`, { spec: { replicas: 1 } });
  const podOf = (app) =>
    waitFor(`a pod of ${app}`, async () => (await cluster.get(at('api/v1', `pods?labelSelector=app=${app}`))).items[0]);
  const scaling = Object.entries(SCALED).map(([app, path]) => [
    `a ${app} scales up`,
    (t) => t.resolves(scaleUp(path, app).then(() => podOf(app))),
  ]);

  return {
    ...Object.fromEntries(scaling),
    async 'a daemonset gets a pod on a new node'(t) {
      await cluster.send('PATCH', '/api/v1/nodes/node', { metadata: { labels: { runs: 'daemonset' } } });
      await t.resolves(podOf('daemonset'));
    },
    async 'a cronjob starts its job, and that its pod'(t) {
      // The controller makes up for a run that it has missed, at once.
      const lastScheduleTime = new Date(Date.now() - 400 * 86_400_000);
      await cluster.send('PATCH', `${CRON_JOBS}/cronjob/status`, { status: { lastScheduleTime } });
      await t.resolves(podOf('cronjob'));
    },
    async 'the garbage collector ends a delete in the foreground'(t) {
      await cluster.send('DELETE', `${DEPLOYMENTS}/deleted`, { propagationPolicy: 'Foreground' });
      await t.resolves(waitFor('the Deployment to go', async () => !(await cluster.get(`${DEPLOYMENTS}/deleted`))));
    },
    async 'a pod that is to be injected has to wait'(t) {
      await scaleUp(DEPLOYMENTS, 'injected');
      const { message } = await waitFor('the refusal', async () => {
        const { status } = await cluster.get(`${DEPLOYMENTS}/injected`);
        return status.conditions.find(({ type }) => type === 'ReplicaFailure');
      });
      t.match(message, 'failed calling webhook "pod.inject.gracekeeper.dev"');
      await cluster.send('DELETE', `${DEPLOYMENTS}/injected`);
    },
  };
}
