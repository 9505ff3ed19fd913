// The path of one review, on any thread: read the request, read its workload, gather facts, and decide.
import { formatPath, valueAt } from '../../base/path.js';
import { printable, truncate } from '../../base/text.js';
import {
  configNames,
  type Facts,
  isMirrorPod,
  isPastGraceLimit,
  MAX_MESSAGE_LENGTH,
  needs,
  onlyGraceLimit,
  type Policy,
  readWithoutContainers,
  readWorkload,
  ReviewBudget,
  StepLimitReached,
} from '../../core/index.js';
import type { Change, Problem, Workload } from '../../core/index.js';
import { type FactRequest, factRequestFor } from '../../sources/cluster/fact-request.js';
import { traceOf } from '../../daemon/error-trace.js';
import { type AdmissionRequest, readRequest, writeResponse } from './admission-review.js';
import { BadRequest } from './bad-request.js';
import {
  allow,
  allowUnchecked,
  type Decision,
  type RequestIdentity,
  type ReviewSummary,
  type Route,
} from './decision.js';
import { hasSmallConfig, isSmallWorkload, type WorkLimits } from './main-thread.js';
import { mutate } from './mutate.js';
import { validate } from './validate.js';

/** All that a review depends on besides its own body. */
export interface ReviewInputs {
  policy: Policy;
  factsFor: (request: FactRequest) => Facts | Promise<Facts>;
}

/** The HTTP response to one request, with what logs and metrics may know of it. */
export interface Answer {
  status: number;
  /** The response's JSON text. */
  body: string;
  summary: ReviewSummary;
  request?: RequestIdentity;
}

/** Answers the bytes of an AdmissionReview. It rejects only with `StepLimitReached`, for one that is past `limits`. */
export async function answer(route: Route, body: Buffer, inputs: ReviewInputs, limits?: WorkLimits): Promise<Answer> {
  let request: AdmissionRequest;
  try {
    request = readRequest(body, limits?.values);
  } catch (error) {
    if (error instanceof StepLimitReached) throw error;
    return failure(error);
  }
  return answerWith(request, await decide(route, request, inputs, limits).catch(allowDespite));
}

export function answerWith(request: AdmissionRequest, { response, summary }: Decision): Answer {
  return { status: 200, body: writeResponse(request.uid, response), summary, request: identityOf(request) };
}

async function decide(
  route: Route,
  request: AdmissionRequest,
  inputs: ReviewInputs,
  limits?: WorkLimits,
): Promise<Decision> {
  const { operation, subResource, object } = request;
  if ((operation !== 'CREATE' && operation !== 'UPDATE') || subResource) return allow('ignored');
  // Templates stay as their owners wrote them, or every GitOps tool would report drift.
  if (route === 'mutate' && valueAt(object, ['kind']) !== 'Pod') return allow('ignored');
  const read = readWorkload(object);
  if (read.type === 'invalid') {
    const denial = route === 'validate' ? await denyPastGraceLimit(request, inputs, limits) : undefined;
    const { response, summary } = denial ?? allowUnread(route, read.problems);
    return { response, summary: { ...summary, gaveUp: 'unreadable' } };
  }
  if (read.type === 'other' || isMirrorPod(read.workload)) return allow('ignored');
  return judge(route, changeOf(request, read.workload, readWorkload), inputs, limits);
}

function changeOf(request: AdmissionRequest, workload: Workload, readOld: typeof readWorkload): Change {
  const operation = request.operation === 'UPDATE' ? 'UPDATE' : 'CREATE';
  const old = operation === 'UPDATE' ? readOld(request.oldObject) : undefined;
  const oldWorkload = old?.type === 'workload' ? inNamespaceOf(request, old.workload) : undefined;
  return { operation, workload: inNamespaceOf(request, workload), oldWorkload, user: request.userInfo ?? {} };
}

/** A workload whose containers cannot be read is still held to the policy's limit on grace. */
export async function denyPastGraceLimit(
  request: AdmissionRequest,
  { policy, factsFor }: ReviewInputs,
  limits?: WorkLimits,
): Promise<Decision | undefined> {
  const read = readWithoutContainers(request.object);
  if (read.type !== 'workload' || !isPastGraceLimit(read.workload, policy)) return undefined;
  const change = changeOf(request, read.workload, readWithoutContainers);
  const decision = await judge('validate', change, { policy: onlyGraceLimit(policy), factsFor }, limits);
  return decision.response.allowed ? undefined : decision;
}

async function judge(
  route: Route,
  change: Change,
  { policy, factsFor }: ReviewInputs,
  limits?: WorkLimits,
): Promise<Decision> {
  const { workload, oldWorkload } = change;
  const versions = oldWorkload ? [workload, oldWorkload] : [workload];
  if (limits && !versions.every((version) => isSmallWorkload(version, limits))) throw new StepLimitReached();
  const facts = await factsFor(factsNeededBy(workload, versions));
  if (limits && !hasSmallConfig(workload, facts, limits)) throw new StepLimitReached();

  const budget = new ReviewBudget(limits?.steps);
  const context = { ...facts, policy, budget };
  const decision = route === 'validate' ? await validate(change, context, factsFor) : mutate(change, context);
  if (budget.ranOut) decision.summary.gaveUp = 'budget';
  return decision;
}

function factsNeededBy(workload: Workload, versions: readonly Workload[]): FactRequest {
  const keys = [...new Set(versions.flatMap(needs))];
  // What a controller creates comes in bursts, and nobody reads its warnings.
  if (workload.controlled)
    return factRequestFor(
      workload,
      keys.filter((key) => key !== 'services'),
    );
  const configMaps = keys.includes('configMaps') ? [...new Set(versions.flatMap(readableConfigMaps))] : [];
  return { ...factRequestFor(workload, keys), ...(configMaps.length > 0 && { configMaps }) };
}

/** The ConfigMaps that a hook or a command could read, those of hooks first. */
function readableConfigMaps(workload: Workload): string[] {
  const running = workload.containers.filter(({ role }) => role !== 'init');
  const hooked = running.filter(({ hooks }) => hooks.some(({ handler }) => handler.type === 'exec'));
  const commanded = running.filter(({ spec }) => Boolean(spec.command?.length) || Boolean(spec.args?.length));
  return configNames(workload, 'ConfigMap', [...hooked, ...commanded]);
}

/** An object may leave its namespace to the URL that it was sent to. */
function inNamespaceOf({ namespace }: AdmissionRequest, workload: Workload): Workload {
  return namespace && namespace !== workload.namespace ? { ...workload, namespace } : workload;
}

function allowUnread(route: Route, problems: readonly Problem[]): Decision {
  const causes = problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
  return allowUnchecked(truncate(printable(causes.join('; ')), MAX_MESSAGE_LENGTH), route === 'validate');
}

/** A bug of ours is no reason to hold up someone's pod. */
function allowDespite(error: unknown): Decision {
  if (error instanceof StepLimitReached) throw error;
  return { response: { allowed: true }, summary: { outcome: 'error', gaveUp: 'error', trace: traceOf(error) } };
}

export function identityOf({
  uid,
  operation,
  kind,
  namespace,
  name,
  object,
  dryRun,
}: AdmissionRequest): RequestIdentity {
  // A controller's pod has no name until the mutating webhooks are through with it.
  const known = name === undefined || name === '' ? valueAt(object, ['metadata', 'generateName']) : name;
  const shown = typeof known === 'string' ? known : undefined;
  return { uid, operation, kind: kind?.kind, namespace, name: shown, dryRun: dryRun ? true : undefined };
}

/** An HTTP error, for when there is no review to answer. The webhook's `failurePolicy` then decides. */
export function failure(error: unknown): Answer {
  if (!(error instanceof BadRequest)) {
    const summary: ReviewSummary = { outcome: 'error', gaveUp: 'error', trace: traceOf(error) };
    return { status: 500, body: JSON.stringify({ error: 'internal error' }), summary };
  }
  const { statusCode: status, message: cause, gaveUp } = error;
  return { status, body: JSON.stringify({ error: cause }), summary: { outcome: 'bad_request', cause, gaveUp } };
}
