// On an API server with no controllers, a test plays their part: these make what they and the kubelet would.
import { waitFor } from './wait.js';

const groups = { Pod: 'v1', ReplicationController: 'v1', Job: 'batch/v1', CronJob: 'batch/v1' };

export const exec = (...command) => ({ exec: { command } });

export function podSpec({ lifecycle, grace = 30, ...rest } = {}) {
  return { terminationGracePeriodSeconds: grace, containers: [{ name: 'app', image: 'app:1', lifecycle }], ...rest };
}

/** Its only finding is the error prestop-over-grace. */
export const overGrace = podSpec({ lifecycle: { preStop: exec('sleep', '75') } });

/** The largest pod that is read: 1,000 containers, each with several faults. */
export function hugeSpec() {
  const lifecycle = {
    postStart: exec('sh', '-c', 'a & until curl localhost:80; do sleep 1; done'),
    preStop: exec('sleep', '99'),
  };
  const faulty = { image: 'x', command: ['sh', '-c', 'a; b'], ports: [{ containerPort: 80 }], lifecycle };
  const from = (first, rest) =>
    Array.from({ length: 500 }, (_, index) => ({ name: `c${first + index}-`.padEnd(63, 'x'), ...faulty, ...rest }));
  return { containers: from(0), initContainers: from(500, { restartPolicy: 'Always' }) };
}

export function pathOf({ apiVersion, kind, metadata }) {
  const scope = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${kind.toLowerCase()}s`;
}

export const selfLink = (object) => `${pathOf(object)}/${object.metadata.name}`;

export function ownedBy({ apiVersion, kind, metadata: { name, uid } }) {
  return { ownerReferences: [{ apiVersion, kind, name, uid, controller: true }] };
}

function specOf(kind, name, spec, { annotations, replicas }) {
  const labels = { app: name.slice(0, 20).replace(/-$/, '') };
  const restartPolicy = kind.endsWith('Job') ? 'Never' : 'Always';
  const template = { metadata: { labels, annotations }, spec: { restartPolicy, ...spec } };
  if (kind === 'Pod') return spec;
  if (kind === 'Job') return { template };
  if (kind === 'CronJob') return { schedule: '@daily', jobTemplate: { spec: { template } } };
  return { replicas, selector: kind === 'ReplicationController' ? labels : { matchLabels: labels }, template };
}

/** Makes a namespace, and returns ways to fill it. */
export async function populate(api, namespace, labels) {
  await api.createNamespace(namespace, labels);
  const create = (object) => api.send('POST', pathOf(object), object);
  return {
    namespace,
    make: (kind, name, spec, { owner, metadata, ...options } = {}) =>
      create({
        apiVersion: groups[kind] ?? 'apps/v1',
        kind,
        metadata: { name, namespace, ...metadata, ...(owner && ownedBy(owner)) },
        spec: specOf(kind, name, spec, options),
      }),
    custom: (kind, name, { owner, metadata } = {}) =>
      create({
        apiVersion: 'example.com/v1',
        kind,
        metadata: { name, namespace, ...metadata, ...(owner && ownedBy(owner)) },
      }),
    revision: (owner, revision, spec) =>
      create({
        apiVersion: 'apps/v1',
        kind: 'ControllerRevision',
        metadata: { name: `${owner.metadata.name}-${revision}`, namespace, ...ownedBy(owner) },
        revision,
        data: { spec: { template: { spec } } },
      }),
    /** `pod` is a pod, or the name of one that has gone. */
    event(pod, reason, { at = new Date(), container = 'app', ...fields } = {}) {
      const { name, uid } = pod.metadata ?? { name: pod, uid: `uid-of-${pod}` };
      return create({
        apiVersion: 'v1',
        kind: 'Event',
        metadata: { generateName: 'event-', namespace },
        involvedObject: { kind: 'Pod', namespace, name, uid, fieldPath: `spec.containers{${container}}` },
        reason,
        type: reason.startsWith('Failed') ? 'Warning' : 'Normal',
        lastTimestamp: at,
        ...fields,
      });
    },
    setStatus: (object, status) => api.send('PATCH', `${selfLink(object)}/status`, { status }),
    change: (object, patch) => api.send('PATCH', selfLink(object), patch),
    remove: (object, options = {}) => api.send('DELETE', selfLink(object), options),
  };
}

export async function defineKind(
  api,
  kind,
  { group = 'example.com', version = 'v1', scope = 'Namespaced', annotations } = {},
) {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  await api.send('POST', '/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
    metadata: { name: `${plural}.${group}`, annotations },
    spec: { group, scope, names: { kind, plural }, versions: [{ name: version, served: true, storage: true, schema }] },
  });
  await waitFor(`${kind} to be served`, async () => {
    const { resources } = await api.get(`/apis/${group}/${version}`);
    return resources.some((resource) => resource.kind === kind) && api.get(`/apis/${group}/${version}/${plural}`);
  });
}

/** A kubeconfig with these rules: in the given namespaces or, under '*', everywhere. */
export async function userWith(api, name, rulesByNamespace) {
  await api.send('POST', '/api/v1/namespaces/default/serviceaccounts', { metadata: { name } });
  for (const [place, rules] of Object.entries(rulesByNamespace)) {
    const [prefix, namespace] = place === '*' ? ['Cluster'] : ['', place];
    const common = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name, namespace } };
    const role = { ...common, kind: `${prefix}Role`, rules };
    const subjects = [{ kind: 'ServiceAccount', namespace: 'default', name }];
    const binding = { ...common, kind: `${prefix}RoleBinding`, roleRef: { kind: role.kind, name }, subjects };
    for (const object of [role, binding]) await api.send('POST', pathOf(object), object);
    await waitUntilAllowed(api, `system:serviceaccount:default:${name}`, rules[0], namespace);
  }
  return api.kubeconfigFor('default', name);
}

/** The authorizer learns of a binding through a watch. */
export function waitUntilAllowed(api, user, { apiGroups: [group], resources: [resource], verbs: [verb] }, namespace) {
  const spec = { user, resourceAttributes: { namespace, group, resource, verb } };
  const review = () => api.send('POST', '/apis/authorization.k8s.io/v1/subjectaccessreviews', { spec });
  return waitFor(`${user} to have its rights`, async () => (await review()).status.allowed);
}

/** Creates a namespace with a LimitRange, whose first limit is for containers. */
export async function limitedNamespace(api, name, labels, limit, ...others) {
  await api.createNamespace(name, labels);
  const spec = { limits: [{ type: 'Container', ...limit }, ...others] };
  await api.send('POST', `/api/v1/namespaces/${name}/limitranges`, { metadata: { name: 'limits' }, spec });
}
