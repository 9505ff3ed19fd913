import * as z from 'zod';

/** Helm writes `null` for an empty field, and a manifest may leave a label's value unquoted. */
export const requirementsSchema = z
  .array(z.object({ key: z.string(), operator: z.string(), values: z.array(z.coerce.string()).nullish() }))
  .nullish()
  .transform((all) => (all ?? []).map(({ key, operator, values }) => ({ key, operator, values: values ?? [] })));

/** One condition of a label selector or of a node selector. */
export type Requirement = z.infer<typeof requirementsSchema>[number];

/** Reads a label selector as the list of its conditions. */
export const labelSelectorSchema = z
  .object({ matchLabels: z.record(z.string(), z.coerce.string()).nullish(), matchExpressions: requirementsSchema })
  .transform(({ matchLabels, matchExpressions }) => [...requireLabels(matchLabels ?? {}), ...matchExpressions]);

export function requireLabels(labels: Readonly<Record<string, string>>): Requirement[] {
  return Object.entries(labels).map(([key, value]) => ({ key, operator: 'In', values: [value] }));
}

export function matchesLabels(selector: readonly Requirement[], labels: Readonly<Record<string, string>>): boolean {
  return selector.every(({ key, operator, values }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    if (operator === 'Exists' || operator === 'DoesNotExist') return (value !== undefined) === (operator === 'Exists');
    if (operator === 'Gt') return Number(value) > Number(values[0]);
    if (operator === 'Lt') return Number(value) < Number(values[0]);
    return (value !== undefined && values.includes(value)) === (operator === 'In');
  });
}

/** Writes a selector as the `labelSelector` of a list request. */
export function toQuery(requirements: readonly Requirement[]): string {
  const terms = requirements.map(({ key, operator, values }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return terms.join(',');
}
