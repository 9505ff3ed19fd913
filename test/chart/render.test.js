import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import t from 'tap';
import { VERSION } from '#lib/base/version.js';
import { parsePolicy } from '#lib/index.js';
import { defaultPolicy } from '#lib/core/index.js';
import { archives } from '../../scripts/images/archives.js';
import { chart, render, template } from '../support/chart.js';
import { BIN } from '../support/cli.js';
import { run } from '../support/processes.js';
import { requireTools, tool } from '../support/tools.js';

const pem = '-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n';
const variants = {
  defaults: {},
  'everything on': {
    imagePullSecrets: [{ name: 'registry' }],
    policy: { mode: 'strict', maxGracePeriodSeconds: 1_000_000, injection: { everywhere: true } },
    webhook: { failurePolicy: 'Fail', hostNetwork: true, port: 10260, skipPodsWithoutHooks: true },
    certificates: { source: 'cert-manager' },
    facts: { configMaps: true },
    metrics: { serviceMonitor: { enabled: true }, prometheusRule: { enabled: true } },
    networkPolicy: { enabled: true, webhookFrom: [{ ipBlock: { cidr: '192.0.2.0/24' } }] },
  },
  'everything off': {
    policy: null,
    webhook: { enabled: false, excludedNamespaces: [] },
    audit: { enabled: false },
    facts: { services: false },
    podDisruptionBudget: { enabled: false },
    priorityClassName: 'system-cluster-critical',
    certificates: { source: 'secret', secret: { name: 'mine', caBundle: pem } },
  },
};

const podOf = (objects, name) => objects.named('Deployment', name).spec.template;
const argsOf = (objects, name) => podOf(objects, name).spec.containers[0].args;
const policyOf = (objects, name) => parsePolicy(load(podOf(objects, name).metadata.annotations['gracekeeper-policy']));
const webhooksOf = (objects) => objects.flatMap((object) => object.webhooks ?? []);
const rulesOf = (objects) => [...objects.named('ClusterRole').rules, ...(objects.named('Role')?.rules ?? [])];

t.setTimeout(300_000);
if (requireTools(t, ['helm3', 'helm4'])) {
  t.test('the chart, its images and the code have one version', async (t) => {
    t.match(load(readFileSync(`${chart}/Chart.yaml`, 'utf8')), { version: VERSION, appVersion: VERSION });
    const objects = await render();
    const images = [podOf(objects).spec.containers[0].image, policyOf(objects).injection.image];
    t.strictSame(images, [archives[0].tag, archives[1].tag]);
  });

  for (const helm of ['helm3', 'helm4']) {
    t.test(`${helm} lints it clean`, async (t) => {
      const { code, stdout } = await run([tool(helm), 'lint', '--strict', chart], { mayFail: true });
      t.equal(code, 0, 'exit code', { stdout });
    });
  }

  for (const [name, values] of Object.entries(variants)) {
    t.test(`with ${name}`, async (t) => {
      for (const helm of ['helm3', 'helm4']) {
        const [first, second] = await Promise.all([template(values, { helm }), template(values, { helm })]);
        t.equal(first.stdout, second.stdout, `${helm} gives the same bytes twice`);
      }
      const [three, four] = await Promise.all([render(values, { helm: 'helm3' }), render(values)]);
      const byName = (objects) =>
        Object.fromEntries(objects.map((each) => [`${each.kind}/${each.metadata.name}`, each]));
      t.strictSame(byName(three), byName(four), 'Helm 3 and 4 give the same objects');

      const input = (await template(values)).stdout;
      const { stdout } = await run([process.execPath, BIN, 'check', '--format=json', '-'], {
        input,
      });
      const workloads = four.filter(({ kind }) => kind === 'Deployment' || kind === 'Pod').length;
      const nothing = { workloads, errors: 0, warnings: 0, notes: 0 };
      t.hasStrict(JSON.parse(stdout).summary, nothing, 'gracekeeper check finds nothing');
    });
  }

  t.test("the default policy is the code's own, in both Deployments", async (t) => {
    const objects = await render();
    t.strictSame(policyOf(objects), defaultPolicy);
    t.strictSame(policyOf(objects, 'gracekeeper-audit'), defaultPolicy);
  });

  t.test('a whole policy file is a valid value, and arrives unchanged', async (t) => {
    const policy = {
      ...defaultPolicy,
      provider: 'eks',
      maxGracePeriodSeconds: 1_000_000,
      rules: { 'grace-over-limit': 'disabled' },
      exemptions: { ...defaultPolicy.exemptions, users: ['no', '010', "o'brien: #1\n{{ .Values }}"] },
      injection: { ...defaultPolicy.injection, image: 'registry.example/hook:1', delivery: 'init' },
    };
    for (const helm of ['helm3', 'helm4']) t.strictSame(policyOf(await render({ policy }, { helm })), policy, helm);
  });

  t.test('delivery and matchConditions follow the version of Kubernetes', async (t) => {
    for (const [kubernetes, delivery, hasConditions] of [
      ['1.25.3', 'init', false],
      ['1.27.16-eks-1', 'init', false],
      ['1.28.0', 'init', true],
      ['1.29.0-gke.1', 'sidecar', true],
    ]) {
      const objects = await render({}, { kubernetes });
      t.equal(policyOf(objects).injection.delivery, delivery, kubernetes);
      t.strictSame(
        new Set(webhooksOf(objects).map((webhook) => 'matchConditions' in webhook)),
        new Set([hasConditions]),
      );
    }
  });

  t.test("the wrapper of 0.1 is refused, and values that name a wrapper's version still open", async (t) => {
    for (const values of [
      { wrapperImage: { tag: '0.1.0' } },
      { policy: { injection: { image: 'hook:v0.1@sha256:00' } } },
    ])
      await t.rejects(render(values), /is the wrapper of 0\.1.* Remove wrapperImage\.tag/);
    const pinned = { wrapperImage: { tag: '0.2.0' }, policy: { injection: { wrapperVersion: '0.2' } } };
    t.equal(policyOf(await render(pinned)).injection.image, 'localhost/gracekeeper-hook:0.2.0');
  });

  t.test('OpenShift is known by its API, unless the policy names a provider', async (t) => {
    const options = { args: ['--api-versions=security.openshift.io/v1'] };
    t.equal(policyOf(await render({}, options)).provider, 'openshift');
    t.equal(policyOf(await render({ policy: { provider: 'aks' } }, options)).provider, 'aks');
  });

  t.test('what the pods write is absent, so that no upgrade or sync can blank it', async (t) => {
    const objects = await render();
    t.strictSame(Object.keys(objects.named('Secret', 'gracekeeper-tls')), ['apiVersion', 'kind', 'metadata']);
    t.strictSame(
      new Set(webhooksOf(objects).flatMap(({ clientConfig }) => Object.keys(clientConfig))),
      new Set(['service']),
    );
  });

  t.test('the webhook may write only objects that are named, and reads no other Secret', async (t) => {
    const unnamed = rulesOf(await render({ facts: { services: false } })).filter((rule) => !rule.resourceNames);
    const facts = {
      apiGroups: [''],
      resources: ['namespaces', 'limitranges', 'resourcequotas'],
      verbs: ['list', 'watch'],
    };
    const history = { apiGroups: ['apps'], resources: ['replicasets', 'controllerrevisions'], verbs: ['list'] };
    t.strictSame(unnamed, [
      facts,
      history,
      { apiGroups: ['gracekeeper.dev'], resources: ['stopreports'], verbs: ['list', 'watch'] },
    ]);
    t.strictSame(
      rulesOf(await render(variants['everything off'])),
      [facts, history],
      'and with a CA given, it may write nothing',
    );
  });

  t.test('a fact and its rights come together, and ConfigMaps only on request', async (t) => {
    const routing = ['services', 'ingresses', 'httproutes,grpcroutes,tlsroutes,tcproutes', 'virtualservices', 'routes'];
    const networkPolicy = { enabled: true, webhookFrom: [{ ipBlock: { cidr: '192.0.2.0/24' } }] };
    for (const [facts, flag] of [
      [{}, 'services'],
      // A null gives the values that `helm upgrade --reuse-values` has from 0.1.0.
      [null, 'services'],
      [{ configMaps: true }, 'services,configMaps'],
      [{ services: false, configMaps: true }, 'configMaps'],
      [{ services: false }, 'none'],
    ]) {
      const objects = await render({ facts, networkPolicy });
      for (const [name, verbs] of Object.entries({ gracekeeper: 'list,watch', 'gracekeeper-audit': 'list' })) {
        const rights = objects.named('ClusterRole', name).rules.map((rule) => `${rule.verbs} ${rule.resources}`);
        t.strictSame(
          [
            ...argsOf(objects, name).filter((arg) => arg.startsWith('--facts')),
            ...rights.filter((right) => /services|ingresses|routes|configmaps|secrets/.test(right)),
          ],
          [
            `--facts=${flag}`,
            ...(flag.includes('services') ? routing.map((resources) => `${verbs} ${resources}`) : []),
            ...(flag.includes('configMaps') ? ['get configmaps'] : []),
          ],
          `${name} with ${JSON.stringify(facts)}`,
        );
      }
    }
  });

  t.test('the webhook reads no ConfigMap unless its callers are restricted, and the audit does', async (t) => {
    const webhookFrom = [{ ipBlock: { cidr: '192.0.2.0/24' } }];
    for (const values of [
      { networkPolicy: { enabled: true } },
      { networkPolicy: { webhookFrom } },
      { networkPolicy: { enabled: true, webhookFrom }, webhook: { hostNetwork: true, port: 9443 } },
    ]) {
      const objects = await render({ facts: { configMaps: true }, ...values });
      const reads = (name) =>
        /configmaps/i.test(JSON.stringify([objects.named('ClusterRole', name), argsOf(objects, name)]));
      t.strictSame(['gracekeeper', 'gracekeeper-audit'].map(reads), [false, true], JSON.stringify(values));
    }
  });

  t.test("cert-manager is asked for the Service's name, in the Secret that the pods mount", async (t) => {
    const objects = await render({ certificates: { source: 'cert-manager' } });
    const { spec } = objects.named('Certificate');
    t.strictSame(spec.dnsNames, ['gracekeeper.gracekeeper.svc']);
    t.equal(podOf(objects).spec.volumes.at(-1).secret.secretName, spec.secretName);
    const authority = objects.named('Certificate', 'gracekeeper-ca').spec;
    t.equal(objects.named('Issuer', spec.issuerRef.name).spec.ca.secretName, authority.secretName);
    for (const { secretName } of [spec, authority])
      t.ok(objects.named('Secret', secretName), `Helm owns ${secretName}`);
    t.strictSame(objects.named('Issuer', authority.issuerRef.name).spec, { selfSigned: {} });
    t.strictSame(
      argsOf(objects),
      argsOf(await render({ certificates: { source: 'secret', secret: { name: 'mine' } } })),
    );

    const issuerRef = { name: 'company', kind: 'ClusterIssuer' };
    const own = await render({ certificates: { source: 'cert-manager', certManager: { issuerRef } } });
    const requested = own.filter(({ apiVersion }) => apiVersion === 'cert-manager.io/v1');
    t.strictSame(
      requested.map(({ spec }) => spec.issuerRef),
      [issuerRef],
      'an issuer that is given replaces the private CA',
    );
  });

  t.test('a CA that is given goes into every webhook', async (t) => {
    const objects = await render({ certificates: variants['everything off'].certificates });
    t.strictSame(new Set(webhooksOf(objects).map(({ clientConfig }) => atob(clientConfig.caBundle))), new Set([pem]));
    t.notMatch(argsOf(objects).join(' '), /--webhook-configuration|--tls-ca/);
  });

  t.test('helm test pulls the wrapper as an injected pod would', async (t) => {
    const digest = `sha256:${'a'.repeat(64)}`;
    const objects = await render({
      imagePullSecrets: [{ name: 'ours' }],
      wrapperImage: { repository: 'registry.example/hook', digest },
      policy: { injection: { imagePullSecrets: ['theirs', 'ours'] } },
    });
    const { spec } = objects.named('Pod', 'gracekeeper-test');
    t.equal(policyOf(objects).injection.image, `registry.example/hook@${digest}`);
    t.equal(spec.containers[0].image, `registry.example/hook@${digest}`);
    t.strictSame(spec.imagePullSecrets, [{ name: 'ours' }, { name: 'theirs' }]);
    t.strictSame(podOf(objects).spec.imagePullSecrets, [{ name: 'ours' }]);
  });

  t.test('scheduling values reach the pod that they are for', async (t) => {
    const tolerations = [{ key: 'dedicated', operator: 'Exists' }];
    const podLabels = { team: 'platform', 'app.kubernetes.io/component': 'other' };
    const objects = await render({ tolerations, podLabels, audit: { nodeSelector: { pool: 'batch' } } });
    const [webhook, audit] = [podOf(objects), podOf(objects, 'gracekeeper-audit')];
    t.strictSame([webhook.spec.tolerations, audit.spec.tolerations], [tolerations, undefined]);
    t.strictSame([webhook.spec.nodeSelector.pool, audit.spec.nodeSelector.pool], [undefined, 'batch']);
    t.hasStrict(webhook.metadata.labels, { team: 'platform', ...objects.named('Service').spec.selector });
  });

  t.test('the report definition comes only on request', async (t) => {
    const definitions = async (audit) =>
      (await render({ audit, watcher: { enabled: false } }, { args: ['--include-crds'] })).filter(
        ({ kind }) => kind === 'CustomResourceDefinition',
      );
    t.strictSame(await definitions({}), []);
    t.strictSame(
      (await definitions({ installReportCRD: true })).map(({ metadata }) => metadata),
      ['clusterpolicyreports', 'policyreports'].map((plural) => ({
        name: `${plural}.wgpolicyk8s.io`,
        annotations: { 'helm.sh/resource-policy': 'keep' },
      })),
      'and with no cluster in sight it is no hook, which Argo CD would delete on each sync',
    );
  });

  t.test('the watcher, its rights and its definition come together, and only with the audit', async (t) => {
    async function partsWith(values) {
      const objects = await render(values);
      const rules = objects.flatMap((object) => object.rules ?? []);
      return [
        JSON.stringify(objects).includes('--record-stops'),
        objects.some(({ kind }) => kind === 'CustomResourceDefinition'),
        rules.some(({ resources }) => resources.includes('stopreports')),
        rules.some(({ resources, verbs }) => resources.includes('pods') && verbs.includes('watch')),
        rules.some(({ resources, verbs }) => resources.includes('events') && verbs.includes('create')),
      ];
    }
    for (const [values, expected] of [
      [{}, true],
      [{ watcher: null }, true],
      [{ audit: { publish: false } }, true],
      [{ watcher: { enabled: false } }, false],
      [{ audit: { enabled: false } }, false],
    ]) {
      t.strictSame(await partsWith(values), Array(5).fill(expected), JSON.stringify(values));
    }
  });

  t.test('the longest name still fits in every object', async (t) => {
    const objects = await render({ ...variants['everything on'], fullnameOverride: 'x'.repeat(80) });
    t.strictSame(
      objects.filter(({ metadata }) => metadata.name.length > 63),
      [],
    );
  });
}
