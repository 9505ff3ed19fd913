// Requests that 0.2.0 admits under `strict`, sent over and over while the release changes.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { loadAll } from 'js-yaml';
import { WORKLOAD_KINDS } from '#lib/core/workload/kinds.js';
import { hookedPod, shell } from '../../support/hooked-pod.js';

const CASES = new URL('../../cases/', import.meta.url);
const PAUSE_MS = 100;

const kindOf = (object) => WORKLOAD_KINDS.find(({ kind, builtIn }) => builtIn && kind === object?.kind);

function dryRun(cluster, namespace, object) {
  const { apiVersion, plural } = kindOf(object);
  const path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${namespace}/${plural}?dryRun=All`;
  return cluster.request('POST', path, { ...object, metadata: { ...object.metadata, namespace } });
}

/**
 * Asks the release that is running which workloads of test/cases it admits in a namespace with injection. Each has a
 * fault, so those that it admits are the ones that a later release is most likely to refuse.
 */
export async function admissionsIn(cluster, namespace) {
  const cases = readdirSync(CASES).flatMap((name) => loadAll(readFileSync(new URL(name, CASES), 'utf8')));
  const admitted = [];
  for (const workload of cases.filter(kindOf)) {
    if ((await dryRun(cluster, namespace, workload)).status === 201) admitted.push(workload);
  }
  const hooked = hookedPod(
    'hooked',
    { postStart: shell('until [ -e /warm ]; do sleep 1; done') },
    { inject: false, settings: { 'poststart-timeout': '1m' } },
  );
  const faulty = hookedPod('faulty', undefined, { spec: { terminationGracePeriodSeconds: 3600 } });

  // Each resolves with what went wrong, if anything did. Only a webhook that is really asked passes the last two.
  const checks = [
    async (turn) => {
      const workload = admitted[turn % admitted.length];
      const { status, body } = await dryRun(cluster, namespace, workload);
      return status !== 201 && `${workload.metadata.name}: ${body.message}`;
    },
    async () => {
      const { body } = await dryRun(cluster, namespace, hooked);
      return !body.spec?.initContainers && (body.message ?? 'a pod was not injected');
    },
    async () => {
      const { message = 'strict admitted a warning' } = (await dryRun(cluster, namespace, faulty)).body;
      return !/denied the request.*grace-over-limit/s.test(message) && message;
    },
  ];

  return {
    /** Keeps up the requests while `change` runs, and then sends every workload once more, to the replicas that are left. */
    async during(change) {
      const outcomes = [];
      let isOver = false;
      async function stream(check) {
        for (let turn = 0; !isOver; turn += 1) outcomes.push(await sleep(PAUSE_MS, turn).then(check));
      }
      await Promise.all([...checks.map(stream), change().finally(() => (isOver = true))]);
      for (const turn of admitted.keys()) outcomes.push(await checks[0](turn));
      return { sent: outcomes.length, failures: outcomes.filter(Boolean) };
    },
  };
}
