// Finds the policy and the reach of the Gracekeeper that is installed in the cluster. The search starts from the webhook
// configuration, which only an administrator can make, so that no tenant's Deployment is taken for the install.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { defaultPolicy, parsePolicy, type Facts, type Policy } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { ApiError } from '../../kube/errors.js';
import { labelSelectorSchema, matchesLabels, type Requirement } from '../../base/label-selector.js';
import { resourcePath } from '../../kube/resources.js';
import { readOneValue } from '../../manifests/read/document.js';
import type { PolicyOrigin } from '../../report/result.js';
import { Lister, orRefusal } from './lister.js';

const CONFIGURATIONS = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  plural: 'validatingwebhookconfigurations',
};
const DEPLOYMENTS = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments' };
const WEBHOOK_NAME = 'validate.gracekeeper.dev';
const POLICY_ANNOTATION = 'gracekeeper-policy';
const NAME_LABEL = 'kubernetes.io/metadata.name';

const stringMap = z.record(z.string(), z.string()).default({});

const webhookSchema = z.object({
  name: z.string(),
  clientConfig: z.object({ service: z.object({ namespace: z.string(), name: z.string() }).optional() }),
  namespaceSelector: labelSelectorSchema,
});
const configurationSchema = z.object({ webhooks: z.array(webhookSchema).default([]) });
const deploymentSchema = z.object({
  spec: z.object({ template: z.object({ metadata: z.object({ annotations: stringMap }) }) }),
});

/** What the command line says of the install. Each part that is given is used in place of the cluster's own. */
export interface GivenSettings {
  readonly policy?: Policy | undefined;
  /** The file that `policy` was read from. */
  readonly policyFile?: string | undefined;
  /** Namespaces that the webhook never sees, so that nothing there is injected or refused. */
  readonly webhookExcludes?: readonly string[] | undefined;
}

/** The policy under which a cluster is audited, where it came from, and which namespaces the webhook sees. */
export interface AuditSettings {
  readonly policy: Policy;
  readonly origin: PolicyOrigin;
  readonly webhookSees: (namespace: string, labels: Facts['namespaceLabels']) => boolean;
}

/** The policy that was chosen, with the webhook's namespaceSelector if that could be read. */
type Chosen = Omit<AuditSettings, 'webhookSees'> & { readonly selector?: readonly Requirement[] };

export async function readSettings(client: Client, given: GivenSettings, signal?: AbortSignal): Promise<AuditSettings> {
  const { policy, policyFile = 'a file', webhookExcludes } = given;
  const { selector: installed, ...chosen }: Chosen = policy
    ? { policy, origin: { source: 'file', description: `Used the policy in ${policyFile}, which --policy names.` } }
    : await readInstall(client, signal);
  const selector = (webhookExcludes ? undefined : installed) ?? [
    { key: NAME_LABEL, operator: 'NotIn', values: [...(webhookExcludes ?? ['kube-system'])] },
  ];
  return { ...chosen, webhookSees: (name, labels) => selector.every((one) => holds(one, name, labels)) };
}

async function readInstall(client: Client, signal: AbortSignal | undefined): Promise<Chosen> {
  const webhooks: z.infer<typeof webhookSchema>[] = [];
  const [refused] = await new Lister(client, { namespace: undefined, signal }).eachOf([undefined], {
    resource: CONFIGURATIONS,
    schema: configurationSchema,
    visit: (configuration) => webhooks.push(...configuration.webhooks.filter(({ name }) => name === WEBHOOK_NAME)),
  });
  if (refused) return byDefault(`an install is found through ${CONFIGURATIONS.plural}, and ${refused.reason}`);
  const [webhook, another] = webhooks;
  if (!webhook) return byDefault("Gracekeeper's webhook is not installed");
  if (another) return byDefault(`Gracekeeper is installed ${webhooks.length} times`);

  const { clientConfig, namespaceSelector: selector } = webhook;
  if (!clientConfig.service) return { ...byDefault("Gracekeeper's webhook runs outside the cluster"), selector };
  return { ...(await readInstalledPolicy(client, clientConfig.service, signal)), selector };
}

/** The chart gives the webhook's Deployment the name of its Service. */
async function readInstalledPolicy(
  client: Client,
  { namespace, name }: { namespace: string; name: string },
  signal: AbortSignal | undefined,
): Promise<Chosen> {
  const where = `Deployment ${namespace}/${name}`;
  const answer = await orRefusal(client.get(resourcePath(DEPLOYMENTS, namespace, name), deploymentSchema, { signal }));
  if (answer instanceof ApiError) {
    const why = answer.status === 403 ? 'you may not get it' : answer.message;
    return byDefault(`the installed one is in ${where}, and ${why}`);
  }
  const text = answer.spec.template.metadata.annotations[POLICY_ANNOTATION];
  if (text === undefined) return byDefault(`${where} has no annotation ${POLICY_ANNOTATION}`);
  try {
    const policy = parsePolicy(readOneValue(text) ?? {});
    return { policy, origin: { source: 'installed', description: `Used the installed policy, from ${where}.` } };
  } catch (error) {
    if (!(error instanceof GracekeeperError)) throw error;
    return byDefault(`this release cannot read the one in ${where}, which may be of a later release`);
  }
}

function byDefault(reason: string): Chosen {
  const description = `Used the default policy, because ${reason}. Give another with --policy.`;
  return { policy: defaultPolicy, origin: { source: 'default', description } };
}

/** Of a namespace whose labels could not be read, only the name is known, and a condition on any other label holds. */
function holds(requirement: Requirement, name: string, labels: Facts['namespaceLabels']): boolean {
  if (!labels && requirement.key !== NAME_LABEL) return true;
  return matchesLabels([requirement], { ...labels, [NAME_LABEL]: name });
}
