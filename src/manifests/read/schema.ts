import {
  boolYaml11Tag,
  defineMappingTag,
  defineScalarTag,
  defineSequenceTag,
  FAILSAFE_SCHEMA,
  mapTag,
  mergeTag,
  NOT_RESOLVED,
  nullYaml11Tag,
  seqTag,
  type ScalarTagDefinition,
} from 'js-yaml';

const INTEGER = 'tag:yaml.org,2002:int';
const FIRST_CHARACTERS = ['+', '-', '.', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9'];

function resolveNumber(source: string): number | typeof NOT_RESOLVED {
  const [, sign, digits = ''] = /^([-+]?)(.*)$/s.exec(source.replaceAll('_', '')) ?? [];
  let magnitude = NaN;
  if (/^0[0-7]+$/.test(digits)) magnitude = parseInt(digits, 8);
  else if (/^(0x[\da-f]+|0o[0-7]+|0b[01]+|(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?)$/i.test(digits)) magnitude = Number(digits);
  if (!Number.isFinite(magnitude)) return NOT_RESOLVED;
  return sign === '-' && magnitude !== 0 ? -magnitude : magnitude;
}

const loadOnly = { identify: () => false };
const anyTag = { ...loadOnly, matchByTagPrefix: true };

export function numberTag(name: string, resolve: (source: string) => unknown = resolveNumber): ScalarTagDefinition {
  return defineScalarTag(name, { ...loadOnly, implicit: true, implicitFirstChars: FIRST_CHARACTERS, resolve });
}

/**
 * YAML 1.1 as kubectl reads it: `yes` is true and `0644` octal, but a date and `1:30` stay text.
 * A tag that it does not know, such as CloudFormation's `!Ref`, is passed over.
 */
export const KUBECTL_SCHEMA = FAILSAFE_SCHEMA.withTags(
  nullYaml11Tag,
  boolYaml11Tag,
  mergeTag,
  numberTag(INTEGER),
  defineScalarTag('tag:yaml.org,2002:float', { ...loadOnly, resolve: resolveNumber }),
  defineScalarTag('tag:yaml.org,2002:binary', {
    ...loadOnly,
    resolve: (source) => Buffer.from(source, 'base64').toString(),
  }),
  defineScalarTag('', { ...anyTag, resolve: (source) => source }),
  defineSequenceTag('', { ...anyTag, create: seqTag.create, addItem: seqTag.addItem }),
  defineMappingTag('', {
    ...anyTag,
    create: mapTag.create,
    addPair: mapTag.addPair,
    has: mapTag.has,
    keys: mapTag.keys,
    get: mapTag.get,
  }),
);

/** The schema for objects that are written out again. An int64 that a double would round is read as a bigint. */
export const EXACT_SCHEMA = KUBECTL_SCHEMA.withTags(
  numberTag(INTEGER, (source) => (/^-?[1-9]\d{15,19}$/.test(source) ? BigInt(source) : resolveNumber(source))),
);
