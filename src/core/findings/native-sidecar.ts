// The remedy that makes a container a native sidecar.
import { move, set } from '../workload/edit.js';
import { isBefore } from '../workload/kubernetes-version.js';
import { specPath, type Container } from '../workload/workload.js';
import { choice, manual, type Remedy } from './remedy.js';
import type { RuleInput } from './rule.js';

/** The container becomes the last init container, so it still starts after the others. `purpose` follows "so that". */
export function makeNative({ path }: Container, purpose: string, { workload, context }: RuleInput): Remedy {
  const advice = `Move it to initContainers with restartPolicy: Always, so that ${purpose}.`;
  if (isBefore(context.kubernetesVersion, 29)) return manual(`${advice} That takes Kubernetes 1.29.`);
  const end = workload.template.spec.initContainers?.length ?? 0;
  return choice(
    advice,
    set([...path, 'restartPolicy'], 'Always'),
    move(path, specPath(workload, 'initContainers', end)),
  );
}
