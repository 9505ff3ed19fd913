// Checks a policy file.
import * as z from 'zod';
import { parseDuration } from '../../base/duration.js';
import { GracekeeperError } from '../../base/errors.js';
import { nearest } from '../../base/nearest.js';
import { formatPath, isRecord, toFieldPath, valueAt, type FieldPath } from '../../base/path.js';
import { quote } from '../../base/text.js';
import { VERSION } from '../../base/version.js';
import {
  defaultPolicy,
  HOOK_OUTPUTS,
  isRetiredWrapper,
  MODES,
  PROVIDERS,
  SEVERITIES,
  type Policy,
} from '../workload/policy.js';

const RELEASE = /^\d+\.\d+(?:\.\d+)?$/;

function oneOf<const Values extends readonly string[]>(values: Values): z.ZodType<Values[number]> {
  return z.enum(values, `must be one of ${values.join(', ')}`);
}

/** YAML reads `90` and `0.2` as numbers. */
function numberOrText(message: string): z.ZodType<string> {
  return z.union([z.string(), z.number().transform(String)], message);
}

function policySchema(): z.ZodType<Policy> {
  const mapping = 'must be a mapping';
  const names = z.array(z.string('must be a string'), 'must be a list');
  const flag = z.boolean('must be true or false');
  const duration = 'must be a duration of at least 1s, such as 90s or 5m';
  const seconds = 'must be a whole number of seconds';
  const release = 'must be a version such as "0.2", or latest';
  const image = 'must be an image reference';
  return z.object({
    version: z.literal(1, 'must be 1, the only version that this release reads'),
    mode: oneOf(MODES),
    minimumMode: oneOf(MODES),
    denyRulesUpTo: numberOrText(release).refine((text) => text === 'latest' || RELEASE.test(text), release),
    provider: oneOf(PROVIDERS).nullable(),
    maxGracePeriodSeconds: z.int(seconds).min(0, seconds).nullable(),
    rules: z.record(z.string(), oneOf([...SEVERITIES, 'disabled']), mapping),
    exemptions: z.object(
      { namespaces: names, users: names, groups: names, controllerUsers: names, allowIgnoreAnnotation: flag },
      mapping,
    ),
    injection: z.object(
      {
        everywhere: flag,
        delivery: oneOf(['sidecar', 'init']),
        image: z.string(image).regex(/^\S+$/, image),
        imagePullSecrets: names,
        postStartTimeout: numberOrText(duration).refine((text) => (parseDuration(text) ?? 0) >= 1, duration),
        hookOutput: oneOf(HOOK_OUTPUTS),
        addReserve: flag,
        askWatcher: flag,
      },
      mapping,
    ),
  });
}

/** A key that is absent, or present with nothing after it, takes its default. */
function withDefaults(input: unknown, defaults: unknown): unknown {
  if (!isRecord(input) || !isRecord(defaults)) return input ?? defaults;
  const filled = Object.entries(defaults).map(([key, value]) => [key, withDefaults(input[key], value)]);
  return { ...input, ...Object.fromEntries(filled) };
}

/** Where a key belongs that is spelt rightly but indented wrongly. */
function homeOf(key: string): string | undefined {
  const places = [[key], ['exemptions', key], ['injection', key]];
  return places.find((path) => valueAt(defaultPolicy, path) !== undefined)?.join('.');
}

function unknownKeys(input: unknown, section: FieldPath, known: readonly string[]): string[] {
  const given = valueAt(input, section);
  const spell = (key: string): string => [...section, key].join('.');
  const meant = (key: string): string => homeOf(key) ?? spell(nearest(key, known));
  return Object.keys(isRecord(given) ? given : {})
    .filter((key) => !known.includes(key))
    .map((key) => `unknown key ${quote(spell(key))}: did you mean ${quote(meant(key))}?`);
}

/** Drops the keys that earlier versions had and that no longer mean anything, so that their policy files still open. */
function migrate(input: unknown): unknown {
  if (!isRecord(input) || !isRecord(input['injection'])) return input;
  const kept = Object.entries(input['injection']).filter(([key]) => key !== 'wrapperVersion');
  return { ...input, injection: Object.fromEntries(kept) };
}

/** For the commands that inject. Those that only read take such a policy as it is. */
export function refuseRetiredWrapper({ injection: { image } }: Policy): void {
  if (!isRetiredWrapper(image)) return;
  throw new GracekeeperError(
    'invalid-policy',
    `injection.image names the wrapper of 0.1, which cannot run the hooks that this version injects. Change ${quote(image)} to the wrapper of ${VERSION}`,
  );
}

/** Checks a parsed policy file and fills in its defaults. Every fault is named in the one error. */
export function readPolicy(written: unknown, ruleIds: readonly string[]): Policy {
  const input = migrate(written);
  if (!isRecord(input ?? {})) throw new GracekeeperError('invalid-policy', 'the policy must be a mapping of keys');
  const result = policySchema().safeParse(withDefaults(input, defaultPolicy));
  const problems = [
    ...unknownKeys(input, [], Object.keys(defaultPolicy)),
    ...unknownKeys(input, ['rules'], ruleIds),
    ...unknownKeys(input, ['exemptions'], Object.keys(defaultPolicy.exemptions)),
    ...unknownKeys(input, ['injection'], Object.keys(defaultPolicy.injection)),
    ...(result.error?.issues ?? []).map(({ path, message }) => `${quote(formatPath(toFieldPath(path)))} ${message}`),
  ];
  if (!result.success || problems.length > 0) throw new GracekeeperError('invalid-policy', problems.join('; '));
  return result.data;
}
