import * as z from 'zod';
import { parseDuration } from '../../base/duration.js';
import { GracekeeperError } from '../../base/errors.js';
import { nearest } from '../../base/nearest.js';
import { formatPath, isRecord, toFieldPath, valueAt, type FieldPath } from '../../base/path.js';
import { WRAPPER_IMAGE } from '../../base/version.js';
import { quote } from '../../base/text.js';

/** From the most lenient to the most strict. */
export const MODES = ['audit', 'warn', 'enforce', 'strict'] as const;
export const PROVIDERS = ['gke', 'gke-autopilot', 'eks', 'aks', 'openshift'] as const;
/** From the most serious to the least. */
export const SEVERITIES = ['error', 'warning', 'note'] as const;
export const HOOK_OUTPUTS = ['tail', 'all', 'none'] as const;

export type Mode = (typeof MODES)[number];
export type Provider = (typeof PROVIDERS)[number];
export type Severity = (typeof SEVERITIES)[number];
export type HookOutput = (typeof HOOK_OUTPUTS)[number];

export interface Policy {
  readonly version: 1;
  readonly mode: Mode;
  readonly minimumMode: Mode;
  readonly provider: Provider | null;
  readonly maxGracePeriodSeconds: number | null;
  readonly rules: Readonly<Record<string, Severity | 'disabled'>>;
  readonly exemptions: {
    readonly namespaces: readonly string[];
    readonly users: readonly string[];
    readonly groups: readonly string[];
    readonly controllerUsers: readonly string[];
    readonly allowIgnoreAnnotation: boolean;
  };
  readonly injection: {
    readonly everywhere: boolean;
    readonly delivery: 'sidecar' | 'init';
    readonly image: string;
    readonly imagePullSecrets: readonly string[];
    /** A duration, as written in the file. */
    readonly postStartTimeout: string;
    readonly hookOutput: HookOutput;
  };
}

export const defaultPolicy: Policy = {
  version: 1,
  mode: 'warn',
  minimumMode: 'audit',
  provider: null,
  maxGracePeriodSeconds: null,
  rules: {},
  exemptions: { namespaces: [], users: [], groups: [], controllerUsers: [], allowIgnoreAnnotation: true },
  injection: {
    everywhere: false,
    delivery: 'sidecar',
    image: WRAPPER_IMAGE,
    imagePullSecrets: [],
    postStartTimeout: '300s',
    hookOutput: 'tail',
  },
};

function oneOf<const Values extends readonly string[]>(values: Values): z.ZodType<Values[number]> {
  return z.enum(values, `must be one of ${values.join(', ')}`);
}

function policySchema(): z.ZodType<Policy> {
  const mapping = 'must be a mapping';
  const names = z.array(z.string('must be a string'), 'must be a list');
  const flag = z.boolean('must be true or false');
  const duration = 'must be a duration of at least 1s, such as 90s or 5m';
  const seconds = 'must be a whole number of seconds';
  const image = 'must be an image reference';
  return z.object({
    version: z.literal(1, 'must be 1, the only version that this release reads'),
    mode: oneOf(MODES),
    minimumMode: oneOf(MODES),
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
        postStartTimeout: z
          .union([z.string(), z.number().transform(String)], duration)
          .refine((text) => (parseDuration(text) ?? 0) >= 1, duration),
        hookOutput: oneOf(HOOK_OUTPUTS),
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

/** Checks a parsed policy file and fills in its defaults. Every fault is named in the one error. */
export function readPolicy(input: unknown, ruleIds: readonly string[]): Policy {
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
