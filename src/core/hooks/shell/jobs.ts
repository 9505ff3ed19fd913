import type { AndOr, PipelineNode } from 'unbash';
import { hull, INSTANT, later } from '../span.js';
import { redirectOutputs } from './redirections.js';
import { deeper, noteRisk, worse, type Risk, type Scope } from './scope.js';
import { answer, changed, doubtErrexit, either, succeed, type Result, type State } from './state.js';
import { run, subshell } from './statements.js';

/** Whether the job's own process, or one of a pipeline's, keeps the hook's output open for as long as it runs. */
function keepsOutput(job: PipelineNode | AndOr, inherited: ReadonlySet<number>): boolean {
  const outputs = new Set(inherited);
  if (job.type === 'Command' || job.type === 'Redirected') redirectOutputs(job.redirects, outputs);
  if (job.type === 'Pipeline') {
    const piped = new Set([...outputs].filter((descriptor) => descriptor !== 1));
    return job.commands.some((stage) => keepsOutput(stage, stage === job.commands.at(-1) ? outputs : piped));
  }
  // A subshell around a single command becomes that command.
  const [only, ...others] = job.type === 'Subshell' ? job.body.commands : [];
  if (only && others.length === 0) return keepsOutput(only.command, outputs);
  if (only?.command.type === 'Command' && only.command.name?.text === 'exec')
    redirectOutputs(only.command.redirects, outputs);
  return outputs.size > 0;
}

export function startJob(job: PipelineNode | AndOr, state: State, scope: Scope): Result {
  const worst: { risk: Risk } = { risk: 'none' };
  // Within a condition, dash applies `set -e` to a job and bash does not.
  const start = scope.tested ? doubtErrexit(state) : state;
  const aside = deeper(scope, { worst, inBackground: true, tested: false });
  const result = subshell(start, aside, (entry, inner) => run(job, entry, inner));
  const end = either(result) ?? state;
  const { trace } = scope;
  trace.jobs++;
  trace.jobRisk = worse(trace.jobRisk, worst.risk);
  const takesTime = end.elapsed.greatest > state.elapsed.greatest || worst.risk !== 'none';
  const holds = takesTime && keepsOutput(job, scope.outputs);
  return succeed(
    changed(state, {
      declared: holds ? end.declared : state.declared,
      jobsEnd: later(state.jobsEnd ?? INSTANT, end.elapsed),
      outputCloses: holds ? later(end.outputCloses ?? INSTANT, end.elapsed) : end.outputCloses,
    }),
  );
}

export function waitForJobs(args: readonly string[], state: State, scope: Scope): Result {
  if (!state.jobsEnd) return answer(state, args.length === 0 || undefined);
  noteRisk(scope, scope.trace.jobRisk);
  const forAll = args.length === 0 || scope.trace.jobs === 1;
  const done = later(state.elapsed, state.jobsEnd);
  const waited = forAll
    ? changed(state, { elapsed: done, jobsEnd: undefined, outputCloses: undefined })
    : changed(state, { elapsed: hull(state.elapsed, done), outputCloses: undefined });
  return answer(waited, args.length === 0 || undefined);
}
