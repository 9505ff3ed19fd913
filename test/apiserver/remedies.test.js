import t from 'tap';
import { applyEdits } from '#lib/core/index.js';
import { startApiServer } from '../support/apiserver.js';
import { faultySamples } from '../support/faulty-samples.js';
import { findingsOf } from '../support/workloads.js';

const GROUPS = { v1: '/api/v1', 'apps/v1': '/apis/apps/v1', 'batch/v1': '/apis/batch/v1' };

t.test('the API server accepts what each remedy makes, and knows every field of it', async (t) => {
  const server = await startApiServer(t);
  if (!server) return;
  const namespace = await server.createNamespace('shop');
  const { minor } = await server.get('/version');
  const kubernetesVersion = { major: 1, minor: Number.parseInt(minor, 10) };
  for (const [name, object, facts] of faultySamples) {
    for (const { rule, remedy } of findingsOf(object, { kubernetesVersion, ...facts })) {
      if (remedy.kind === 'manual') continue;
      const mended = applyEdits(object, remedy.edits);
      const collection = `${GROUPS[mended.apiVersion]}/namespaces/${namespace}/${mended.kind.toLowerCase()}s`;
      const { status, body } = await server.request('POST', `${collection}?dryRun=All&fieldValidation=Strict`, {
        ...mended,
        metadata: { ...mended.metadata, namespace },
      });
      t.equal(status, 201, `${name}: ${rule}`, { refusal: body.message });
    }
  }
});
