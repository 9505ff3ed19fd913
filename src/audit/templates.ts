import { formatPath } from '../base/path.js';
// Puts an object's pod template to the engine, and keeps the outcome.
import type { Resource } from '../kube/resources.js';
import { analyse, wouldBeRefused, readWorkload, type Context, type Outline, type Workload } from '../core/index.js';
import type { Owner } from './inventory.js';

/** The names of these change with every rollout or run. */
const GENERATED = new Set(['Pod', 'ReplicaSet', 'ReplicationController', 'Job']);

/** The items of a list carry no kind. An object that cannot be read is noted on its owner. */
export function readTemplate(item: object, { apiVersion, kind }: Resource, owner: Owner): Workload | undefined {
  const read = readWorkload({ ...item, apiVersion, kind });
  if (read.type === 'workload') return read.workload;
  const [problem] = read.type === 'invalid' ? read.problems : [];
  owner.unreadable = problem ? `${formatPath(problem.path)}: ${problem.message}` : 'it has no pod template';
  return undefined;
}

export function judgeTemplate(workload: Workload, outline: Outline, context: Context, owner: Owner): void {
  const evaluation = analyse(workload, context);
  const { findings, timeline } = evaluation;
  const holder = GENERATED.has(workload.kind) ? `${workload.kind}s` : `${workload.kind} ${workload.name}`;
  const isOwn = workload.kind === owner.reference.kind && workload.name === owner.reference.name;
  // The many pods of one custom resource leave one verdict, if they are alike.
  owner.verdicts.set(JSON.stringify([isOwn, outline.containers, findings]), {
    holder,
    isOwn,
    outline,
    findings,
    timeline: findings.length > 0 || workload.containers.some(({ hooks }) => hooks.length > 0) ? timeline : undefined,
    refused: wouldBeRefused(evaluation),
  });
}
