// A pod meets injection more than once: as a template, a copy, a second apply, or after another webhook's change.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import t from 'tap';
import { releases } from '../released/fixtures.js';
import { startApiServer } from '../support/apiserver.js';
import { gracekeeper } from '../support/cli.js';
import { waitFor } from '../support/wait.js';
import { startWebhook } from '../support/webhook.js';
import { deployment, OPAQUE, pod, shell } from '../webhook/reviews.js';
import { temporaryFolder, writeCertificate } from '../webhook/serve.js';
import { configurations } from './webhooks.js';

const INJECT = { 'gracekeeper.dev/inject': 'enabled' };
const DELAY = { 'gracekeeper.dev/drain-delay': '7s' };
const HOOKS = { ...OPAQUE, preStop: shell('/app/drain') };
const ports = [{ containerPort: 8080 }];
const livenessProbe = { tcpSocket: { port: 8080 }, terminationGracePeriodSeconds: 90 };

/** Each author's pod, with the labels of its namespace and what one injection makes of it. */
const shapes = {
  hooks: { manifest: pod(HOOKS), grace: 35, sidecars: 1 },
  'own-grace': {
    manifest: pod(HOOKS, { terminationGracePeriodSeconds: 60, container: { livenessProbe } }),
    grace: 70,
    probeGrace: 100,
    sidecars: 1,
  },
  'hooks-and-delay': { manifest: pod(HOOKS, { metadata: { labels: DELAY } }), grace: 42, sidecars: 1 },
  'delay-alone': { manifest: pod(undefined, { metadata: { labels: DELAY } }), grace: 37, sidecars: 0 },
  'delay-by-namespace': { manifest: pod(undefined, { container: { ports } }), labels: DELAY, grace: 37, sidecars: 0 },
  'delay-and-sleep': {
    manifest: pod({ preStop: { sleep: { seconds: 3 } } }, { metadata: { labels: DELAY } }),
    grace: 37,
    sidecars: 0,
  },
};

/** The parts of a pod that injection writes. */
function injectedParts({ spec }) {
  const { lifecycle, startupProbe, livenessProbe } = spec.containers[0];
  return {
    grace: spec.terminationGracePeriodSeconds,
    probeGrace: livenessProbe?.terminationGracePeriodSeconds,
    sidecars: spec.initContainers?.length ?? 0,
    lifecycle,
    startupProbe,
  };
}

/** Registers a webhook that runs after ours, and answers each pod with the patch that `patchFor` gives. */
async function startLaterWebhook(t, api, patchFor) {
  const { cert, key, ca } = await writeCertificate(temporaryFolder(t));
  const server = createServer({ cert, key }, async (incoming, outgoing) => {
    const { apiVersion, kind, request } = await json(incoming);
    const patch = btoa(JSON.stringify(patchFor(request.object)));
    const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ apiVersion, kind, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const clientConfig = () => ({ url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca) });
  const selector = { mutate: { matchLabels: { 'example.com/later': 'enabled' } } };
  // The API server calls configurations in the order of their names.
  await api.apply(configurations('later', clientConfig, { selector }).at(-1));
}

await t.test('injection on a real API server', async (t) => {
  const api = await startApiServer(t);
  if (!api) return;
  await startWebhook(api);
  const test = (name, body) => t.test(name, { timeout: 300_000 }, body);
  const podsIn = (namespace) => `/api/v1/namespaces/${namespace}/pods`;
  const admit = (namespace, object) => api.send('POST', `${podsIn(namespace)}?dryRun=All`, object);

  for (const [namespace, { manifest, labels, ...expected }] of Object.entries(shapes)) {
    await test(`grace is raised only once: ${namespace}`, async (t) => {
      await api.createNamespace(namespace, { ...INJECT, ...labels });
      const kubectl = (args, input) => api.kubectl([`--namespace=${namespace}`, ...args], { input });
      const stored = (name = 'web') => api.get(`${podsIn(namespace)}/${name}`);
      await kubectl(['apply', '--filename=-'], manifest);
      const first = await stored();
      const injectedOnce = injectedParts(first);
      t.hasStrict(injectedOnce, expected);

      const ownLabels = { ...first.metadata.labels, edited: 'yes' };
      const edited = { ...manifest, metadata: { ...manifest.metadata, labels: ownLabels } };
      for (const [command, input] of [
        ['apply', manifest],
        ['apply', edited],
        // A field that a webhook changed belongs to the client-side manager, so a switch of manager has to be forced.
        ['apply --server-side --force-conflicts', manifest],
        ['replace', manifest],
        ['replace', { ...first, metadata: { ...first.metadata, resourceVersion: undefined } }],
      ]) {
        await kubectl([...command.split(' '), '--filename=-'], input);
        t.strictSame((await stored()).spec, first.spec, `kubectl ${command}`);
      }

      const serverSide = { ...manifest, metadata: { ...manifest.metadata, name: 'server-side' } };
      for (const time of ['first', 'second']) {
        await kubectl(['apply', '--server-side', '--filename=-'], serverSide);
        t.strictSame(
          injectedParts(await stored('server-side')),
          injectedOnce,
          `the ${time} of two server-side applies`,
        );
      }

      const again = await admit(namespace, {
        ...first,
        metadata: { ...first.metadata, name: 'b', resourceVersion: '' },
      });
      t.strictSame(again.spec, first.spec, "the pod's own JSON, created again");

      // A copy loses its labels, annotations and probes, unless it is told to keep them.
      const debug = async (name, ...flags) => {
        await kubectl(['debug', 'web', `--copy-to=${name}`, '--image=other:1', '--profile=general', ...flags]);
        return injectedParts(await stored(name));
      };
      const keepAll = ['--keep-labels', '--keep-annotations', '--keep-liveness', '--keep-startup'];
      t.strictSame(await debug('copy', '--container=web'), { ...injectedOnce, probeGrace: undefined }, 'a debug copy');
      t.strictSame(await debug('whole', '--container=web', ...keepAll), injectedOnce, 'one that keeps everything');
      const { grace, sidecars } = expected;
      const beside = await debug('beside', '--container=debugger');
      t.hasStrict(beside, { grace, sidecars }, 'one with a further container');

      const { metadata, spec } = manifest;
      const template = deployment();
      template.spec.template = { metadata: { labels: { ...metadata.labels, app: 'web' } }, spec };
      const input = {
        apiVersion: 'v1',
        kind: 'List',
        items: [{ ...manifest, metadata: { ...metadata, name: 'b' } }, template],
      };
      const { items } = JSON.parse((await gracekeeper(['inject', '-', '--format=json'], { input })).stdout);
      const { metadata: fromTemplate, spec: templateSpec } = items[1].spec.template;
      t.strictSame(injectedParts(await admit(namespace, items[0])), injectedOnce, 'a Pod from gracekeeper inject');
      const replica = await admit(namespace, { metadata: { ...fromTemplate, name: 'b' }, spec: templateSpec });
      t.strictSame(injectedParts(replica), injectedOnce, 'a pod of a template from gracekeeper inject');
    });
  }

  await test("a later webhook's change takes hand-over back, and raises nothing again", async (t) => {
    const startupProbe = { tcpSocket: { port: 8080 } };
    const patches = {
      label: { op: 'add', path: '/metadata/labels', value: { seen: 'yes' } },
      container: { op: 'add', path: '/spec/containers/-', value: { name: 'proxy', image: 'proxy:1' } },
      probe: { op: 'add', path: '/spec/containers/0/startupProbe', value: startupProbe },
    };
    await startLaterWebhook(t, api, ({ metadata }) => [patches[metadata.name]]);
    await api.createNamespace('later', { ...INJECT, 'example.com/later': 'enabled' });
    const admitted = (name) => admit('later', pod(HOOKS, { metadata: { name } }));
    await waitFor('the later webhook to be called', async () => (await admitted('label')).metadata.labels?.seen);

    for (const [name, handedOver, probeType] of [
      ['label', true, 'exec'],
      ['container', false, undefined],
      ['probe', false, 'tcpSocket'],
    ]) {
      const { grace, sidecars, lifecycle, startupProbe: probe } = injectedParts(await admitted(name));
      t.strictSame(
        {
          grace,
          sidecars,
          handedOver: lifecycle.postStart.exec.command.includes('--hand-over'),
          probeType: ['exec', 'tcpSocket'].find((type) => probe?.[type]),
        },
        { grace: 35, sidecars: 1, handedOver, probeType },
        `it adds a ${name}`,
      );
    }
  });

  await test('a pod that an earlier version injected is left as it is', async (t) => {
    await Promise.all([api.createNamespace('earlier', INJECT), api.createNamespace('unasked')]);
    for (const file of ['injected-sidecar.yaml', 'injected-init.yaml']) {
      for (const object of releases.flatMap(({ readAll }) => readAll(file))) {
        const [asked, unasked] = await Promise.all(['earlier', 'unasked'].map((name) => admit(name, object)));
        const title = `${object.metadata.name} of ${file}`;
        t.strictSame([asked.spec, asked.metadata.annotations], [unasked.spec, unasked.metadata.annotations], title);
      }
    }
  });
});
