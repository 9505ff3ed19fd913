// The fact `revisions`. A cluster's old templates are too many to watch, so one workload's are listed when they matter.
import { once } from 'node:events';
import * as z from 'zod';
import { messageOf } from '../../base/errors.js';
import { valueAt } from '../../base/path.js';
import type { Revisions, Workload } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { labelSelectorSchema, toQuery } from '../../base/label-selector.js';
import { ownerReferencesSchema } from '../../kube/owner-references.js';
import { CONTROLLER_REVISIONS, REPLICA_SETS, resourcePath } from '../../kube/resources.js';

/** This leaves time to answer within a second, the shortest timeout that a webhook can have. */
const WAIT_MS = 800;
/** Parsing the answer holds up other reviews. Ten revisions of a usual workload take a twentieth of this. */
const MAX_BYTES = 4 * 1024 * 1024;
const MAX_VALUES = 50_000;

const listSchema = z.object({
  items: z.array(z.looseObject({ metadata: z.object({ ownerReferences: ownerReferencesSchema }) })).nullable(),
});

/** Reads the revision history of a Deployment, StatefulSet or DaemonSet. It never rejects. */
export async function readRevisions(client: Client, workload: Workload): Promise<Revisions> {
  const signal = AbortSignal.timeout(WAIT_MS);
  const tooSlow = { failure: `the API server did not answer within ${WAIT_MS} ms` };
  const listed = listTemplates(client, workload, signal).then(
    (templates) => ({ templates }),
    (error: unknown) => (signal.aborted ? tooSlow : { failure: messageOf(error) }),
  );
  // The signal ends a call, but not a wait for credentials.
  return Promise.race([listed, once(signal, 'abort').then(() => tooSlow)]);
}

async function listTemplates(
  client: Client,
  { kind, namespace, uid, object }: Workload,
  signal: AbortSignal,
): Promise<unknown[]> {
  if (!namespace || !uid) return [];
  const [resource, templatePath] =
    kind === 'Deployment' ? [REPLICA_SETS, ['spec', 'template']] : [CONTROLLER_REVISIONS, ['data', 'spec', 'template']];
  const labelSelector = toQuery(labelSelectorSchema.parse(valueAt(object, ['spec', 'selector'])));
  // Version 0 is served from the API server's cache, where a current list would read the whole namespace from etcd.
  const options = { query: { labelSelector, resourceVersion: 0 }, maxBytes: MAX_BYTES, maxValues: MAX_VALUES, signal };
  const { items } = await client.get(resourcePath(resource, namespace), listSchema, options);
  return (items ?? [])
    .filter(({ metadata }) => metadata.ownerReferences.some((owner) => owner.controller && owner.uid === uid))
    .map((item) => valueAt(item, templatePath));
}
