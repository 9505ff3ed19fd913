// The mutation that brings the wrapper into a pod: a volume, a container that fills it, and a mount for each user of it.
import { insert, set, type Edit } from '../workload/edit.js';
import { entryFor } from '../workload/injection.js';
import { INJECTED_NAME } from '../workload/keys.js';
import { splitList } from '../workload/settings.js';
import { metadataPath, specPath, type Container, type Workload } from '../workload/workload.js';
import { sleepersInWrapper } from './drain-delay.js';
import { skipPod } from './eligibility.js';
import { restoreItem, type Mutation, type MutationInput } from './mutation.js';
import type { Plan } from './plan.js';
import {
  hasSidecarDelivery,
  presentSidecar,
  readOnlyMount,
  sidecar,
  sidecarIndex,
  volume,
} from './sidecar-container.js';
import { lacksAny, sidecarResources } from './sidecar-resources.js';
import { sidecarEnvironment, updateEnvironment } from './sidecar-settings.js';

const NOT_BACKED_UP = 'backup.velero.io/backup-volumes-excludes';

/** The containers that run our copy of the wrapper. An image may also bring its own. */
function usersOfWrapper(plan: Plan, input: MutationInput): Container[] {
  const hooks = input.pod.hooks.filter((hook) => entryFor(plan.hooks, hook) && hook.wrapping?.injected !== false);
  const users = [...hooks.map(({ container }) => container), ...sleepersInWrapper(plan, input)];
  const names = new Set(users.map(({ name }) => name));
  return input.workload.containers.filter(({ name }) => names.has(name));
}

function addMount({ spec, path }: Container): Edit[] {
  const mounts = spec.volumeMounts ?? [];
  if (mounts.some(({ name }) => name === INJECTED_NAME)) return [];
  return [insert([...path, 'volumeMounts', mounts.length], readOnlyMount())];
}

/** A backup of the volume would be wasted, and could bring a wrapper for one processor to a node with another. */
function excludeFromBackup(workload: Workload): Edit[] {
  const excluded = splitList(workload.template.metadata.annotations[NOT_BACKED_UP]);
  if (excluded.includes(INJECTED_NAME)) return [];
  return [set(metadataPath(workload, 'annotations', NOT_BACKED_UP), [...excluded, INJECTED_NAME].join())];
}

function addVolume(workload: Workload): Edit[] {
  const volumes = workload.template.spec.volumes ?? [];
  if (volumes.some(({ name }) => name === INJECTED_NAME)) return [];
  return [insert(specPath(workload, 'volumes', volumes.length), volume()), ...excludeFromBackup(workload)];
}

function addPullSecrets(workload: Workload, wanted: readonly string[]): Edit[] {
  const present = workload.template.spec.imagePullSecrets ?? [];
  return [...new Set(wanted)]
    .filter((secret) => !present.some(({ name }) => name === secret))
    .map((name, offset) => insert(specPath(workload, 'imagePullSecrets', present.length + offset), { name }));
}

function addSidecar(plan: Plan, users: readonly Container[], input: MutationInput): Edit[] {
  const { workload, context } = input;
  const { resources = {} } = plan;
  const path = specPath(workload, 'initContainers', sidecarIndex(workload));
  if (presentSidecar(workload)) {
    const amounts = Object.entries(resources).flatMap(([field, byResource]) =>
      Object.entries(byResource).map(([resource, amount]) => set([...path, 'resources', field, resource], amount)),
    );
    return [...amounts, ...updateEnvironment(plan, input)];
  }
  return [
    ...addPullSecrets(workload, context.policy.injection.imagePullSecrets),
    insert(path, sidecar(workload, context, { resources, env: sidecarEnvironment(plan, input) }, users)),
  ];
}

export const delivery: Mutation = {
  plan(plan, input) {
    if (usersOfWrapper(plan, input).length === 0) return plan;
    const { workload, context } = input;
    const resources = sidecarResources(workload, context, hasSidecarDelivery(workload, context));
    const present = presentSidecar(workload);
    if (!present) return resources ? { ...plan, resources } : skipPod('no-room', input);
    // A later webhook may have given the other containers resources since the sidecar was added.
    return resources && lacksAny(present.resources, resources) ? { ...plan, resources } : plan;
  },

  edits(plan, input) {
    const users = usersOfWrapper(plan, input);
    if (users.length === 0) return [];
    return [...users.flatMap(addMount), ...addVolume(input.workload), ...addSidecar(plan, users, input)];
  },

  restore(update) {
    const { workload, old: oldPod, containers, pullSecrets } = update;
    const oldSecrets = oldPod.template.spec.imagePullSecrets?.map(({ name }) => name ?? '') ?? [];
    const wasExcluded = splitList(oldPod.template.metadata.annotations[NOT_BACKED_UP]).includes(INJECTED_NAME);
    return [
      ...containers.flatMap(({ container, old }) =>
        restoreItem(INJECTED_NAME, [...container.path, 'volumeMounts'], [...old.path, 'volumeMounts'], update),
      ),
      ...addPullSecrets(
        workload,
        oldSecrets.filter((name) => pullSecrets.includes(name)),
      ),
      ...(wasExcluded ? excludeFromBackup(workload) : []),
      ...['volumes', 'initContainers'].flatMap((list) =>
        restoreItem(INJECTED_NAME, ['spec', list], ['spec', list], update),
      ),
    ];
  },
};
