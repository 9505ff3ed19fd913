// Small pods with hooks, and what the tests of injection ask about them.
import { join } from 'node:path';
import { busybox } from './cluster.js';
import { waitFor } from './wait.js';

export const shell = (script) => ({ exec: { command: ['sh', '-c', script] } });
export const hang = shell('until [ -e /tmp/never ]; do sleep 1; done');

/** A command that runs `script` and then idles until SIGTERM. */
export const idling = (script = ':') => ['sh', '-c', `trap exit TERM; ${script}; while :; do sleep 3600 & wait; done`];

/** `settings` are annotations without their prefix; `app` and `spec` are laid over the one container and the spec. */
export function hookedPod(name, lifecycle, { inject = true, settings = {}, app, spec } = {}) {
  const annotations = Object.entries(settings).map(([key, value]) => [`gracekeeper.dev/${key}`, value]);
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      labels: inject ? { 'gracekeeper.dev/inject': 'enabled' } : {},
      annotations: Object.fromEntries(annotations),
    },
    spec: {
      terminationGracePeriodSeconds: 5,
      containers: [{ name: 'app', image: busybox, command: idling(), lifecycle, ...app }],
      ...spec,
    },
  };
}

/** Puts a web server ahead of a pod's containers, listening on the pod's address alone. /cgi-bin/hook runs `script`. */
export function withServer(pod, script) {
  const serve = [
    'mkdir -p /tmp/www/cgi-bin; cd /tmp/www',
    `printf '#!/bin/sh\\n%s\\n' "$SCRIPT" >cgi-bin/hook; chmod +x cgi-bin/hook`,
    'httpd -p $POD_IP:8080; touch /tmp/listening',
  ];
  const server = {
    name: 'server',
    image: busybox,
    command: idling(serve.join('; ')),
    env: [
      { name: 'SCRIPT', value: script },
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    ],
    lifecycle: { postStart: shell('until [ -e /tmp/listening ]; do sleep 0.1; done') },
  };
  return { ...pod, spec: { ...pod.spec, containers: [server, ...pod.spec.containers] } };
}

export const isReady = (pod) =>
  pod.status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

/** A copy of the manifest that asks for injection with this value of the label, or does not ask if there is none. */
export function labelled(manifest, name, inject) {
  const labels = inject ? { 'gracekeeper.dev/inject': inject } : {};
  return { ...manifest, metadata: { ...manifest.metadata, name, labels } };
}

/** A copy of the manifest with a finalizer, which keeps the final status readable after a delete. */
export const kept = (manifest) => ({
  ...manifest,
  metadata: { ...manifest.metadata, finalizers: ['example.com/keep'] },
});

export const statusOf = ({ status }, container) =>
  [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].find(({ name }) => name === container);

/** A handle on a pod of the cluster. */
export function podIn(cluster, name, namespace = 'default') {
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  const get = () => cluster.get(path);
  const log = (container = 'gracekeeper') => cluster.send('GET', `${path}/log?container=${container}`);
  const until = (description, read, holds) =>
    waitFor(`${name} ${description}`, async () => {
      const value = await read();
      return holds(value) && value;
    });
  return {
    get,
    log,
    delete: () => cluster.send('DELETE', path),
    exec: (container, argv, options) =>
      cluster.kubectl(['exec', name, `--namespace=${namespace}`, `--container=${container}`, '--', ...argv], options),
    until: (description, holds) => until(description, get, holds),
    ready: () => until('to be ready', get, isReady),
    /** Waits for a text or a pattern in the container's log, and shows the log if it never comes. */
    logged: (wanted, container) =>
      waitFor(`${name} to log "${wanted}"`, async () => {
        const all = await log(container);
        if (wanted instanceof RegExp ? wanted.test(all) : all.includes(wanted)) return all;
        throw new Error(`its log is:\n${all}`);
      }),
    /** Resolves with all that the container logs, once it has ended. */
    wholeLog: (container) => cluster.send('GET', `${path}/log?container=${container}&follow=true`),
    /** Follows the sidecar's log, which goes with the pod. Resolves with a function that gives the log so far. */
    async followLog() {
      const { output } = cluster.spawn(['kubectl', 'logs', '--follow', name, '-n', namespace, '-c', 'gracekeeper']);
      await until('to have its log followed', output, (all) => all.includes('waiting for hooks'));
      return output;
    },
    /** Waits until the kubelet shows the container as running, which it does not while a postStart blocks. */
    running: (container = 'app') => until(`to run ${container}`, get, (pod) => statusOf(pod, container)?.state.running),
    stopped: () => until('to stop', get, ({ status }) => ['Succeeded', 'Failed'].includes(status.phase)),
    /** Waits for an event of the pod with this reason and a message that matches, and resolves with it. */
    event: (reason, message = /^/) =>
      waitFor(`${reason} on ${name}`, async () => {
        const selector = `involvedObject.name=${name},reason=${reason}`;
        const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/events?fieldSelector=${selector}`);
        return items.find((event) => message.test(event.message));
      }),
    /** Kills the sidecar's process. The kubelet starts it again, unless a hook blocks the pod's worker. */
    async killSidecar() {
      const id = statusOf(await get(), 'gracekeeper').containerID.replace('containerd://', '');
      const ctr = ['ctr', '--address', join(cluster.folder, 'containerd.sock'), '--namespace', 'k8s.io'];
      await cluster.run([...ctr, 'tasks', 'kill', '--signal', 'KILL', id]);
    },
    /** Stops the sidecar by giving it an image that does not exist. Resolves with a function that brings it back. */
    async takeSidecarDown() {
      const setImage = (value) =>
        cluster.send('PATCH', path, [{ op: 'replace', path: '/spec/initContainers/0/image', value }], {
          'content-type': 'application/json-patch+json',
        });
      const { image } = (await get()).spec.initContainers[0];
      await setImage('localhost/absent:test');
      await until('to lose its sidecar', get, (pod) => !statusOf(pod, 'gracekeeper').state.running);
      return () => setImage(image);
    },
    /** Throws the error again with the pod's status and events, which go with the cluster. */
    async explain({ message }) {
      const { stdout } = await cluster.kubectl(['describe', 'pod', name, '-n', namespace], { mayFail: true });
      throw new Error(`${message}\n${stdout}`);
    },
    gone: () => waitFor(`${name} to be gone`, async () => (await get()) === undefined),
  };
}

/** Creates the pod, and resolves with its handle, whose `admitted` is the pod as admission left it. */
export async function createPod(cluster, manifest, namespace = 'default') {
  const admitted = await cluster.send('POST', `/api/v1/namespaces/${namespace}/pods`, manifest);
  return { ...podIn(cluster, admitted.metadata.name, namespace), admitted };
}

/** Runs a pod's manifest as a Job of one attempt, and resolves with the Job's status and its pod when it has ended. */
export async function runJob(cluster, { metadata: { name, ...metadata }, spec }, namespace = 'default') {
  const jobs = `/apis/batch/v1/namespaces/${namespace}/jobs`;
  const template = { metadata, spec: { ...spec, restartPolicy: 'Never' } };
  await cluster.send('POST', jobs, { metadata: { name }, spec: { backoffLimit: 0, template } });
  const status = await waitFor(`the Job ${name} to end`, async () => {
    const { status } = await cluster.get(`${jobs}/${name}`);
    return (status.succeeded || status.failed) && status;
  });
  const { items } = await cluster.get(`/api/v1/namespaces/${namespace}/pods?labelSelector=job-name=${name}`);
  return { status, pod: podIn(cluster, items[0].metadata.name, namespace) };
}

/** Returns a function whose callers all wait until `count` of them have come, and `action` has then run once. */
export function meetingOf(count, action = () => {}) {
  let arrived = 0;
  let done;
  return async () => {
    if (++arrived === count) done = Promise.resolve(action());
    await waitFor(`all ${count} cases to meet`, () => arrived === count, { seconds: 240 });
    await done;
  };
}

/** Declares tests that run side by side. */
export function together(t, name, tests) {
  return t.test(name, async (t) => {
    t.setTimeout(600_000);
    t.jobs = Object.keys(tests).length;
    await Promise.all(Object.entries(tests).map(([title, test]) => t.test(title, { timeout: 600_000 }, test)));
  });
}
