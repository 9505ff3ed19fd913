// Background jobs: `command &` and `wait`.
import type { AndOr, PipelineNode } from 'unbash';
import { hull, INSTANT, later } from './span.js';
import { redirectOutputs } from './redirections.js';
import { noteRisk, worse, type Scope } from './scope.js';
import type { Risk } from './trace.js';
import { answer, doubtErrexit, either, succeed, type Completion, type ShellState } from './state.js';
import { run, subshell } from './statements.js';

/** Whether the job's own process, or one of a pipeline's, keeps the hook's output open for as long as it runs. */
function keepsOutput(job: PipelineNode | AndOr, inherited: readonly number[]): boolean {
  const isRedirected = job.type === 'Command' || job.type === 'Redirected';
  const outputs = isRedirected ? redirectOutputs(job.redirects, inherited) : inherited;
  if (job.type === 'Pipeline') {
    const piped = outputs.filter((descriptor) => descriptor !== 1);
    return job.commands.some((stage) => keepsOutput(stage, stage === job.commands.at(-1) ? outputs : piped));
  }
  // A subshell around a single command becomes that command.
  const [first, ...others] = job.type === 'Subshell' ? job.body.commands : [];
  if (first && others.length === 0) return keepsOutput(first.command, outputs);
  if (first?.command.type === 'Command' && first.command.name?.text === 'exec')
    return redirectOutputs(first.command.redirects, outputs).length > 0;
  return outputs.length > 0;
}

export function startJob(job: PipelineNode | AndOr, state: ShellState, scope: Scope): Completion {
  const worst: { risk: Risk } = { risk: 'none' };
  // Within a condition, dash applies `set -e` to a job and bash does not.
  const start = scope.tested ? doubtErrexit(state) : state;
  const aside = { ...scope, worst, inBackground: true, tested: false };
  const result = subshell(start, aside, (entry, inner) => run(job, entry, inner));
  const end = either(result) ?? state;
  const { trace } = scope;
  trace.jobs++;
  trace.jobRisk = worse(trace.jobRisk, worst.risk);
  const takesTime = end.elapsed.greatest > state.elapsed.greatest || worst.risk !== 'none';
  const holds = takesTime && keepsOutput(job, scope.output.descriptors);
  return succeed({
    ...state,
    declared: holds ? end.declared : state.declared,
    jobsEnd: later(state.jobsEnd ?? INSTANT, end.elapsed),
    outputCloses: holds ? later(end.outputCloses ?? INSTANT, end.elapsed) : end.outputCloses,
  });
}

export function waitForJobs(args: readonly string[], state: ShellState, scope: Scope): Completion {
  if (scope.trace.process && !scope.inBackground) scope.trace.process.waits = true;
  if (!state.jobsEnd) return answer(state, args.length === 0 || undefined);
  noteRisk(scope, scope.trace.jobRisk);
  const forAll = args.length === 0 || scope.trace.jobs === 1;
  const done = later(state.elapsed, state.jobsEnd);
  const waited = forAll
    ? { ...state, elapsed: done, jobsEnd: undefined, outputCloses: undefined }
    : { ...state, elapsed: hull(state.elapsed, done), outputCloses: undefined };
  return answer(waited, args.length === 0 || undefined);
}
