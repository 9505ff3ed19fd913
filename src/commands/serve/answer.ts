// Takes one admission request to its verdict.
import { formatPath, valueAt } from '../../base/path.js';
import { printable, truncate } from '../../base/text.js';
import { isDeniedIn, isMirrorPod, isPastGraceLimit, MAX_MESSAGE_LENGTH, modeOf } from '../../core/index.js';
import { onlyGraceLimit, readWithoutContainers, readWorkload, ReviewBudget } from '../../core/index.js';
import type { Change, Context, Policy, Problem, Revisions, Workload } from '../../core/index.js';
import { traceOf } from '../../daemon/error-trace.js';
import { type AdmissionRequest, BadRequest, readRequest, writeResponse } from './admission-review.js';
import { allow, type Decision, type RequestIdentity, type ReviewSummary, type Route } from './decision.js';
import { mutate } from './mutate.js';
import type { Throttle } from './throttle.js';
import { validate } from './validate.js';

/** About 40 ms of the shell interpreter. The costliest real workloads that we know take a third of it. */
const STEPS_PER_REVIEW = 15_000;
/** The work of the rules grows with the JSON values in a review. A large real one has a few thousand. */
const MAX_VALUES_TO_CHECK = 40_000;

/** What a review depends on besides its own body. */
export interface ReviewInputs {
  readonly policy: Policy;
  readonly factsFor: (workload: Workload, route: Route) => Promise<Omit<Context, 'policy'>>;
  /** Resolves with undefined where there is no cluster to ask. */
  readonly revisionsOf: (workload: Workload) => Promise<Revisions | undefined>;
}

/** The HTTP response to one request, with what logs and metrics may know of it. */
export interface Answer {
  status: number;
  /** The response's JSON text. */
  body: string;
  summary: ReviewSummary;
  request?: RequestIdentity;
}

/** Answers the reviews of one route. */
export class Reviewer {
  constructor(
    private readonly route: Route,
    private readonly inputs: ReviewInputs,
    private readonly throttle: Throttle,
  ) {}

  /** Rejects with a `BadRequest` if the body is no review. `deadline` is on the clock of `performance.now()`. */
  async answer(body: Buffer, deadline: number): Promise<Answer> {
    const request = readRequest(body);
    try {
      const { response, summary } = await this.#decide(request, deadline).catch((error: unknown) =>
        this.#despite(error, request),
      );
      return { status: 200, body: writeResponse(request.uid, response), summary, request: identityOf(request) };
    } catch (error) {
      return { ...failure(error), request: identityOf(request) };
    }
  }

  async #decide(request: AdmissionRequest, deadline: number): Promise<Decision> {
    const { route, inputs } = this;
    const { operation, subResource, object, namespace = '' } = request;
    if ((operation !== 'CREATE' && operation !== 'UPDATE') || subResource) return allow('ignored');
    // Templates stay as their owners wrote them, or every GitOps tool would report drift.
    if (route === 'mutate' && valueAt(object, ['kind']) !== 'Pod') return allow('ignored');
    if (request.values > MAX_VALUES_TO_CHECK)
      return this.#giveUp(request, 'too-large', `the review holds more than ${MAX_VALUES_TO_CHECK} values`);

    const read = readWorkload(object);
    if (read.type === 'invalid') return this.#giveUp(request, 'unreadable', describe(read.problems));
    if (read.type === 'other' || isMirrorPod(read.workload)) return allow('ignored');
    const change = changeOf(request, read.workload, readWorkload);

    const facts = await inputs.factsFor(change.workload, route);
    const budget = new ReviewBudget(STEPS_PER_REVIEW);
    // Any pod can send a review that names another namespace, so the answer must quote nothing from there.
    const context = { policy: inputs.policy, budget, confidential: true, now: Date.now() / 1000, ...facts };
    const decision = await this.throttle.run(namespace, deadline, () =>
      route === 'validate' ? validate(change, context, inputs.revisionsOf) : mutate(change, context),
    );
    if (!decision) return this.#tooLate(request, context);
    if (budget.ranOut) decision.summary.gaveUp = 'budget';
    return decision;
  }

  /** Load never changes a verdict. Where a review might have denied or injected, `failurePolicy` decides. */
  async #tooLate(request: AdmissionRequest, context: Context): Promise<Decision> {
    const cause = 'costly reviews in this namespace used up the timeout';
    const decision = await this.#giveUp(request, 'timeout', cause);
    if (!decision.response.allowed || (this.route === 'validate' && !isDeniedIn(modeOf(context), 'error')))
      return decision;
    throw new BadRequest(503, cause, 'timeout');
  }

  /** A bug of ours is no reason to hold up someone's pod. */
  async #despite(error: unknown, request: AdmissionRequest): Promise<Decision> {
    if (error instanceof BadRequest) throw error;
    const denial = await this.#denyPastGraceLimit(request).catch(() => undefined);
    const { response, summary } = denial ?? allow('error');
    return { response, summary: { ...summary, gaveUp: 'error', trace: traceOf(error) } };
  }

  /** The API server has accepted this object, so silence from /validate would read as a clean result. */
  async #giveUp(request: AdmissionRequest, gaveUp: ReviewSummary['gaveUp'], cause: string): Promise<Decision> {
    const denial = await this.#denyPastGraceLimit(request);
    const { response, summary } = denial ?? allow('unreadable');
    if (!denial && this.route === 'validate')
      response.warnings = [truncate(`gracekeeper: not checked: ${cause}`, MAX_MESSAGE_LENGTH)];
    return { response, summary: { ...summary, gaveUp, cause } };
  }

  /** A workload that is not checked is still held to the policy's `maxGracePeriodSeconds`. */
  async #denyPastGraceLimit(request: AdmissionRequest): Promise<Decision | undefined> {
    const { policy, factsFor, revisionsOf } = this.inputs;
    if (this.route === 'mutate' || policy.maxGracePeriodSeconds === null) return undefined;
    const read = readWithoutContainers(request.object);
    if (read.type !== 'workload' || !isPastGraceLimit(read.workload, policy)) return undefined;
    const change = changeOf(request, read.workload, readWithoutContainers);
    const { namespaceLabels } = await factsFor(change.workload, 'mutate');
    const context = { policy: onlyGraceLimit(policy), namespaceLabels, now: Date.now() / 1000 };
    const decision = await validate(change, context, revisionsOf);
    return decision.response.allowed ? undefined : decision;
  }
}

function changeOf(request: AdmissionRequest, workload: Workload, readOld: typeof readWorkload): Change {
  const operation = request.operation === 'UPDATE' ? 'UPDATE' : 'CREATE';
  const old = operation === 'UPDATE' ? readOld(request.oldObject) : undefined;
  const oldWorkload = old?.type === 'workload' ? inNamespaceOf(request, old.workload) : undefined;
  return { operation, workload: inNamespaceOf(request, workload), oldWorkload, user: request.userInfo ?? {} };
}

/** An object may leave its namespace to the URL that it was sent to. */
function inNamespaceOf({ namespace }: AdmissionRequest, workload: Workload): Workload {
  return namespace && namespace !== workload.namespace ? { ...workload, namespace } : workload;
}

function describe(problems: readonly Problem[]): string {
  const causes = problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
  return truncate(printable(causes.join('; ')), MAX_MESSAGE_LENGTH);
}

function identityOf({ uid, operation, kind, namespace, name, object, dryRun }: AdmissionRequest): RequestIdentity {
  // A controller's pod has no name until the mutating webhooks are through with it.
  const known = name === undefined || name === '' ? valueAt(object, ['metadata', 'generateName']) : name;
  const shown = typeof known === 'string' ? known : undefined;
  return { uid, operation, kind: kind?.kind, namespace, name: shown, dryRun: dryRun ? true : undefined };
}

/** An HTTP error in place of a verdict. The webhook's `failurePolicy` then decides. */
export function failure(error: unknown): Answer {
  if (!(error instanceof BadRequest)) {
    const summary: ReviewSummary = { outcome: 'error', gaveUp: 'error', trace: traceOf(error) };
    return { status: 500, body: JSON.stringify({ error: 'internal error' }), summary };
  }
  const { statusCode: status, message: cause, gaveUp } = error;
  return { status, body: JSON.stringify({ error: cause }), summary: { outcome: 'bad_request', cause, gaveUp } };
}
