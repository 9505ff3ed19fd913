// A user's program, written against 0.1.0's exports and types.
import {
  applyPolicy,
  defaultPolicy,
  evaluate,
  explain,
  formatPath,
  GracekeeperError,
  inject,
  limitRangeSchema,
  modeOf,
  oneLine,
  parseKubernetesVersion,
  parsePolicy,
  readWorkload,
  restore,
  review,
  rules,
  SKIP_REASONS,
  wantsInjection,
} from 'gracekeeper';
import type {
  Change,
  Context,
  Evaluation,
  Explanation,
  FieldPath,
  Finding,
  HookName,
  HookRun,
  KubernetesVersion,
  Limit,
  LimitRange,
  Mode,
  Operation,
  Plan,
  PlannedHook,
  Policy,
  Problem,
  Provider,
  ReadResult,
  RuleDoc,
  Severity,
  Skip,
  SkipReason,
  Span,
  Start,
  Stop,
  Timeline,
  Verdict,
  Workload,
} from 'gracekeeper';

export type Others = [HookName, HookRun, Limit, PlannedHook, Skip, Span, Start, Stop];

const pod = {
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'web' },
  spec: { containers: [{ name: 'web', image: 'web', lifecycle: { preStop: { exec: { command: ['sleep', '45'] } } } }] },
};
const read: ReadResult = readWorkload(pod);
if (read.type !== 'workload') throw new Error('The pod was not read.');
const workload: Workload = read.workload;
const invalid = readWorkload({ ...pod, spec: { containers: 1 } });
const problems: readonly Problem[] = invalid.type === 'invalid' ? invalid.problems : [];

const provider: Provider = 'eks';
const policy: Policy = { ...defaultPolicy, ...parsePolicy({ provider }), mode: 'enforce' };
const kubernetesVersion: KubernetesVersion | undefined = parseKubernetesVersion('v1.33.2');
const limitRanges: LimitRange[] = [limitRangeSchema.parse({ spec: { limits: [] } })];
const context: Context = { policy, kubernetesVersion, limitRanges, namespaceLabels: {}, live: false };
const injecting: Context = { ...context, namespaceLabels: { 'gracekeeper.dev/inject': 'enabled' } };

const evaluation: Evaluation = evaluate(workload, context);
const finding: Finding | undefined = evaluation.findings.find(({ rule }) => rule === 'prestop-over-grace');
if (!finding) throw new Error('The fault was not found.');
const change: Change = { operation: 'CREATE', workload, user: { username: 'dev' } };
const verdict: Verdict = review(change, context);
const explanation: Explanation = explain(workload, context);
const timeline: Timeline = explanation.plain;
const opaque = {
  ...pod,
  spec: { containers: [{ name: 'web', lifecycle: { postStart: { exec: { command: ['/warm'] } } } }] },
};
const opaqueRead = readWorkload(opaque);
if (opaqueRead.type !== 'workload') throw new Error('The second pod was not read.');
const { patch, plan }: { patch: Operation[]; plan: Plan } = inject(opaqueRead.workload, injecting);
const docs: readonly RuleDoc[] = rules;
const reason: SkipReason = 'windows';
const path: FieldPath = finding.path;
const mode: Mode = modeOf(context);
const lenient = { policy: parsePolicy({ rules: { 'prestop-over-grace': 'note' } }) };
const severities: Severity[] = applyPolicy([finding], workload, lenient).map(({ severity }) => severity);
// A finding that the program makes itself, with the fields that 0.1.0 asked for.
const own: Finding = { rule: 'own-rule', severity: 'note', message: 'It is odd.', fix: 'Mend it.', path: [] };

function refusal(): string | undefined {
  try {
    parsePolicy({ mode: 'sometimes' });
    return undefined;
  } catch (error) {
    return error instanceof GracekeeperError ? error.code : undefined;
  }
}

// @ts-expect-error The types are real, not any.
export const wrong: number = finding.rule;

console.log(
  JSON.stringify({
    problems: problems.map((problem) => formatPath(problem.path)),
    kubernetesVersion,
    path: formatPath(path),
    line: oneLine(own),
    allowed: verdict.allowed,
    denials: verdict.denials.map(({ rule }) => rule),
    mode,
    severities,
    stopped: timeline.stopped,
    wanted: [wantsInjection(workload, context), wantsInjection(workload, injecting)],
    patched: patch.length > 0,
    planned: plan.hooks.map(({ container, hook }) => [container, hook]),
    restored: restore(pod, pod),
    documented: docs.some(({ id }) => id === finding.rule),
    explained: typeof SKIP_REASONS[reason],
    refusal: refusal(),
  }),
);
