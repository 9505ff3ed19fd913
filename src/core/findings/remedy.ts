import type { Edit } from '../workload/edit.js';

/**
 * What to do about a finding. `advice` says it in a sentence, and `edits` are exactly that change to the object.
 *
 * - `safe` only gives the workload more time, so it may be applied without asking.
 * - `choice` is a trade-off, such as less grace or a moved container, so the workload's owner has to ask for it.
 * - `manual` takes knowledge that we lack. It is never applied, and never shown as YAML to paste.
 *
 * A remedy that raises the grace period also gives the new value as `grace`.
 */
export type Remedy =
  | {
      readonly kind: 'safe' | 'choice';
      readonly advice: string;
      readonly edits: readonly Edit[];
      readonly grace?: number;
    }
  | { readonly kind: 'manual'; readonly advice: string };

type ExactRemedy = Exclude<Remedy, { kind: 'manual' }>;

export const safe = (advice: string, ...edits: Edit[]): ExactRemedy => ({ kind: 'safe', advice, edits });
export const choice = (advice: string, ...edits: Edit[]): ExactRemedy => ({ kind: 'choice', advice, edits });
export const manual = (advice: string): Remedy => ({ kind: 'manual', advice });
