// Works back from the name of a pod that has gone to the controller that named it.
import { workloadKindOf } from '../../core/index.js';
import type { ObjectReference } from '../objects.js';

/** The API server's alphabet for generated names. It has no vowels, so words are not mistaken for them. */
const RANDOM = '[bcdfghjklmnpqrstvwxz2456789]';
/** A ReplicaSet's hash is a decimal number, with each digit written as one of these. */
const HASH = '[456789bcdf]';
const MAX_PREFIX_LENGTH = 58;

const GENERATED = new RegExp(`^(.+)${RANDOM}{5}$`);

/** The first group is the controller's name. The last two find it when the ReplicaSet or Job has gone too. */
const PATTERNS = [
  { kind: 'StatefulSet', pattern: /^(.+)-\d+$/ },
  { kind: 'Job', pattern: new RegExp(`^(.+)-\\d{1,7}-${RANDOM}{5}$`) },
  { kind: 'Deployment', pattern: new RegExp(`^(.+)-${HASH}{6,10}-${RANDOM}{5}$`) },
  { kind: 'CronJob', pattern: new RegExp(`^(.+)-\\d{8,}-${RANDOM}{5}$`) },
];

/** The keys under which the owner of a pod with this name may be found, the surest first. */
export function keysOfPod(name: string): string[] {
  const prefix = GENERATED.exec(name)?.[1];
  const controllers = PATTERNS.flatMap(({ kind, pattern }) => {
    const controller = pattern.exec(name)?.[1];
    return controller ? [`${kind}:${controller}`] : [];
  });
  return [`pod:${name}`, ...(prefix ? [`prefix:${prefix}`] : []), ...controllers];
}

export function keysOfController(controller: ObjectReference): string[] {
  const { kind, name } = controller;
  // Every controller of pods gives them generated names, but for a StatefulSet, which numbers them.
  const generates = workloadKindOf(controller)?.makes === 'Pod' && kind !== 'StatefulSet';
  return [`${kind}:${name}`, ...(generates ? [prefixKey(`${name}-`)] : [])];
}

/** A pod of a custom resource stands for those that it replaced: they had its name, or its generateName. */
export function keysOfSibling(name: string, generateName: string | undefined): string[] {
  return [`pod:${name}`, ...(generateName ? [prefixKey(generateName)] : [])];
}

function prefixKey(generateName: string): string {
  return `prefix:${generateName.slice(0, MAX_PREFIX_LENGTH)}`;
}
