import t from 'tap';
import { template } from '../support/chart.js';
import { requireTools } from '../support/tools.js';

// Each row: the values, what the error must name, and the version of Kubernetes if it matters.
const refusals = [
  [{ replicaCount: 3 }, /replicaCount/],
  [{ replicas: 0 }, /replicas/],
  [{ image: { digest: 'latest' } }, /image.digest/],
  [{ policy: { mode: 'deny' } }, /policy.mode.*enforce/],
  [{ policy: { mod: 'warn' } }, /policy.*\bmod\b/],
  [{ policy: { rules: { 'grace-over-limit': 'off' } } }, /policy.rules/],
  [{ policy: { exemptions: { namespaces: ['^team-.*$'] } } }, /policy.exemptions.namespaces/],
  [{ webhook: { excludedNamespaces: ['team-*'] } }, /webhook.excludedNamespaces/],
  [{ policy: { exemptions: { users: 'admin' } } }, /policy.exemptions.users/],
  [{ policy: { injection: { everywhere: 'yes' } } }, /policy.injection.everywhere/],
  [{ policy: { injection: { delivery: 'sidecar' } } }, /policy\.injection\.delivery.*1\.28/, '1.28.3'],
  [{ webhook: { failurePolicy: 'fail' } }, /webhook.failurePolicy.*Fail/],
  [{ webhook: { timeoutSeconds: 31 } }, /webhook.timeoutSeconds/],
  [{ webhook: { port: 443 } }, /webhook.port/],
  [{ webhook: { port: 9464 } }, /webhook\.port and metrics\.port/],
  [{ webhook: { hostNetwork: true } }, /webhook\.port: the kubelet listens on 10250/],
  [{ webhook: { excludedNamespaces: ['kube-*'] } }, /webhook.excludedNamespaces/],
  [{ webhook: { namespaceSelector: { team: 'a' } } }, /webhook.namespaceSelector.*team/],
  [{ webhook: { matchConditions: [{ name: 'a', expression: 'true' }] } }, /webhook\.matchConditions.*1\.28/, '1.27.0'],
  [{ certificates: { source: 'secret' } }, /certificates\.secret\.name/],
  [{ certificates: { lifetime: '1y' } }, /certificates.lifetime/],
  [{ certificates: { secret: { caBundle: 'LS0tLS1CRUdJTg==' } } }, /certificates.secret.caBundle/],
  [{ podDisruptionBudget: { maxUnavailable: 0 } }, /podDisruptionBudget.maxUnavailable/],
  [{ audit: { interval: 'often' } }, /audit.interval/],
  [{ audit: { interval: '168h1s' } }, /audit\.interval must be between 1s and 168h/],
  [{ certificates: { lifetime: '9s' } }, /certificates\.lifetime must be between 10s/],
  [{ certificates: { source: 'cert-manager', lifetime: '59m' } }, /lifetime, for cert-manager, must be between 3600s/],
  [{ nodeSelector: { 'eks.amazonaws.com/compute-type': 'fargate' } }, /webhook\.port: on EKS Fargate/],
  [{ logLevel: 'trace' }, /logLevel/],
  [{}, /kubeVersion.*1\.25/, '1.24.0'],
];

t.setTimeout(300_000);
for (const helm of ['helm3', 'helm4']) {
  t.test(`${helm} refuses a bad value and names its key`, async (t) => {
    if (!requireTools(t, [helm])) return;
    for (const [values, error, kubernetes] of refusals) {
      const result = await template(values, { helm, kubernetes, mayFail: true });
      t.match(result, { code: 1, stderr: error }, JSON.stringify(values));
    }
  });
}
