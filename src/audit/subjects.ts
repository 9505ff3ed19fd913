// Gathers all that was learned onto the top owners, runs the live rules, and applies the policy.
import { PODS } from '../kube/resources.js';
import {
  applyOverrides,
  manual,
  liveRules,
  type Context,
  type Finding,
  type HookFailure,
  type Outline,
} from '../core/index.js';
import type { ReportedFinding, WorkloadResult } from '../report/result.js';
import { blankOwner, topOf, type Owner, type Verdict } from './inventory.js';
import { builtIn } from './kinds.js';

export interface Subject extends WorkloadResult {
  readonly namespace: string;
  readonly uid: string;
  readonly unreadable: string | undefined;
  /** Its own kind could not be listed, so the true top owner or template may be another. */
  readonly provisional: boolean;
}

export interface Judging {
  now: number;
  contextOf: (namespace: string) => Context;
  isGuarded: (namespace: string) => boolean;
  /** The failures that the owner's published report remembers. */
  remembered: (namespace: string, uid: string) => readonly HookFailure[];
}

export function subjectsOf(owners: readonly Owner[], judging: Judging): Subject[] {
  const families = new Map<Owner, Set<Owner>>();
  for (const owner of owners.flatMap((one) => (one.presence === 'gone' ? orphansOf(one) : [one]))) {
    const top = topOf(owner);
    families.set(top, (families.get(top) ?? new Set<Owner>()).add(owner));
  }
  const key = ({ namespace, kind, name }: Subject): string => `${namespace} ${kind} ${name}`;
  return [...families]
    .flatMap(([top, members]) => judge(top, [...members], judging) ?? [])
    .sort((a, b) => (key(a) < key(b) ? -1 : 1));
}

/** A pod that outlives its owner is all that is left to report on. */
function orphansOf(gone: Owner): Owner[] {
  const outline = [...gone.verdicts.values()][0]?.outline;
  return gone.suspects.map((pod) => ({
    ...blankOwner(gone.namespace, { apiVersion: PODS.apiVersion, kind: PODS.kind, name: pod.name, uid: pod.uid }),
    presence: 'listed',
    outline,
    suspects: [pod],
  }));
}

function judge(top: Owner, members: readonly Owner[], judging: Judging): Subject | undefined {
  const { namespace, reference } = top;
  // What a deleted owner leaves behind is about to be collected, and nobody will edit it.
  const verdicts = top.controller?.presence === 'gone' ? [] : members.flatMap((one) => [...one.verdicts.values()]);
  const unreadable = members.find((member) => member.unreadable)?.unreadable;
  const context = judging.contextOf(namespace);
  const fromTemplates = templateFindings(top, verdicts);
  const ignored = members.flatMap((member) => [...member.ignored]);
  const live = liveFindings(top, members, verdicts, judging);
  const findings = [
    ...applyOverrides(fromTemplates, { namespace, ignored: [...top.ignored] }, context.policy),
    ...applyOverrides(live, { namespace, ignored }, context.policy),
  ];
  if (verdicts.length === 0 && findings.length === 0 && !unreadable) return undefined;
  const shown = verdicts.find((verdict) => verdict.findings.length > 0) ?? verdicts[0];
  return {
    ...reference,
    namespace,
    findings,
    unreadable,
    provisional: top.presence === 'named' && builtIn(reference) !== undefined,
    timeline: findings.length > 0 ? shown?.timeline : undefined,
    refused: judging.isGuarded(namespace) && verdicts.some(({ refused }) => refused),
  };
}

/** A finding that is not in the owner's own template says which of the things that it makes is meant. */
function templateFindings(top: Owner, verdicts: readonly Verdict[]): Finding[] {
  const { kind, name } = top.reference;
  const own = [...top.verdicts.values()].find(({ isOwn }) => isOwn);
  const where = own ? ', not in its own spec' : `: edit the ${kind}`;
  const distinct = new Map<string, Finding>();
  for (const verdict of verdicts.toSorted((a, b) => a.holder.localeCompare(b.holder, 'en'))) {
    for (const finding of verdict.findings) {
      const fix = `${finding.fix} This is in the ${verdict.holder} that ${kind} ${name} manages${where}.`;
      const key = JSON.stringify([verdict === own, verdict.holder, finding.rule, finding.container, finding.message]);
      distinct.set(key, verdict === own ? finding : { ...finding, fix, remedy: manual(fix) });
    }
  }
  return [...distinct.values()];
}

function liveFindings(top: Owner, members: readonly Owner[], verdicts: Verdict[], judging: Judging): ReportedFinding[] {
  const { namespace, reference } = top;
  const { allowIgnoreAnnotation } = judging.contextOf(namespace).policy.exemptions;
  const outlines = verdicts.length > 0 ? verdicts.map(({ outline }) => outline) : idleOutlines(top, members);
  const suspects = members.flatMap((member) => member.suspects);
  const failures = [...members.flatMap((member) => member.failures), ...judging.remembered(namespace, reference.uid)];
  return liveRules.flatMap((rule) => {
    const pods = suspects.filter(({ ignored }) => !(allowIgnoreAnnotation && ignored.includes(rule.id)));
    return rule
      .check({ ...reference, namespace, outlines, pods, failures }, judging.now)
      .map((found) => ({ ...found, since: rule.since, remedy: manual(found.fix), restsOn: 'observation' }));
  });
}

/** With no template in use, a custom resource is known by the last Job or ReplicaSet that it made. */
function idleOutlines(top: Owner, members: readonly Owner[]): Outline[] {
  const newestFirst = members.toSorted((a, b) => (b.createdAt ?? 0) - (a.createdAt ?? 0));
  return [top, ...newestFirst].flatMap(({ outline }) => outline ?? []).slice(0, 1);
}
