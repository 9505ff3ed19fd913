import * as z from 'zod';

const requirementSchema = z.object({ key: z.string(), operator: z.string(), values: z.array(z.string()).default([]) });

/** One condition of a label selector. */
export type Requirement = z.infer<typeof requirementSchema>;

/** Reads a label selector as the list of its conditions. */
export const labelSelectorSchema = z
  .object({
    matchLabels: z.record(z.string(), z.string()).default({}),
    matchExpressions: z.array(requirementSchema).default([]),
  })
  .transform(({ matchLabels, matchExpressions }): Requirement[] => [
    ...Object.entries(matchLabels).map(([key, value]) => ({ key, operator: 'In', values: [value] })),
    ...matchExpressions,
  ]);

/** Writes a selector as the `labelSelector` of a list request. */
export function toQuery(requirements: readonly Requirement[]): string {
  const terms = requirements.map(({ key, operator, values }) => {
    if (operator === 'Exists') return key;
    if (operator === 'DoesNotExist') return `!${key}`;
    return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
  });
  return terms.join(',');
}
