// A pod's spec cannot change, yet `kubectl apply` sends its hooks as they were before injection.
import { INJECTED_NAME } from '../model/keys.js';
import { isRecord, valueAt, type FieldPath } from '../../base/path.js';
import { readWorkload } from '../model/read.js';
import type { Container, Handler, Hook, Workload } from '../model/workload.js';
import { toHandler } from '../model/wrapped-hook.js';
import { insert, replace, type Operation } from './operations.js';

interface Update {
  readonly object: unknown;
  readonly oldObject: unknown;
}

/** The API server fills in a request's defaults, which a manifest that was injected offline may lack. */
function identity(handler: Handler | undefined): string {
  if (handler?.type !== 'httpGet') return JSON.stringify(handler ?? null);
  const { path, scheme, host, port, httpHeaders } = handler.request;
  const headers = Array.isArray(httpHeaders)
    ? httpHeaders.map((header) => [valueAt(header, ['name']), valueAt(header, ['value'])])
    : [];
  return JSON.stringify([path || '/', scheme ?? 'HTTP', host ?? '', port, headers]);
}

function rewrap(old: Hook, container: Container, { oldObject }: Update): Operation[] {
  const spec = container.spec.lifecycle?.[old.name];
  if (!old.wrapping?.injected || !spec) return [];
  // A merge leaves the wrapped `exec` standing beside an original of another type.
  const applied = toHandler(old.handler.type === 'exec' ? spec : { ...spec, exec: null });
  if (identity(applied) !== identity(old.handler)) return [];
  return [replace([...container.path, 'lifecycle', old.name], valueAt(oldObject, old.path))];
}

function listAt(object: unknown, path: FieldPath): readonly unknown[] {
  const list = valueAt(object, path);
  return Array.isArray(list) ? list : [];
}

/** Puts the old list's item of that name back where it was, if the new list lacks it. */
function putBack(name: string, path: FieldPath, oldPath: FieldPath, { object, oldObject }: Update): Operation[] {
  const isIt = (item: unknown): boolean => isRecord(item) && item['name'] === name;
  const [list, oldList] = [listAt(object, path), listAt(oldObject, oldPath)];
  const index = oldList.findIndex(isIt);
  return index < 0 || list.some(isIt) ? [] : insert(path, list, [oldList[index]], index);
}

function restorePullSecrets(workload: Workload, old: Workload, names: readonly string[]): Operation[] {
  const present = workload.template.spec.imagePullSecrets;
  const lost = old.template.spec.imagePullSecrets?.filter(
    ({ name }) => names.includes(name ?? '') && !present?.some((secret) => secret.name === name),
  );
  return insert(['spec', 'imagePullSecrets'], present, lost ?? []);
}

/** The patch for an update of a Pod: it puts back what injection gave the old one, and nothing else. */
export function restore(object: unknown, oldObject: unknown, pullSecrets: readonly string[] = []): Operation[] {
  const before = readWorkload(oldObject);
  if (before.type !== 'workload' || before.workload.kind !== 'Pod' || before.workload.injectedIndex === undefined)
    return [];
  const after = readWorkload(object);
  if (after.type !== 'workload' || after.workload.kind !== 'Pod') return [];

  const update = { object, oldObject };
  const oldContainers = new Map(before.workload.containers.map((container) => [container.name, container]));
  const inContainers = after.workload.containers.flatMap((container) => {
    const old = oldContainers.get(container.name);
    if (!old) return [];
    return [
      ...old.hooks.flatMap((hook) => rewrap(hook, container, update)),
      ...putBack(INJECTED_NAME, [...container.path, 'volumeMounts'], [...old.path, 'volumeMounts'], update),
    ];
  });
  return [
    ...inContainers,
    ...restorePullSecrets(after.workload, before.workload, pullSecrets),
    ...['volumes', 'initContainers'].flatMap((list) => putBack(INJECTED_NAME, ['spec', list], ['spec', list], update)),
  ];
}
