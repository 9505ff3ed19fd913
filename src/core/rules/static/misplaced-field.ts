import { isWithinEdits } from '../../../base/nearest.js';
import { formatPath, isRecord, valueAt, type FieldPath } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import { move } from '../../workload/edit.js';
import { DEADLINE_FIELD, GRACE_FIELD } from '../../workload/keys.js';
import { workloadKindOf } from '../../workload/kinds.js';
import { HANDLER_FIELDS } from '../../workload/schema.js';
import { HOOK_NAMES } from '../../workload/settings.js';
import { metadataPath, specPath, type Container, type Workload } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { choice, manual, type Remedy } from '../../findings/remedy.js';
import type { StaticRule } from '../../findings/rule.js';
import { pod } from '../../findings/examples.js';

const FIELDS = [GRACE_FIELD, DEADLINE_FIELD, 'lifecycle', ...HOOK_NAMES];

/** A mapping in a manifest, and the lifecycle fields that may stand in it. */
interface Level {
  readonly path: FieldPath;
  readonly allowed: readonly string[];
  readonly container?: Container;
  /** Matches the fields that people make up at this level, and says what to write instead. */
  readonly invented?: Invented;
}

type Invented = readonly [keys: RegExp, advice: string];

/** An unknown key may be a field of a newer Kubernetes, so only those that people are known to make up are faults. */
const INVENTED = {
  container: [/^(?:lifecycle[-_]?)?hooks?$/i, 'Write hooks as lifecycle.postStart and lifecycle.preStop.'],
  lifecycle: [
    /^(?:(?:pre|post|on|before|after)[-_]?(?:start|stop|shutdown|terminate)|exec|httpGet|sleep|command)$/i,
    'There are two hooks, postStart and preStop, and a handler goes inside one of them.',
  ],
  hook: [
    /^(?:command|args|seconds|timeout|(?:timeout|initialDelay|period)Seconds|failureThreshold)$/,
    'A hook holds only its handler, such as exec with its command or sleep with its seconds. It has no timing fields.',
  ],
  exec: [
    /^(?:args|timeout|timeoutSeconds)$/,
    'exec holds only command, which lists the program and all its arguments.',
  ],
  sleep: [/^(?:second|secs|duration|time)$/i, 'Write sleep: {seconds: N}, with a whole number for N.'],
} satisfies Record<string, Invented>;

/** Other names that people give to the grace period, in lower case. */
const GRACE_BY_ANOTHER_NAME = /^(?:terminationgrace(?:ful)?(?:period)?|graceperiod)(?:in)?(?:secs?|seconds?)?$/;

/** The field that a key is, or is a misspelling of: in another case, with `_`, with no unit, or a letter or two off. */
function fieldMeantBy(key: string, fields: readonly string[]): string | undefined {
  const typed = key.toLowerCase().replace(/[-_]/g, '');
  if (GRACE_BY_ANOTHER_NAME.test(typed)) return GRACE_FIELD;
  const withUnit = `${typed}seconds`;
  return fields.find((field) => {
    const leeway = field.length > 12 ? 2 : Number(field.length > 6);
    if (field.length !== withUnit.length && Math.abs(field.length - typed.length) > leeway) return false;
    return withUnit === field.toLowerCase() || isWithinEdits(typed, field.toLowerCase(), leeway);
  });
}

/** The mappings at a path, or in the list there, that a lifecycle field has slipped into by its indentation. */
function slippedInto(path: FieldPath, object: unknown, allowed: readonly string[] = []): Level[] {
  const value = valueAt(object, path);
  const holdsField = (item: unknown): boolean => isRecord(item) && FIELDS.some((field) => field in item);
  if (!Array.isArray(value)) return holdsField(value) ? [{ path, allowed }] : [];
  return value.flatMap((item, index) => (holdsField(item) ? { path: [...path, index], allowed } : []));
}

function levelsIn(container: Container, object: unknown): Level[] {
  const { path, role, spec } = container;
  const lifecycle = [...path, 'lifecycle'];
  const levels: Level[] = [
    { path, allowed: role === 'init' ? [] : ['lifecycle'], invented: INVENTED.container },
    { path: lifecycle, allowed: HOOK_NAMES, invented: INVENTED.lifecycle },
    ...HOOK_NAMES.filter((hook) => spec.lifecycle?.[hook]).flatMap((hook) => [
      { path: [...lifecycle, hook], allowed: HANDLER_FIELDS, invented: INVENTED.hook },
      { path: [...lifecycle, hook, 'exec'], allowed: [], invented: INVENTED.exec },
      { path: [...lifecycle, hook, 'sleep'], allowed: [], invented: INVENTED.sleep },
    ]),
    ...['livenessProbe', 'startupProbe'].flatMap((key) => slippedInto([...path, key], object, [GRACE_FIELD])),
    ...['readinessProbe', 'resources', 'securityContext', 'env', 'ports', 'volumeMounts'].flatMap((key) =>
      slippedInto([...path, key], object),
    ),
  ];
  return levels.map((level) => ({ ...level, container }));
}

/** The levels above the pod's spec count only in a built-in kind, since a custom one may have such fields of its own. */
function levelsOf(workload: Workload): Level[] {
  const { object, job, containers } = workload;
  const spec = specPath(workload);
  const isBuiltIn = isRecord(object) && workloadKindOf(object)?.builtIn;
  const above = isBuiltIn ? spec.map((_, length) => spec.slice(0, length)) : [];
  return [
    ...above.map((path) => ({ path, allowed: path.length === job?.path.length ? [DEADLINE_FIELD] : [] })),
    { path: spec, allowed: [GRACE_FIELD, DEADLINE_FIELD] },
    ...[metadataPath(workload), [...spec, 'securityContext'], [...spec, 'volumes']].flatMap((path) =>
      slippedInto(path, object),
    ),
    ...containers.flatMap((container) => levelsIn(container, object)),
  ];
}

/** Where a field belongs, if there is only one place that can be meant. */
function homeOf(field: string, { path, allowed, container }: Level, workload: Workload): FieldPath | undefined {
  if (allowed.includes(field)) return [...path, field];
  if (field === GRACE_FIELD) return specPath(workload, field);
  if (field === DEADLINE_FIELD)
    return workload.kind === 'Pod' ? specPath(workload, field) : workload.job && [...workload.job.path, field];
  const [only, ...others] = container ? [container] : workload.containers.filter(({ role }) => role === 'app');
  if (!only || others.length > 0 || only.role === 'init') return undefined;
  return field === 'lifecycle' ? [...only.path, field] : [...only.path, 'lifecycle', field];
}

function adviceFor(field: string, { container }: Level): string {
  if (field === GRACE_FIELD || field === DEADLINE_FIELD)
    return `Remove it. ${field} belongs in the spec of the ${field === DEADLINE_FIELD ? 'Job or Pod' : 'pod'}.`;
  return container?.role === 'init'
    ? 'Remove it: an init container has hooks only with restartPolicy: Always.'
    : 'Move it into the container that it is for, as lifecycle.postStart or lifecycle.preStop.';
}

function remedyFor(key: string, field: string, level: Level, workload: Workload): Remedy {
  const [path, home] = [[...level.path, key], homeOf(field, level, workload)];
  if (!home || valueAt(workload.object, home) !== undefined) return manual(adviceFor(field, level));
  const advice = level.allowed.includes(field) ? `Spell it ${field}.` : `Move it to ${formatPath(home)}.`;
  const needsNumber =
    (field === GRACE_FIELD || field === DEADLINE_FIELD) && !Number.isInteger(valueAt(workload.object, path));
  return needsNumber ? manual(`${advice} Give it a whole number of seconds.`) : choice(advice, move(path, home));
}

function faultsAt(level: Level, workload: Workload): Fault[] {
  const { path, allowed, container, invented: [inventedKeys, advice = ''] = [] } = level;
  const mapping = valueAt(workload.object, path);
  const fields = [...allowed, ...FIELDS];
  return Object.entries(isRecord(mapping) ? mapping : {}).flatMap(([key, value]) => {
    const field = fieldMeantBy(key, fields);
    if (allowed.includes(key) || (!field && !inventedKeys?.test(key))) return [];
    // Charts write an empty value for a field that is not used.
    if (value === null || (isRecord(value) && Object.keys(value).length === 0)) return [];
    const problem = field && allowed.includes(field) ? 'is misspelt' : 'is no field at this level';
    const message = `${quote(key)} ${problem}, so Kubernetes drops or refuses it.`;
    const remedy = field ? remedyFor(key, field, level, workload) : manual(advice);
    return { severity: 'error', container: container?.name, path: [...path, key], message, remedy };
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
