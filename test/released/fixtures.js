// Where each release's fixtures are, and what make.js and the tests must do alike.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadAll } from 'js-yaml';
import { configurations } from '../apiserver/webhooks.js';

const here = fileURLToPath(new URL('.', import.meta.url));

/** Every release that has a folder here. `read` gives a file's first document, and `readAll` all of them. */
export const releases = readdirSync(here)
  .filter((name) => /^\d+\.\d+\.\d+$/.test(name))
  .map((version) => {
    const folder = join(here, version);
    const readAll = (file) => loadAll(readFileSync(join(folder, file), 'utf8'));
    const has = (file) => existsSync(join(folder, file));
    return { version, folder, has, readAll, read: (file) => readAll(file)[0] };
  });

/** The commands whose output is pinned, by the name of the fixture. They run in a release's folder. */
export const OUTPUTS = {
  'check.json': ['check', '--format=json', 'inputs/workloads.yaml'],
  'check.sarif.json': ['check', '--format=sarif', 'inputs/workloads.yaml'],
  'explain.json': ['explain', '--format=json', 'inputs/workloads.yaml'],
  'policy-report.yaml': ['check', '--format=policy-report', 'inputs/workloads.yaml'],
};

/** A version of Kubernetes that gets each delivery. */
export const KUBERNETES_FOR_DELIVERY = { sidecar: '1.34', init: '1.28' };

export const SECRET_PATH = '/api/v1/namespaces/gracekeeper/secrets/gracekeeper-tls';
export const SECRET_FLAGS = [
  '--tls-secret=gracekeeper-tls',
  '--namespace=gracekeeper',
  '--service=gracekeeper',
  '--webhook-configuration=gracekeeper',
  '--certificate-lifetime=87600h',
];

/** Makes what `SECRET_FLAGS` name. The webhooks have no rules, so the API server never calls them. */
export async function registerWebhooks(api) {
  await api.createNamespace('gracekeeper');
  const clientConfig = (path) => ({ service: { namespace: 'gracekeeper', name: 'gracekeeper', path } });
  await api.apply(configurations('gracekeeper', clientConfig, { rules: [] }));
}

/** Each hook of a workload as the library reads it: the author's handler, and the limit that it was wrapped with. */
export function hooksOf({ containers }) {
  return containers.flatMap(({ name: container, hooks }) =>
    hooks.map(({ name, handler, wrapping }) => ({ container, name, handler, limit: wrapping?.limit ?? null })),
  );
}
