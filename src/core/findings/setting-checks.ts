// For each gracekeeper.dev/ key: where it belongs, and what can be wrong with its value.
import { formatDuration } from '../../base/duration.js';
import { nearest } from '../../base/nearest.js';
import { quote } from '../../base/text.js';
import type { FactKey } from '../workload/facts.js';
import { endOf } from '../workload/ignore.js';
import { entryFor } from '../workload/injection.js';
import { HOOK_OUTPUTS, MODES } from '../workload/policy.js';
import {
  HOOK_NAMES,
  parseDelay,
  parseHandOver,
  parseTimeoutActions,
  parseTimeouts,
  settingFor,
  splitList,
  type HookName,
  type PerContainer,
} from '../workload/settings.js';
import { INJECT_VALUES, wantedDelay, wantsInjection } from '../injection/eligibility.js';
import { BLOCK_REASONS, describeDelaySkip, SKIP_REASONS } from '../injection/plan.js';
import { longestGraceOf } from '../timeline/grace.js';
import type { RuleInput } from './rule.js';
import * as keys from '../workload/keys.js';

export type Level = 'namespace' | 'workload' | 'job template' | 'pod';
/** Where a label or an annotation is written. */
export type Place = `${Level} ${'label' | 'annotation'}`;
/** What is wrong with a setting. In the message, the problem follows the key's name. */
export type Complaint = readonly [problem: string, fix: string, restsOn?: FactKey];
type Check = (value: string, input: RuleInput, place: Place) => Complaint | undefined;

/** A label or an annotation of ours: where it has an effect, and how its value is checked. */
export interface Setting {
  readonly places: readonly Place[];
  readonly check: Check;
}

function oneOf(values: readonly string[]): Check {
  return (value) =>
    values.includes(value) ? undefined : [`cannot be ${quote(value)}.`, `Use one of ${values.join(', ')}.`];
}

const namesRules: Check = (value, { ruleIds, context }) => {
  if (!context.policy.exemptions.allowIgnoreAnnotation)
    return ['has no effect: the policy does not allow it.', 'Remove it.'];
  const unknown = splitList(value).find((id) => !ruleIds.includes(id));
  return unknown === undefined
    ? undefined
    : [`names no rule: ${quote(unknown)}.`, `Did you mean ${nearest(unknown, ruleIds)}?`];
};

const besideIgnore: Check = (_, { workload }, place) => {
  const { annotations } = place === 'pod annotation' ? workload.template.metadata : workload.metadata;
  if (keys.IGNORE_ANNOTATION in annotations) return undefined;
  return [`has no effect without ${keys.IGNORE_ANNOTATION} beside it.`, 'Move it there, or remove it.'];
};

const endsIgnore: Check = (value, input, place) =>
  endOf(value.trim()) === undefined
    ? [`cannot be ${quote(value)}, so the rules beside it are not ignored.`, 'Write a date such as "2030-01-31".']
    : besideIgnore(value, input, place);

/** Reports a setting in a pod that is not injected. With no cluster at hand its namespace may yet ask for injection. */
const withoutInjection: Check = (_, { workload, context, pod }) => {
  const optsOut = workload.template.metadata.labels[keys.INJECT_LABEL] === 'disabled';
  const known = optsOut || context.namespaceLabels !== undefined;
  const isInjected = workload.graceRecord !== undefined || pod.hooks.some(({ wrapping }) => wrapping);
  if (!known || isInjected || wantsInjection(workload, context)) return undefined;
  const restsOn = optsOut ? undefined : 'namespaceLabels';
  return ['has no effect: the pod is not injected.', `Label the pod ${keys.INJECT_LABEL}: enabled.`, restsOn];
};

function factThatTakesRoom({ context }: RuleInput): 'resourceQuotas' | 'limitRanges' | undefined {
  return (['resourceQuotas', 'limitRanges'] as const).find((fact) => context[fact]?.length);
}

function reachesNoHook<Value>(setting: PerContainer<Value>, name: HookName, input: RuleInput): Complaint | undefined {
  const hooks = input.pod.hooks.filter((hook) => hook.name === name);
  const hooked = new Set(hooks.map(({ container }) => container.name));
  const stranger = [...setting.containers.keys()].find((container) => !hooked.has(container));
  if (stranger !== undefined)
    return [`names ${quote(stranger)}, which is no container with a ${name} hook.`, 'Correct the name.'];
  if (hooks.length === 0) return [`has no effect: no container has a ${name} hook.`, 'Remove it.'];

  if (hooks.some(({ wrapping, container }) => wrapping && settingFor(setting, container.name) === 'none')) {
    return ['has no effect: the hook is already wrapped.', 'Start again from the manifest as it was before injection.'];
  }

  const timed = hooks.filter(({ container }) => (settingFor(setting, container.name) ?? 'none') !== 'none');
  const skips = timed.map((hook) => entryFor(input.plan().skips, hook));
  if (!skips[0] || skips.includes(undefined)) return undefined;
  const { reason } = skips[0];
  const restsOn = reason === 'no-room' ? factThatTakesRoom(input) : undefined;
  return [`has no effect: ${SKIP_REASONS[reason]}.`, 'Remove it.', restsOn];
}

function perContainer<Value>(name: HookName, parse: (text: string) => PerContainer<Value>, advice: string): Check {
  return (value, input, place) => {
    const setting = parse(value);
    const [rejected] = setting.rejected;
    if (rejected !== undefined) return [`cannot be ${quote(rejected)}.`, advice];
    return (
      (value === 'none' ? undefined : withoutInjection(value, input, place)) ?? reachesNoHook(setting, name, input)
    );
  };
}

const beyondGrace: Check = (value, { workload, pod }) => {
  const timeouts = parseTimeouts(value);
  for (const { name, container } of pod.hooks) {
    const seconds = settingFor(timeouts, container.name);
    const grace = longestGraceOf(workload, container);
    if (name !== 'preStop' || typeof seconds !== 'number' || seconds < grace) continue;
    return [
      `has no effect: it is ${formatDuration(seconds)}, and grace ends at ${formatDuration(grace)}.`,
      'Lower it, or raise grace.',
    ];
  }
  return undefined;
};

/** Reports a label that asks for a drain delay which the pod does not get. */
const notDelayed: Check = (value, input, place) => {
  const { workload, context, plan } = input;
  const seconds = parseDelay(value);
  if (seconds === undefined) return [`cannot be ${quote(value)}.`, 'Write a duration such as 5s, or none.'];
  const isOverruled = place === 'namespace label' && keys.DRAIN_DELAY_LABEL in workload.template.metadata.labels;
  if (isOverruled || wantedDelay(workload, context) === 0) return undefined;
  const { delaySkip } = plan();
  // To opt out is the owner's own choice, and no fault of the namespace's label.
  if (place === 'namespace label' && delaySkip?.reason === 'disabled') return undefined;
  const notInjected = withoutInjection(value, input, place);
  if (notInjected || !delaySkip) return notInjected;
  const restsOn = delaySkip.reason === 'no-room' ? factThatTakesRoom(input) : undefined;
  return [
    `has no effect: ${describeDelaySkip(delaySkip)}.`,
    'Label the pod with none, and delay the stop in the app.',
    restsOn,
  ];
};

const notHandedOver: Check = (value, { pod, plan }) => {
  const setting = parseHandOver(value);
  const forced = pod.hooks.filter(
    ({ name, container }) => name === 'postStart' && settingFor(setting, container.name) === 'always',
  );
  const [blocks] = forced.flatMap((hook) => entryFor(plan().hooks, hook)?.blocks ?? []);
  return blocks && [`has no effect: ${BLOCK_REASONS[blocks][0]}.`, `${BLOCK_REASONS[blocks][1]}.`];
};

function onPod(...checks: Check[]): Setting {
  return {
    places: ['pod annotation'],
    check: (value, input, place) =>
      checks.reduce<Complaint | undefined>((found, check) => found ?? check(value, input, place), undefined),
  };
}

const timeouts = (name: HookName): Check => perContainer(name, parseTimeouts, 'Write 90s, 5m, none, or 90s,web=5m.');

export const SETTINGS: ReadonlyMap<string, Setting> = new Map([
  [keys.MODE_LABEL, { places: ['namespace label'], check: oneOf(MODES) }],
  [keys.INJECT_LABEL, { places: ['pod label', 'namespace label'], check: oneOf(INJECT_VALUES) }],
  [keys.DRAIN_DELAY_LABEL, { places: ['pod label', 'namespace label'], check: notDelayed }],
  [
    keys.HAND_OVER_ANNOTATION,
    onPod(perContainer('postStart', parseHandOver, 'Write auto, always, never, or auto,web=always.'), notHandedOver),
  ],
  [keys.IGNORE_ANNOTATION, { places: ['workload annotation', 'pod annotation'], check: namesRules }],
  [keys.IGNORE_REASON_ANNOTATION, { places: ['workload annotation', 'pod annotation'], check: besideIgnore }],
  [keys.IGNORE_UNTIL_ANNOTATION, { places: ['workload annotation', 'pod annotation'], check: endsIgnore }],
  [keys.HOOK_OUTPUT_ANNOTATION, onPod(oneOf(HOOK_OUTPUTS), withoutInjection)],
  [keys.TIMEOUT_ANNOTATIONS.postStart, onPod(timeouts('postStart'))],
  [keys.TIMEOUT_ANNOTATIONS.preStop, onPod(timeouts('preStop'), beyondGrace)],
  ...HOOK_NAMES.map((name): [string, Setting] => [
    keys.ON_TIMEOUT_ANNOTATIONS[name],
    onPod(perContainer(name, parseTimeoutActions, 'Write kill, detach, or kill,web=detach.')),
  ]),
]);
