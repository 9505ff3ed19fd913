// The objects by which a namespace bounds the resources of its pods.
import * as z from 'zod';
import { scalars } from './schema.js';

export const limitRangeSchema = z.object({
  spec: z
    .object({
      limits: z
        .array(
          z.object({
            type: z.string(),
            min: scalars,
            max: scalars,
            default: scalars,
            defaultRequest: scalars,
            maxLimitRequestRatio: scalars,
          }),
        )
        .nullish(),
    })
    .nullish(),
});

const scope = z.object({ scopeName: z.string(), operator: z.string(), values: z.array(z.string()).nullish() });

export const resourceQuotaSchema = z.object({
  spec: z
    .object({
      hard: scalars,
      scopes: z.array(z.string()).nullish(),
      scopeSelector: z.object({ matchExpressions: z.array(scope).nullish() }).nullish(),
    })
    .nullish(),
});

/** The fields that we read of a LimitRange. */
export type LimitRange = z.infer<typeof limitRangeSchema>;
/** The fields that we read of a ResourceQuota: what it counts, and for which pods. */
export type ResourceQuota = z.infer<typeof resourceQuotaSchema>;
