// The mutation that raises grace periods by the time that the other mutations add, and records that it has.
import type { FieldPath } from '../../base/path.js';
import { remove, set, type Edit } from '../workload/edit.js';
import { writeGraceRecord } from '../workload/grace-record.js';
import { reserveOf } from '../workload/injection.js';
import { GRACE_FIELD, GRACE_RECORD_ANNOTATION } from '../workload/keys.js';
import { metadataPath, specPath, type Container, type Workload } from '../workload/workload.js';
import { actualGraceOf, graceOf, probeGraceOf, PROBES } from '../timeline/grace.js';
import type { Mutation } from './mutation.js';
import type { Plan } from './plan.js';

/** A probe's grace gets the reserve only if it is longer than the pod's, since it is then the preStop's timeout. */
function editProbes(container: Container, plan: Plan, workload: Workload): Edit[] {
  return PROBES.flatMap((probe) => {
    const original = probeGraceOf(workload, container, probe);
    if (original === undefined || original <= 0) return [];
    const seconds = original + (original > graceOf(workload) ? plan.addedGrace : plan.delaySeconds);
    return seconds === container.spec[probe]?.[GRACE_FIELD]
      ? []
      : set([...container.path, probe, GRACE_FIELD], seconds);
  });
}

/** Every pod that gets the sidecar gets a record too, which tells it from one that must be left as it is. */
function editRecord(plan: Plan, workload: Workload): Edit[] {
  const path = metadataPath(workload, 'annotations', GRACE_RECORD_ANNOTATION);
  const hasRecordedSidecar = workload.injectedIndex === undefined ? plan.resources : workload.graceRecord;
  if (plan.addedGrace === 0 && !hasRecordedSidecar) return workload.graceRecord ? [remove(path)] : [];
  const text = writeGraceRecord({ original: graceOf(workload), reserve: reserveOf(plan), delay: plan.delaySeconds });
  return text === workload.template.metadata.annotations[GRACE_RECORD_ANNOTATION] ? [] : [set(path, text)];
}

export const addedGrace: Mutation = {
  recognise: (found, { workload }) => ({ ...found, addedGrace: actualGraceOf(workload) - graceOf(workload) }),

  edits(plan, { workload }) {
    const grace = graceOf(workload) + plan.addedGrace;
    return [
      ...(grace === actualGraceOf(workload) ? [] : [set(specPath(workload, GRACE_FIELD), grace)]),
      ...workload.containers.flatMap((container) => editProbes(container, plan, workload)),
      ...editRecord(plan, workload),
    ];
  },

  restore({ workload, old: oldPod, containers }) {
    if (!oldPod.graceRecord) return [];
    const edits: Edit[] = [];
    const putBack = (path: FieldPath, applied: unknown, original: unknown, raised: unknown): void => {
      if (applied === original && applied !== raised) edits.push(set(path, raised));
    };
    putBack(specPath(workload, GRACE_FIELD), actualGraceOf(workload), graceOf(oldPod), actualGraceOf(oldPod));
    for (const { container, old } of containers) {
      for (const probe of PROBES) {
        const [applied, raised] = [container, old].map(({ spec }) => spec[probe]?.[GRACE_FIELD] ?? undefined);
        putBack([...container.path, probe, GRACE_FIELD], applied, probeGraceOf(oldPod, old, probe), raised);
      }
    }
    const path = metadataPath(workload, 'annotations', GRACE_RECORD_ANNOTATION);
    return workload.graceRecord ? edits : [...edits, set(path, writeGraceRecord(oldPod.graceRecord))];
  },
};
