// Small manifests for tests, and the engine's answers about them.
import jsonPatch from 'fast-json-patch';
import { restoreEdits, toJsonPatch } from '#lib/core/index.js';
import { evaluate, inject, parsePolicy, readWorkload } from '#lib/index.js';

export const exec = (...command) => ({ exec: { command } });
export const sh = (script) => exec('sh', '-c', script);

/** The patch with which /mutate answers an update of a Pod. */
export const restore = (object, old, pullSecrets = []) =>
  toJsonPatch(object, restoreEdits(read(object), read(old), pullSecrets));

/** A Pod whose first container, `web`, has these hooks and fields. `others` are further containers. */
export function pod({ postStart, preStop, container, others = [], grace, labels, annotations, spec } = {}) {
  const lifecycle = postStart || preStop ? { postStart, preStop } : undefined;
  const containers = [{ name: 'web', image: 'web:1', lifecycle, ...container }, ...others];
  const object = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'shop', namespace: 'shop', labels, annotations },
    spec: { terminationGracePeriodSeconds: grace, containers, ...spec },
  };
  return JSON.parse(JSON.stringify(object));
}

const API_VERSIONS = {
  ReplicationController: 'v1',
  Job: 'batch/v1',
  CronJob: 'batch/v1',
  Rollout: 'argoproj.io/v1alpha1',
  DeploymentConfig: 'apps.openshift.io/v1',
  CloneSet: 'apps.kruise.io/v1alpha1',
};
export const KINDS = ['Pod', 'Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', ...Object.keys(API_VERSIONS)];

/** The same pod as the template of another kind. */
export function asKind(kind, { metadata: { name, namespace, ...metadata }, spec }, { own, ...fields } = {}) {
  if (kind === 'Pod') return { apiVersion: 'v1', kind, metadata: { name, namespace, ...metadata, ...own }, spec };
  const body = { ...fields, template: { metadata, spec } };
  return {
    apiVersion: API_VERSIONS[kind] ?? 'apps/v1',
    kind,
    metadata: { name, namespace, ...own },
    spec: kind === 'CronJob' ? { jobTemplate: { spec: body } } : body,
  };
}

export function read(object) {
  const result = readWorkload(object);
  if (result.type !== 'workload') throw new Error(`not a workload: ${JSON.stringify(result)}`);
  return result.workload;
}

export const contextOf = ({ policy, ...context } = {}) => ({ policy: parsePolicy(policy), ...context });

export const findingsOf = (object, context) => evaluate(read(object), contextOf(context)).findings;

export const applyPatch = (object, patch) => jsonPatch.applyPatch(structuredClone(object), patch, true).newDocument;

export const injected = (object, context) => applyPatch(object, inject(read(object), contextOf(context)).patch);

/**
 * Tests one rule on rows of [name, expected, manifest, context]. `expected` is a severity, or null for silence;
 * `[severity, pattern]` also matches the message and fix.
 */
export function ruleTable(t, rule, rows) {
  return t.test(rule, async (t) => {
    for (const [name, expected, object, context] of rows) {
      const found = findingsOf(object, context).filter((finding) => finding.rule === rule);
      const [severity, pattern] = [expected].flat();
      t.strictSame(
        found.map((finding) => finding.severity),
        severity ? [severity] : [],
        `${severity ?? 'silent'}: ${name}`,
      );
      if (pattern) t.match(`${found[0]?.message} ${found[0]?.fix}`, pattern, `explains: ${name}`);
    }
  });
}

/** Rows for ruleTable that all expect the same, one for each input. */
export const each = (expected, build, inputs) => inputs.map((input) => [JSON.stringify(input), expected, build(input)]);
