import t from 'tap';
import { startApiServer } from '../support/apiserver.js';
import { startWebhook } from '../support/webhook.js';
import { waitFor } from '../support/wait.js';
import { deploymentOf } from '../webhook/costly.js';

const POLICY = { mode: 'enforce', maxGracePeriodSeconds: 600 };
const DEPLOYMENTS = '/apis/apps/v1/namespaces/default/deployments';

/** The API server writes each `<` as six bytes, so an object that it can store makes a review of 8 MiB. */
function specOf(length, terminationGracePeriodSeconds) {
  const env = [{ name: 'PADDING', value: '<'.repeat(length) }];
  const livenessProbe = { tcpSocket: { port: 80 }, terminationGracePeriodSeconds: 86400 };
  const args = Array(40_000).fill('');
  return { terminationGracePeriodSeconds, containers: [{ name: 'web', image: 'web', args, env, livenessProbe }] };
}

await t.test('under failurePolicy Ignore, too large a review is no way past the limit on grace', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  const webhook = await startWebhook(api, { policy: POLICY, failurePolicy: 'Ignore' });
  async function verdict(method, path, object) {
    const { status, body } = await api.request(method, `${path}?dryRun=All`, object);
    return status < 300 ? 'passed' : /grace-over-limit: grace is/.test(body.message) ? 'denied' : body.message;
  }

  const create = (grace) =>
    verdict('POST', '/api/v1/namespaces/default/pods', { metadata: { name: 'web' }, spec: specOf(1_400_000, grace) });
  t.equal(await create(86400), 'denied');
  t.equal(await create(undefined), 'passed', "a probe's grace period is not taken for the pod's");

  await api.send('POST', DEPLOYMENTS, deploymentOf(specOf(700_000, 600)));
  const update = (grace) => verdict('PUT', `${DEPLOYMENTS}/costly`, deploymentOf(specOf(700_000, grace)));
  t.equal(await update(86400), 'denied');
  t.equal(await update(300), 'passed');

  const lines = () => webhook.process.output().match(/"namespace":"default".*"gaveUp":"too-large"/g);
  await t.resolves(waitFor('all five to be logged as given up on', () => lines()?.length === 5));
});
