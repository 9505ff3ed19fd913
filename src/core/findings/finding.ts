import type { FieldPath } from '../../base/path.js';
import { printable, truncate } from '../../base/text.js';
import type { Origin } from '../container/origin.js';
import type { FactKey } from '../workload/facts.js';
import { MAX_MESSAGE_LENGTH } from '../workload/input-limits.js';
import type { Severity, Version } from '../workload/policy.js';
import type { Remedy } from './remedy.js';
import type { RuleDoc } from './rule.js';

/** Something wrong with a workload, as a rule reports it. */
export interface Fault {
  readonly severity: Severity;
  /** What is wrong, with its arithmetic. It never quotes a hook's text, which may hold credentials. */
  readonly message: string;
  /** The field at fault. */
  readonly path: FieldPath;
  readonly container?: string | undefined;
  readonly remedy: Remedy;
  /** The hook at `path` fails before it has done anything, so the timeline gives it no time. */
  readonly failsAtOnce?: boolean | undefined;
  /** The ConfigMaps, Secrets and parts of an image that were read to find the fault. The message will name them. */
  readonly origins?: readonly Origin[] | undefined;
  /** The fact outside the object, or the observation of a cluster, without which this would be no fault. */
  readonly restsOn?: FactKey | 'observation' | undefined;
}

/** A fault, together with the rule that found it. */
export interface Finding extends Fault {
  readonly rule: string;
  /** The version of Gracekeeper that added the rule. */
  readonly since: Version;
  /** The advice of its remedy. */
  readonly fix: string;
  /** The other containers that have the same fault, with the field at fault in each. */
  readonly alsoIn?: readonly { readonly container: string; readonly path: FieldPath }[];
  /** A hook went unread for want of steps, and with it read this might be no fault. */
  readonly unsure?: true;
}

export function toFinding(rule: Pick<RuleDoc, 'id' | 'since' | 'restsOn'>, fault: Fault): Finding {
  const { id, since, restsOn } = rule;
  return { rule: id, ...(restsOn && { restsOn }), ...fault, since, fix: fault.remedy.advice };
}

/** A finding as an admission warning. Where long names make it too long, the message is cut and the fix is kept. */
export function oneLine({ rule, message, fix }: Pick<Finding, 'rule' | 'message' | 'fix'>): string {
  const ending = truncate(printable(fix), MAX_MESSAGE_LENGTH / 2);
  return `${truncate(printable(`${rule}: ${message}`), MAX_MESSAGE_LENGTH - ending.length - 1)} ${ending}`;
}
