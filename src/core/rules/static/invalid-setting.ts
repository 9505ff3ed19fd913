import { nearest } from '../../../base/nearest.js';
import type { FieldPath } from '../../../base/path.js';
import { quote } from '../../../base/text.js';
import { INJECT_LABEL, KEY_PREFIX, TIMEOUT_ANNOTATIONS } from '../../workload/keys.js';
import type { Labels, Metadata } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { pod, script } from '../../findings/examples.js';
import { SETTINGS, type Complaint, type Level, type Place } from '../../findings/setting-checks.js';

interface Source {
  readonly place: Place;
  readonly values: Labels;
  readonly path: FieldPath;
  /** Other places where the same key is in order. Charts often write one set on the workload and on its templates. */
  readonly alsoIn?: readonly Labels[];
}

const MOST_REPORTED = 20;
const WITHOUT_THE_LABEL = {
  message: `a ${KEY_PREFIX} label of the namespace is not understood, or has no effect.`,
  remedy: manual('Run "gracekeeper audit" to see which.'),
};

/** The labels and the annotations of one level of a workload. `others` are the levels that it may repeat. */
function sourcesAt(level: Level, at: FieldPath, own: Metadata, ...others: Metadata[]): Source[] {
  return (['label', 'annotation'] as const).map((kind) => ({
    place: `${level} ${kind}`,
    values: own[`${kind}s`],
    path: [...at, 'metadata', `${kind}s`],
    alsoIn: others.map((metadata) => metadata[`${kind}s`]),
  }));
}

function sourcesOf({ workload: { metadata, template, templatePath, jobTemplate: job }, context }: RuleInput): Source[] {
  return [
    ...sourcesAt('pod', templatePath, template.metadata),
    { place: 'namespace label', values: context.namespaceLabels ?? {}, path: ['metadata', 'namespace'] },
    ...(templatePath.length > 0 ? sourcesAt('workload', [], metadata, template.metadata) : []),
    ...(job ? sourcesAt('job template', job.path, job.metadata, template.metadata, metadata) : []),
  ];
}

function complaintOf(key: string, { place, values }: Source, input: RuleInput): Complaint | undefined {
  const setting = SETTINGS.get(key);
  if (!setting) return ['is not a setting.', `Did you mean ${nearest(key, [...SETTINGS.keys()])}?`];
  if (setting.places.includes(place)) return setting.check(values[key] ?? '', input, place);
  // A key on the job template has no effect on the CronJob, but its Jobs do get it.
  const where = place.startsWith('job template') ? 'on the CronJob' : 'there';
  return [`has no effect ${where}.`, `Make it a ${setting.places.join(' or a ')}.`];
}

function faultsIn(source: Source, input: RuleInput): Fault[] {
  const { place, values, path, alsoIn } = source;
  return Object.keys(values)
    .filter((key) => key.startsWith(KEY_PREFIX) && !alsoIn?.some((others) => others[key] === values[key]))
    .slice(0, MOST_REPORTED)
    .flatMap((key) => {
      const complaint = complaintOf(key, source, input);
      if (!complaint) return [];
      const [problem, fix, restsOn] = complaint;
      const message = `the ${place} ${quote(key)} ${problem}`;
      const fault = { severity: 'warning', path: [...path, key], restsOn, message, remedy: manual(fix) } as const;
      if (place !== 'namespace label') return fault;
      return { ...fault, path, restsOn: 'namespaceLabels', ...(input.context.confidential && WITHOUT_THE_LABEL) };
    });
}

const annotated = (value: string): string =>
  pod({
    metadata: `labels:\n  ${INJECT_LABEL}: enabled\nannotations:\n  ${TIMEOUT_ANNOTATIONS.postStart}: ${value}`,
    container: script('postStart', 'warm-cache'),
  });

export const invalidSetting: StaticRule = {
  id: 'invalid-setting',
  since: '0.1',
  summary: `A ${KEY_PREFIX} label or annotation is not understood, or has no effect.`,
  reason:
    'A setting that is not understood is left out, and the default applies. It is a warning for an unknown key or value, ' +
    'a key in the wrong place, a container or rule that does not exist, and a timeout that applies to no hook.',
  fix: 'Correct the setting, move it to the pod template, or remove it.',
  severities: ['warning'],
  check: (input) => sourcesOf(input).flatMap((source) => faultsIn(source, input)),
  examples: { failing: annotated('5 minutes'), passing: annotated('5m') },
};
