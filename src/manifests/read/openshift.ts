// The objects of an OpenShift Template, as `oc process` makes them from the parameters' defaults.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { isRecord, valueAt } from '../../base/path.js';

/** A longer default is a certificate or a file. It bears on no rule, and many references to it would exhaust memory. */
const MAX_DEFAULT_LENGTH = 256;
const REFERENCE = /\$\{\{(\w+)\}\}|\$\{(\w+)\}/g;

const templateSchema = z.object({
  apiVersion: z.enum(['template.openshift.io/v1', 'v1']),
  objects: z.array(z.unknown()),
  parameters: z.array(z.object({ name: z.string(), value: z.coerce.string().nullish() })).catch([]),
});

/** A Template's objects. */
export interface Processed {
  objects: unknown[];
  /** Whether a part of an object still refers to a parameter, which has no default. */
  isUnfilled: (part: unknown) => boolean;
}

/** Gives nothing for any other object. */
export function processTemplate(object: unknown): Processed | undefined {
  const template = valueAt(object, ['kind']) === 'Template' ? templateSchema.safeParse(object).data : undefined;
  if (!template) return undefined;
  const defaults = new Map(
    template.parameters.map(({ name, value }) => [
      name,
      value && value.length <= MAX_DEFAULT_LENGTH ? value : undefined,
    ]),
  );
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (isRecord(value)) return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, fill(field)]));
    if (typeof value !== 'string') return value;
    const text = value.replace(
      REFERENCE,
      (whole, raw?: string, name?: string) => defaults.get(raw ?? name ?? '') ?? whole,
    );
    // `${{NAME}}` gives a number or any other JSON value, where `${NAME}` gives text.
    return /^\$\{\{\w+\}\}$/.test(value) ? (parseJson(text) ?? text) : text;
  };
  return {
    objects: template.objects.map(fill).map(withApiGroup),
    isUnfilled: (part) =>
      [...JSON.stringify(part).matchAll(REFERENCE)].some(([, raw, name]) => defaults.has(raw ?? name ?? '')),
  };
}

/** Older Templates write a DeploymentConfig with no group, which OpenShift's own tools still accept. */
function withApiGroup(object: unknown): unknown {
  const isOld = isRecord(object) && object['kind'] === 'DeploymentConfig' && object['apiVersion'] === 'v1';
  return isOld ? { ...object, apiVersion: 'apps.openshift.io/v1' } : object;
}
