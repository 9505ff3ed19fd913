// What `helm test` runs in the server's image: calls the webhook as the API server does, through the Service and
// trusting only the caBundle of each webhook configuration.
import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import https from 'node:https';
import { isIP } from 'node:net';
import { json } from 'node:stream/consumers';
import { checkServerIdentity } from 'node:tls';

const { NAME, NAMESPACE, WRAPPER_IMAGE, FIXED_CA_BUNDLE } = process.env;
const account = (file) => readFileSync(`/var/run/secrets/kubernetes.io/serviceaccount/${file}`, 'utf8');
// The kubelet names a Service's address in the environment, so that the test does not depend on cluster DNS.
const addressOf = (service) => process.env[`${service.toUpperCase().replaceAll('-', '_')}_SERVICE_HOST`];

// As in Go, an intermediate CA is enough to trust, and an IPv6 address is matched whatever the Node release.
const trust = {
  allowPartialTrustChain: true,
  checkServerIdentity: (host, certificate) =>
    isIP(host) && new X509Certificate(certificate.raw).checkIP(host)
      ? undefined
      : checkServerIdentity(host, certificate),
};

async function call(options, body) {
  const request = https.request({ ...trust, ...options, signal: AbortSignal.timeout(20_000) });
  const [response] = await once(request.end(body && JSON.stringify(body)), 'response');
  if (response.statusCode !== 200) throw new Error(`${options.path} answered ${response.statusCode}`);
  return json(response);
}

async function caBundleOf(resource) {
  if (FIXED_CA_BUNDLE) return FIXED_CA_BUNDLE;
  const { items } = await call({
    host: addressOf('kubernetes'),
    port: process.env.KUBERNETES_SERVICE_PORT,
    path: `/apis/admissionregistration.k8s.io/v1/${resource}?fieldSelector=metadata.name%3D${NAME}`,
    headers: { authorization: `Bearer ${account('token')}` },
    ca: account('ca.crt'),
  });
  if (items.length === 0) throw new Error(`${resource}/${NAME} is missing: helm upgrade puts it back`);
  const bundles = items[0].webhooks.map((webhook) => webhook.clientConfig.caBundle);
  if (!bundles.every(Boolean)) throw new Error(`${resource}/${NAME} has no caBundle: see the webhook's log`);
  return bundles[0];
}

const pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'helm-test', annotations: { 'gracekeeper.dev/poststart-timeout': '5s' } },
  spec: { containers: [{ name: 'app', image: 'app', lifecycle: { postStart: { exec: { command: ['/warm-up'] } } } }] },
};

async function review(path, resource) {
  const request = {
    uid: 'helm-test',
    kind: { group: '', version: 'v1', kind: 'Pod' },
    resource: { group: '', version: 'v1', resource: 'pods' },
    namespace: 'default',
    operation: 'CREATE',
    userInfo: { username: 'helm-test' },
    object: pod,
    dryRun: true,
  };
  const servername = `${NAME}.${NAMESPACE}.svc`;
  const ca = Buffer.from(await caBundleOf(resource), 'base64');
  const headers = { 'content-type': 'application/json' };
  const { response } = await call(
    { host: addressOf(NAME) ?? servername, servername, ca, method: 'POST', path, headers },
    { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request },
  );
  if (response?.uid !== request.uid) throw new Error(`${path} did not answer the review`);
  return response;
}

try {
  await review('/validate', 'validatingwebhookconfigurations');
  console.log('/validate answers, with a certificate that caBundle vouches for');
  const { patch = '' } = await review('/mutate', 'mutatingwebhookconfigurations');
  if (!atob(patch).includes(WRAPPER_IMAGE)) throw new Error(`/mutate did not inject ${WRAPPER_IMAGE}`);
  console.log(`/mutate injects ${WRAPPER_IMAGE}`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
