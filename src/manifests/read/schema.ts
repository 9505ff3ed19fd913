import * as yaml from 'js-yaml';
import { isRecord } from '../../base/path.js';

export const MERGE_KEY = '<<';
const INTEGER = 'tag:yaml.org,2002:int';
const FIRST_CHARACTERS = ['+', '-', '.', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'];
const WHOLE_NUMBER = /^(0x[\da-f]+|0o[0-7]+|0b[01]+|\d+)$/i;
const FRACTION = /^(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/** With `isExact`, a 64-bit integer that a double would round is read as a bigint. */
function resolveNumber(source: string, isExact: boolean): number | bigint | typeof yaml.NOT_RESOLVED {
  const [, sign, unsigned = ''] = /^([-+]?)(.*)$/s.exec(source.replaceAll('_', '')) ?? [];
  const digits = unsigned.replace(/^0(?=[0-7]+$)/, '0o');
  const isWhole = WHOLE_NUMBER.test(digits);
  const rounded = isWhole || FRACTION.test(digits) ? Number(digits) : NaN;
  if (!Number.isFinite(rounded)) return yaml.NOT_RESOLVED;
  const magnitude = isExact && isWhole && rounded >= 2 ** 53 && rounded <= 2 ** 64 ? BigInt(digits) : rounded;
  return sign === '-' && magnitude !== 0 ? -magnitude : magnitude;
}

const loadOnly = { identify: () => false };

export function numberTag(name: string, isExact = false): yaml.ScalarTagDefinition {
  const resolve = (source: string): unknown => resolveNumber(source, isExact);
  return yaml.defineScalarTag(name, { ...loadOnly, implicit: true, implicitFirstChars: FIRST_CHARACTERS, resolve });
}

/** kubectl lets a merge key override the keys above it, although YAML says that they win. */
const addPair: typeof yaml.mapTag.addPair = (mapping, key, value) => {
  const merged: unknown[] | undefined = key === MERGE_KEY ? [value].flat() : undefined;
  if (!merged?.every(isRecord)) return yaml.mapTag.addPair(mapping, key, value);
  for (const [name, field] of merged.toReversed().flatMap((fields) => Object.entries(fields))) {
    yaml.mapTag.addPair(mapping, name, field);
  }
  return '';
};

const anyTag = { ...loadOnly, tagName: '', matchByTagPrefix: true };

/**
 * YAML 1.1 as kubectl reads it: `yes` is true and `0644` octal, but a date and `1:30` stay text.
 * A tag that it does not know, such as CloudFormation's `!Ref`, is passed over.
 */
export const KUBECTL_SCHEMA = yaml.FAILSAFE_SCHEMA.withTags(
  yaml.nullYaml11Tag,
  yaml.boolYaml11Tag,
  { ...yaml.mapTag, addPair },
  numberTag(INTEGER),
  { ...numberTag('tag:yaml.org,2002:float'), implicit: false },
  yaml.defineScalarTag('tag:yaml.org,2002:binary', {
    ...loadOnly,
    resolve: (source) => Buffer.from(source, 'base64').toString(),
  }),
  yaml.defineScalarTag('', { ...anyTag, resolve: (source) => source }),
  { ...yaml.seqTag, ...anyTag },
  { ...yaml.mapTag, ...anyTag, addPair },
);

/** The schema for values that are written out again. */
export const EXACT_SCHEMA = KUBECTL_SCHEMA.withTags(numberTag(INTEGER, true));
