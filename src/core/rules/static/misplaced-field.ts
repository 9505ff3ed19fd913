import { editDistance } from '../../../base/nearest.js';
import { formatPath, isRecord, valueAt, type FieldPath } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import { move } from '../../model/edit.js';
import { GRACE_FIELD } from '../../model/keys.js';
import { workloadKindOf } from '../../model/kinds.js';
import { HOOK_NAMES } from '../../model/settings.js';
import { specPath, type Container, type Workload } from '../../model/workload.js';
import type { Fault } from '../finding.js';
import { choice, manual } from '../remedy.js';
import type { StaticRule } from '../rule.js';
import { pod } from './examples.js';

const DEADLINE = 'activeDeadlineSeconds';
const HANDLERS = ['exec', 'httpGet', 'sleep', 'tcpSocket'];
const FIELDS = [GRACE_FIELD, DEADLINE, 'lifecycle', ...HOOK_NAMES];

/** A mapping in a manifest, and the lifecycle fields that may stand in it. */
interface Level {
  readonly path: FieldPath;
  readonly allowed: readonly string[];
  readonly container?: Container;
}

/** Whether a key is the field, or a misspelling of it: in another case, with `_`, with no unit, or a letter or two off. */
function isMeantAs(key: string, field: string): boolean {
  const [typed, meant] = [key.toLowerCase().replace(/[-_]/g, ''), field.toLowerCase()];
  const leeway = meant.length > 12 ? 2 : Number(meant.length > 6);
  if (typed === meant || `${typed}seconds` === meant) return true;
  return Math.abs(typed.length - meant.length) <= leeway && editDistance(typed, meant) <= leeway;
}

function levelsIn(container: Container): Level[] {
  const { path, role } = container;
  const lifecycle = [...path, 'lifecycle'];
  return [
    { path, allowed: role === 'init' ? [] : ['lifecycle'] },
    { path: lifecycle, allowed: HOOK_NAMES },
    ...HOOK_NAMES.map((hook) => ({ path: [...lifecycle, hook], allowed: HANDLERS })),
    { path: [...path, 'readinessProbe'], allowed: [] },
  ].map((level) => ({ ...level, container }));
}

/** The levels above the pod's spec count only in a built-in kind, since a custom one may have such fields of its own. */
function levelsOf(workload: Workload): Level[] {
  const { object, job, containers } = workload;
  const spec = specPath(workload);
  const isBuiltIn = isRecord(object) && workloadKindOf(object)?.builtIn;
  const above = isBuiltIn ? spec.map((_, length) => spec.slice(0, length)) : [];
  return [
    ...above.map((path) => ({ path, allowed: path.length === job?.path.length ? [DEADLINE] : [] })),
    { path: spec, allowed: [GRACE_FIELD, DEADLINE] },
    ...containers.flatMap(levelsIn),
  ];
}

/** Where a field belongs, if there is only one place that can be meant. */
function homeOf(field: string, { path, allowed, container }: Level, workload: Workload): FieldPath | undefined {
  if (allowed.includes(field)) return [...path, field];
  if (field === GRACE_FIELD) return specPath(workload, field);
  if (field === DEADLINE)
    return workload.kind === 'Pod' ? specPath(workload, field) : workload.job && [...workload.job.path, field];
  const [only, ...others] = container ? [container] : workload.containers.filter(({ role }) => role === 'app');
  if (!only || others.length > 0 || only.role === 'init') return undefined;
  return field === 'lifecycle' ? [...only.path, field] : [...only.path, 'lifecycle', field];
}

function adviceFor(field: string, { container }: Level): string {
  if (field === GRACE_FIELD || field === DEADLINE)
    return `Remove it. ${field} belongs in the spec of the ${field === DEADLINE ? 'Job or Pod' : 'pod'}.`;
  return container?.role === 'init'
    ? 'Remove it: an init container has hooks only with restartPolicy: Always.'
    : 'Move it into the container that it is for, as lifecycle.postStart or lifecycle.preStop.';
}

function faultsAt(level: Level, workload: Workload): Fault[] {
  const mapping = valueAt(workload.object, level.path);
  return Object.entries(isRecord(mapping) ? mapping : {}).flatMap(([key, value]) => {
    // Charts write an empty value for a field that is not used.
    if (level.allowed.includes(key) || value === null || (isRecord(value) && Object.keys(value).length === 0))
      return [];
    const field = [...level.allowed, ...FIELDS].find((known) => isMeantAs(key, known));
    if (!field) return [];
    const [path, home] = [[...level.path, key], homeOf(field, level, workload)];
    const isMisspelt = level.allowed.includes(field);
    const message = `${quote(key)} ${isMisspelt ? 'is misspelt' : 'is no field at this level'}, so Kubernetes drops or refuses it.`;
    const advice = isMisspelt ? `Spell it ${field}.` : `Move it to ${formatPath(home ?? [])}.`;
    const isFree = home && valueAt(workload.object, home) === undefined;
    const remedy = isFree ? choice(advice, move(path, home)) : manual(adviceFor(field, level));
    return { severity: 'error', container: level.container?.name, path, message, remedy };
  });
}

export const misplacedField: StaticRule = {
  id: 'misplaced-field',
  since: '0.2',
  summary: 'A lifecycle field is misspelt or at the wrong level, so it has no effect.',
  reason:
    'The API server refuses an unknown field or, with the lenient validation of many tools, drops it in silence. The pod ' +
    'then runs with the default grace period or with no hook. Only a file can show this, since admission never sees the field.',
  fix: 'Correct the spelling, or move the field to where it belongs.',
  severities: ['error'],
  check: ({ workload, context }) =>
    context.live ? [] : levelsOf(workload).flatMap((level) => faultsAt(level, workload)),
  examples: { failing: pod({ container: `${GRACE_FIELD}: 90` }), passing: pod({ spec: `${GRACE_FIELD}: 90` }) },
};
