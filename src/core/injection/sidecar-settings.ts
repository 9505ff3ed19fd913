// The sidecar's settings, which travel in its environment because a wrapper of an earlier version ignores that.
// Running pods carry these names, and wrapper/internal/sidecar/settings.go reads them.
import { valueAt } from '../../base/path.js';
import { remove, set, type Edit } from '../workload/edit.js';
import type { WrappedHook } from '../workload/injection.js';
import { HOOK_OUTPUT_ANNOTATION } from '../workload/keys.js';
import { splitList, type HookName } from '../workload/settings.js';
import { specPath, type Workload } from '../workload/workload.js';
import type { MutationInput } from './mutation.js';
import type { Plan } from './plan.js';
import { hasSidecarDelivery, presentSidecar, sidecarIndex } from './sidecar-container.js';

/** Each of these variables lists the containers whose postStart has the property. */
const LISTS = { doubles: 'GRACEKEEPER_DOUBLE_TIMEOUT', endsAtDelete: 'GRACEKEEPER_END_AT_DELETE' } as const;
const KEEP_OUTPUT = 'GRACEKEEPER_KEEP_OUTPUT';
const WATCHER = 'GRACEKEEPER_WATCHER';
const WATCHER_KEY = 'GRACEKEEPER_WATCHER_KEY';
const POD_FIELDS = {
  GRACEKEEPER_POD_NAMESPACE: 'metadata.namespace',
  GRACEKEEPER_POD_NAME: 'metadata.name',
  GRACEKEEPER_POD_UID: 'metadata.uid',
};
const NAMES = [...Object.values(LISTS), KEEP_OUTPUT, WATCHER, WATCHER_KEY, ...Object.keys(POD_FIELDS)];

type Property = keyof typeof LISTS;

function presentValue(name: string, workload: Workload): string | undefined {
  return presentSidecar(workload)?.env?.find((variable) => variable.name === name)?.value ?? undefined;
}

export function isListed(property: Property, container: string, workload: Workload): boolean {
  return splitList(presentValue(LISTS[property], workload)).includes(container);
}

/** What the sidecar that the pod already has was told of a hook. */
export function listedFor(hook: HookName, container: string, workload: Workload): Pick<WrappedHook, Property> {
  if (hook !== 'postStart') return {};
  return {
    ...(isListed('doubles', container, workload) && { doubles: true }),
    ...(isListed('endsAtDelete', container, workload) && { endsAtDelete: true }),
  };
}

/** A copy of a pod can lose its annotations, so a sidecar that keeps no output never begins to. */
function keepsOutput({ workload, context }: MutationInput): boolean {
  if (workload.template.metadata.annotations[HOOK_OUTPUT_ANNOTATION] === 'none') return false;
  return presentSidecar(workload)
    ? presentValue(KEEP_OUTPUT, workload) === 'true'
    : hasSidecarDelivery(workload, context);
}

export function sidecarEnvironment({ hooks }: Plan, input: MutationInput): { name: string }[] {
  const { workload, context } = input;
  const list = (property: Property): string => hooks.flatMap((hook) => (hook[property] ? hook.container : [])).join();
  const address = context.watcher?.address ?? presentValue(WATCHER, workload);
  const asks = Boolean(address) && list('endsAtDelete') !== '';
  const keeps = keepsOutput(input);
  const values = {
    [LISTS.doubles]: list('doubles'),
    [KEEP_OUTPUT]: keeps && 'true',
    [LISTS.endsAtDelete]: asks && list('endsAtDelete'),
    [WATCHER]: asks && address,
    [WATCHER_KEY]: asks && (context.watcher?.publicKey ?? presentValue(WATCHER_KEY, workload)),
  };
  const fields = Object.entries(asks || keeps ? POD_FIELDS : {});
  return [
    ...Object.entries(values).flatMap(([name, value]) => (value ? { name, value } : [])),
    ...fields.map(([name, fieldPath]) => ({ name, valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath } } })),
  ];
}

/** Brings the settings of a sidecar that is already there up to date. Variables that others have added stay. */
export function updateEnvironment(plan: Plan, input: MutationInput): Edit[] {
  const { workload } = input;
  const path = specPath(workload, 'initContainers', sidecarIndex(workload), 'env');
  const written = valueAt(workload.object, path);
  const present: unknown[] = Array.isArray(written) ? written : [];
  const isOurs = (variable: unknown): boolean => NAMES.some((name) => name === valueAt(variable, ['name']));
  const summary = (variables: unknown[]): string =>
    JSON.stringify(variables.map((variable) => [valueAt(variable, ['name']), valueAt(variable, ['value'])]));
  const wanted = sidecarEnvironment(plan, input);
  if (summary(present.filter(isOurs)) === summary(wanted)) return [];
  const env = [...wanted, ...present.filter((variable) => !isOurs(variable))];
  return [env.length > 0 ? set(path, env) : remove(path)];
}
