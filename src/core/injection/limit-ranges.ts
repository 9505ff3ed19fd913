import type { LimitRange } from '../workload/schema.js';

type Item = NonNullable<NonNullable<LimitRange['spec']>['limits']>[number];

/** What a namespace's LimitRanges ask of each container, or of each pod as a whole. */
export function limitsOn(type: 'Container' | 'Pod', ranges: readonly LimitRange[]): Item[] {
  return ranges.flatMap(({ spec }) => spec?.limits ?? []).filter((item) => item.type === type);
}
