// What the chart must say again, because Helm cannot read it from the source.
import { readFileSync } from 'node:fs';
import t from 'tap';
import { WORKLOAD_KINDS } from '#lib/core/workload/kinds.js';
import { defaultPolicy } from '#lib/core/index.js';
import { chart, render } from '../support/chart.js';
import { requireTools } from '../support/tools.js';

const builtIn = WORKLOAD_KINDS.filter((kind) => kind.builtIn);
const groupOf = ({ apiVersion }) => apiVersion.split('/').at(-2) ?? '';
const resources = builtIn.map((kind) => `${groupOf(kind)}/${kind.plural}`).sort();
const resourcesOf = (rules) =>
  rules.flatMap((rule) => rule.apiGroups.flatMap((group) => rule.resources.map((name) => `${group}/${name}`))).sort();

t.test('the chart names the built-in workload kinds', { timeout: 120_000 }, async (t) => {
  if (!requireTools(t, ['helm3', 'helm4'])) return;
  for (const helm of ['helm3', 'helm4']) {
    const objects = await render({}, { helm });
    const [{ rules, matchConditions }] = objects.named('ValidatingWebhookConfiguration').webhooks;
    t.strictSame(resourcesOf(rules), resources, 'the webhook is sent each, and no other');

    const auditRules = objects.named('ClusterRole', 'gracekeeper-audit').rules;
    const listed = resourcesOf(auditRules.filter(({ verbs }) => verbs.includes('list')));
    const unlisted = resources.filter((resource) => !listed.includes(resource));
    t.strictSame(unlisted, [], 'the audit may list each');

    // An account is named for its kind, give or take a hyphen: daemon-set-controller, replication-controller.
    const { expression } = matchConditions.find(({ name }) => name === 'not-built-in-controller');
    const stem = (name) => name.toLowerCase().replace(/-|controller$/g, '');
    const accounts = expression.match(/(?<=:kube-system:)[a-z-]+/g);
    const owners = builtIn.filter(({ makes }) => makes).map(({ kind }) => kind);
    t.strictSame(accounts.map(stem).sort(), owners.map(stem).sort(), "what each one's controller makes is not sent");
  }
});

t.test("the schema's policy has the keys of the policy file", async (t) => {
  const isMapping = (value) => value?.constructor === Object;
  const keysOf = (mapping, inner) =>
    Object.entries(mapping).flatMap(([key, value]) => [key, ...keysOf(inner(value), inner).map((k) => `${key}.${k}`)]);
  const { policy } = JSON.parse(readFileSync(`${chart}/values.schema.json`, 'utf8')).properties;
  t.strictSame(
    keysOf(policy.properties, (schema) => schema.properties ?? {}).sort(),
    // Stored values may still have the retired key.
    [...keysOf(defaultPolicy, (value) => (isMapping(value) ? value : {})), 'injection.wrapperVersion'].sort(),
  );
});
