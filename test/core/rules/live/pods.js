// Pods, their events and their nodes as the API server gives them, put through the engine as the audit does.
import t from 'tap';
import {
  analyse,
  applyEdits,
  diagnose,
  observePod,
  parsePolicy,
  readWorkload,
  summarise,
  jobDeadlineSchema,
  nodeSchema,
  podEventSchema,
  podStateSchema,
} from '#lib/core/index.js';

export const NOW = 1_800_000_000;
export const DAY = 86_400;
export const ago = (seconds) => new Date((NOW - seconds) * 1000).toISOString();
export const exec = (...command) => ({ exec: { command } });

// A container is its spec together with its `status`, which `pod` moves to where Kubernetes has it.
export const waiting = (reason, rest) => ({ ready: false, state: { waiting: { reason } }, ...rest });
export const runningFor = (seconds) => ({ ready: true, state: { running: { startedAt: ago(seconds) } } });
export const terminated = (started, finished, exitCode = 1) => ({
  terminated: { exitCode, startedAt: ago(started), finishedAt: ago(finished) },
});
export const exited = (...times) => ({ ready: false, state: terminated(...times) });
export const container = (name, fields) => ({ name, image: 'app:1', status: waiting('ContainerCreating'), ...fields });
export const lifecycle = { postStart: exec('/warm-up') };
export const app = (fields) => container('app', { lifecycle, ...fields });
export const running = app({ status: runningFor(900) });
export const unready = (seconds) => app({ status: { ...runningFor(seconds), ready: false } });

export function pod({ name = 'web-0', containers = [app()], init = [], metadata, spec, phase = 'Pending' } = {}) {
  const specsOf = (list) => list.map((one) => ({ ...one, status: undefined }));
  const statusesOf = (list) => list.map((one) => ({ name: one.name, ...one.status }));
  const specs = { containers: specsOf(containers), initContainers: specsOf(init) };
  const statuses = { containerStatuses: statusesOf(containers), initContainerStatuses: statusesOf(init) };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'shop', ...metadata },
    spec: { nodeName: 'n1', terminationGracePeriodSeconds: 30, ...specs, ...spec },
    status: { phase, startTime: ago(1000), ...statuses },
  };
}

export const event = (reason, seconds = 400, name = 'app') => ({
  metadata: { namespace: 'shop', creationTimestamp: ago(seconds) },
  involvedObject: { name: 'web-0', uid: 'uid', fieldPath: `spec.containers{${name}}` },
  reason,
  type: reason.startsWith('Failed') ? 'Warning' : 'Normal',
});
export const node = (status, ...names) => ({
  status: { conditions: [{ type: 'Ready', status }], images: [{ names }] },
});

export const analysisOf = (object, policy = {}, facts = {}) =>
  analyse(readWorkload(object).workload, { policy: parsePolicy(policy), live: true, ...facts });

export function observe(object, { now = NOW, job, behindWebhook = true, namespaceLabels, ...options } = {}) {
  const { analysis = () => analysisOf(object, {}, { namespaceLabels }) } = options;
  const state = { ...podStateSchema.parse(object), jobDeadline: job && jobDeadlineSchema.parse(job) };
  return observePod({ pod: state, now, behindWebhook, namespaceLabels, analysis, asked: options.asked });
}

/** The diagnosis of a StatefulSet that has these pods. `events: null` stands for events that may not be listed. */
export function diagnosis(pods, { events = [], onNode = node('True'), now = NOW, templates, owner, ...options } = {}) {
  const evidence = { events: events?.map((one) => podEventSchema.parse(one)), node: nodeSchema.parse(onNode) };
  const observed = pods.flatMap((one) => observe(one, { now, ...options }) ?? []);
  return diagnose(templates ?? { inUse: [], last: summarise(analysisOf(pods[0])) }, {
    ...{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'web', namespace: 'shop' },
    ...{ now, policy: parsePolicy({}), ignores: [], ignoresBelow: [], hookFailures: [], stops: [] },
    asked: options.asked,
    pods: observed.map((one) => (one.needsEvidence || options.asked ? { ...one, ...evidence } : one)),
    ...owner,
  });
}

export const findings = (...input) => diagnosis(...input).findings;

export const ofRule = (id, ...input) => findings(...input).filter(({ rule }) => rule === id);

/** The pod as the webhook leaves it, and with the status that the kubelet then gives its sidecar. */
export function injected(object, { status = runningFor(1000), policy, facts, conditions } = {}) {
  const after = applyEdits(object, analysisOf(object, policy, facts).edits);
  const initContainerStatuses = [{ name: 'gracekeeper', ...status }, ...object.status.initContainerStatuses];
  return { ...after, status: { ...object.status, initContainerStatuses, conditions } };
}

/** A row's fields describe its pod and what surrounds it. `inject` holds the options of `injected`. */
export function table(id, describe, rows) {
  t.test(id, async (t) => {
    for (const [name, fields, expected] of rows) {
      const object = fields.inject ? injected(pod(fields), fields.inject) : pod(fields);
      t.strictSame(ofRule(id, [object], fields).map(describe), [expected ?? []].flat(), name);
    }
  });
}
