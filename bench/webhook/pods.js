// The reviews that the benchmarks send.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { valueAt } from '#lib/base/path.js';
import { readWorkload } from '#lib/index.js';

const review = JSON.parse(readFileSync(new URL('../peers/review.json', import.meta.url), 'utf8'));

// @ stands for the request's number, so that no script is ever seen twice.
const POST_STARTS = [
  `set -e
until curl -fsS http://localhost:8080/health/@ >/dev/null; do
  echo "waiting for the server"; sleep 2
done
/app/bin/register --id @ --zone "$ZONE"`,
  `if [ ! -f /data/.seeded-@ ]; then
  cp -r /seed/* /data/ && chown -R 1000:1000 /data
  /app/bin/migrate --batch @ && touch /data/.seeded-@
fi`,
  `for user in admin reader-@; do
  /opt/broker/bin/ctl add_user "$user" "$(cat /secrets/$user)" || true
done`,
];
const PRE_STOPS = [
  `touch /tmp/draining-@; sleep 5
kill -TERM "$(cat /run/app.pid)"
while kill -0 "$(cat /run/app.pid)" 2>/dev/null; do sleep 1; done`,
  `i=0
while [ "$i" -lt 20 ] && [ "$(curl -s localhost:8080/connections/@)" != 0 ]; do
  i=$((i + 1)); sleep 1
done
/app/bin/deregister --id @`,
];

const TOKEN_PATH = '/var/run/secrets/kubernetes.io/serviceaccount';

function numbered(change) {
  const copy = structuredClone(review);
  copy.request.uid = 'request-@';
  copy.request.name = copy.request.object.metadata.name = 'web-@';
  const { spec } = copy.request.object;
  // As the API server does before it calls a webhook.
  const name = 'kube-api-access-@';
  spec.serviceAccountName = 'default';
  spec.volumes.push({ name, projected: { sources: [{ serviceAccountToken: { path: 'token' } }] } });
  for (const { volumeMounts } of spec.containers) volumeMounts.push({ name, mountPath: TOKEN_PATH, readOnly: true });
  change?.(copy.request.object);
  return JSON.stringify(copy).split('@');
}

const rollout = numbered();
const variants = POST_STARTS.flatMap((postStart) =>
  PRE_STOPS.map((preStop) =>
    numbered(({ metadata, spec }) => {
      const [app] = spec.containers;
      metadata.labels.app = app.name = 'app-@';
      app.image = 'example.invalid/app:@';
      app.env[0].value = '@';
      app.lifecycle.postStart.exec.command[2] = postStart;
      app.lifecycle.preStop.exec.command[2] = preStop;
    }),
  ),
);

// In base 36 this has five characters, as the API server's random suffixes do.
let count = 36 ** 4;

/**
 * Each gives the next request's body: the peers' pod, which breaks all three of their rules. As in a rollout, a repeated
 * pod still has its own name, uid and token volume.
 */
export const PODS = {
  repeated: () => rollout.join((++count).toString(36)),
  different: () => variants[++count % variants.length].join(count.toString(36)),
};

/** Real manifests hold `@`, so this stands for the request's number in them. */
const NUMBER = '{request-number}';

/** Ends the script after a shell's `-c` with a comment, so that it has never been seen before. */
function markScript(...lists) {
  const items = lists.flatMap((list) => (list ?? []).map((_, index) => ({ list, index })));
  const flag = items.findIndex(({ list, index }, at) => at > 0 && /^-[a-z]*c[a-z]*$/.test(list[index]));
  const [shell, script] = [items[flag - 1], items[flag + 1]];
  if (shell && script) script.list[script.index] += `\n# ${NUMBER}`;
}

function reviewOfTemplate({ object, templatePath }) {
  const { metadata, spec } = structuredClone(valueAt(object, templatePath));
  for (const { command, args, lifecycle } of [...(spec.initContainers ?? []), ...spec.containers]) {
    markScript(command, args);
    for (const hook of Object.values(lifecycle ?? {})) markScript(hook?.exec?.command);
  }
  const name = `web-${NUMBER}`;
  const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace: 'shop' }, spec };
  const request = { ...review.request, uid: `request-${NUMBER}`, name, namespace: 'shop', object: pod };
  // The API server sends no nulls, and the load generator only ASCII.
  return JSON.stringify({ ...review, request }, (key, value) => value ?? undefined)
    .replace(/[^\0-~]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`)
    .split(NUMBER);
}

/** Gives the next request's body: in turn, the pod of each workload in a folder of manifests. */
export function realPods(folder) {
  const reviews = readdirSync(folder, { recursive: true })
    .filter((file) => /\.ya?ml$/.test(file))
    .flatMap((file) => loadAll(readFileSync(join(folder, file), 'utf8')))
    .flatMap((object) => readWorkload(object).workload ?? [])
    .map(reviewOfTemplate);
  if (reviews.length === 0) throw new Error(`${folder} holds no workload.`);
  return () => reviews[++count % reviews.length].join(count.toString(36));
}
