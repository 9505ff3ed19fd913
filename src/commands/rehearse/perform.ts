// Creates the copy, waits until it has started, stops it under observation, and sees it removed whatever happens.
import { isIPv6 } from 'node:net';
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { printable, quote } from '../../base/text.js';
import { eventsOf, isBusy, isInstrument, isStarting, judge, podStateSchema } from '../../core/index.js';
import { StoppingPod, unjudged, witnessName, type PodState, type Rehearsal } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { identitySchema, Informer } from '../../kube/informer.js';
import { PODS, resourcePath } from '../../kube/resources.js';
import { pause } from '../../kube/retry.js';
import { Observers } from '../../sources/process/observers.js';
import { lastWarning, logOfCrash, troubleOf } from './no-start.js';
import { createPod, type Copy } from './prepare.js';

/** How long the kubelet and the observers may take for a step of their own. */
const PATIENCE_SECONDS = 60;

const podSchema = z.looseObject({ metadata: identitySchema.loose() });

/** How a rehearsal is run, and whom it tells of each step. */
export interface Stage {
  readonly client: Client;
  readonly namespace: string;
  readonly startSeconds: number;
  readonly request: { readonly port: number; readonly path: string } | undefined;
  readonly onStep: (sentence: string) => void;
  /** Is told what keeps the copy from starting, which a log in CI needs too. */
  readonly onWarning: (sentence: string) => void;
  readonly interrupted: AbortSignal;
}

/** Ends a rehearsal before its stop. The message is the explanation. */
class CannotJudge extends Error {}

export class Performance {
  readonly #name: string;
  readonly #done = new AbortController();
  readonly #observers: Observers;
  #pod: object | undefined;
  #state: PodState | undefined;
  #stopping: StoppingPod | undefined;
  #isGone = false;
  /** How long the copy took to become ready. */
  readySeconds: number | undefined;

  constructor(
    private readonly copy: Copy,
    private readonly stage: Stage,
  ) {
    this.#name = copy.admitted.name;
    this.#observers = new Observers(stage.client, { namespace: stage.namespace, pod: this.#name }, this.#done.signal);
  }

  async run(): Promise<Rehearsal> {
    const { client, namespace, onStep } = this.stage;
    await createPod(client, namespace, this.copy.pod);
    onStep(`Created the copy, pod ${this.#name}.`);
    const following = this.#follow();
    try {
      await this.#start();
      await this.#observe();
      return await this.#stop();
    } catch (error) {
      if (!(error instanceof CannotJudge)) throw error;
      await this.#abortHooks();
      const result = unjudged(error.message, this.#observers.events);
      return { ...result, outputs: [...result.outputs, ...(await logOfCrash(client, this.#state))] };
    } finally {
      await this.#remove().finally(this.#done.abort.bind(this.#done));
      await following;
    }
  }

  async #follow(): Promise<void> {
    const { client, namespace } = this.stage;
    const pods = { resource: PODS, schema: podSchema, namespace, name: this.#name, needsEveryEvent: true };
    const informer = new Informer(client, {
      ...pods,
      onError: () => undefined,
      onEvent: (event) => {
        if (!('object' in event)) return;
        [this.#pod, this.#state] = [event.object, podStateSchema.parse(event.object)];
        this.#stopping?.update(event.object);
        if (this.#state.deletion) this.#stopping ??= StoppingPod.from(event.object, true);
        this.#isGone ||= event.type === 'deleted';
      },
    });
    await informer.run(this.#done.signal).catch(() => undefined);
  }

  /** Resolves with whether the condition came true in time. */
  async #until(seconds: number, condition: () => boolean, signal?: AbortSignal): Promise<boolean> {
    const end = performance.now() + seconds * 1000;
    while (!signal?.aborted && !condition() && performance.now() < end) await pause(50, undefined);
    if (signal?.aborted) throw new CannotJudge('The rehearsal was interrupted.');
    return condition();
  }

  /** Waits for a step before the stop, during which the copy must stay alive. */
  #whileAlive(seconds: number, condition: () => boolean): Promise<boolean> {
    const check = (): boolean => {
      const trouble = this.#state && troubleOf(this.#state);
      if (trouble) throw new CannotJudge(`The copy is not running, so there is no stop to judge: ${trouble}.`);
      return condition();
    };
    return this.#until(seconds, check, this.stage.interrupted);
  }

  async #start(): Promise<void> {
    const { client, namespace, startSeconds, onStep, onWarning } = this.stage;
    const began = performance.now();
    const unready = (): string[] | undefined =>
      this.#state?.containers.flatMap(({ role, spec, status }) => (role === 'init' || status?.ready ? [] : spec.name));
    while (!(await this.#whileAlive(2, () => unready()?.length === 0))) {
      const warning = await lastWarning(client, namespace, this.#name);
      if (warning) onWarning(warning);
      const isLate = performance.now() - began > startSeconds * 1000;
      if (!isLate && !/^FailedMount: .* not found$/.test(warning ?? '')) continue;
      const name = unready()?.find((one) => !isInstrument(one)) ?? 'the pod';
      const time = isLate ? ` within ${startSeconds}s, which --start-timeout can raise` : '';
      throw new CannotJudge(`The copy's ${quote(name)} did not become ready${time}. ${warning ?? ''}`.trim());
    }
    this.readySeconds = (performance.now() - began) / 1000;
    onStep('The copy is ready. Waiting for its processes to settle.');
  }

  async #observe(): Promise<void> {
    const { observed } = this.copy;
    const { request, onStep } = this.stage;
    const { events, failures } = this.#observers;
    const awaitObservers = async (seconds: number, condition: () => boolean): Promise<boolean> => {
      const isMet = await this.#whileAlive(seconds, () => failures.length > 0 || condition());
      if (failures[0] === undefined) return isMet;
      // An observer also fails when its container ends, which the kubelet is about to report.
      await this.#whileAlive(2, () => false);
      throw new CannotJudge(`The copy could not be observed: ${printable(failures[0])}`);
    };
    for (const { name, role } of observed)
      this.#observers.start(name, 'processes', '--container', name, ...(role === 'sidecar' ? ['--sidecar'] : []));
    const hasSettled = (): boolean =>
      eventsOf(events, 'witness').length === observed.length && !observed.some((one) => isStarting(one, events));
    await awaitObservers(2 * PATIENCE_SECONDS, hasSettled);

    const address = String(valueAt(this.#pod, ['status', 'podIP']));
    const url = request && `http://${isIPv6(address) ? `[${address}]` : address}:${request.port}${request.path}`;
    this.#observers.start(witnessName(0), 'network', ...(url ? ['--request', url] : []));
    if (!(await awaitObservers(PATIENCE_SECONDS, () => eventsOf(events, 'network').length > 0)))
      throw new CannotJudge('The observer in the copy did not report.');
    const hasRequest = (...states: string[]): boolean =>
      eventsOf(events, 'request').some(({ state }) => states.includes(state));
    if (request) {
      onStep(`Sending requests to port ${request.port}.`);
      if (!(await awaitObservers(10, () => hasRequest('accepted', 'answered'))))
        throw new CannotJudge(
          `Nothing in the copy took a request in plain HTTP on port ${request.port} of its address.`,
        );
      // A server may still be loading the code for its first requests, and then not count them as open yet.
      await awaitObservers(0.3, () => false);
      await awaitObservers(10, () => hasRequest('answered') || !observed.some(({ name }) => isBusy(name, events)));
    }
    // Every client gets its request under way, and the first connections show which refusals are usual.
    if (await awaitObservers(0.3, () => hasRequest('cut')))
      throw new CannotJudge('The copy drops such requests even while it runs, so they would say nothing of its stop.');
  }

  async #stop(): Promise<Rehearsal> {
    const { onStep, request, interrupted } = this.stage;
    const { original, admitted } = this.copy;
    const { events } = this.#observers;
    const grace = this.#state?.graceSeconds ?? 0;
    await this.#delete();
    onStep(`Deleted the copy. Its grace period is ${grace}s.`);
    const hasEnded = (): boolean => {
      for (const { container } of eventsOf(events, 'hook-start').filter(({ hook }) => hook === 'preStop'))
        onStep(`The preStop of ${quote(container)} has begun.`);
      for (const { role, spec, status } of this.#state?.containers ?? [])
        if (role !== 'init' && !isInstrument(spec.name) && status?.state.terminated)
          onStep(`${quote(spec.name)} has ended.`);
      return this.#isGone || this.#stopping?.hasEnded === true;
    };
    const isOver = await this.#until(grace + PATIENCE_SECONDS, hasEnded, interrupted);
    await Promise.race([this.#observers.ended(), pause(2000, this.#done.signal).catch(() => undefined)]);
    const stop = isOver ? this.#stopping?.toStop({ now: Date.now() / 1000 }) : undefined;
    if (!stop)
      throw new CannotJudge(`The kubelet did not report how the copy ended. Try: gracekeeper why ${this.#name}`);
    return judge({ original, copy: admitted, events, stop, requestedPort: request?.port });
  }

  /** A postStart that still ran would hold up the delete. The same command brings what the hooks have printed. */
  async #abortHooks(): Promise<void> {
    if (this.readySeconds !== undefined) return;
    for (const name of [...this.copy.observed.map((one) => one.name), witnessName(0)])
      this.#observers.start(name, 'abort');
    await this.#observers.ended();
  }

  async #delete(): Promise<void> {
    const { client, namespace } = this.stage;
    await client.request('DELETE', resourcePath(PODS, namespace, this.#name), z.unknown()).catch((error: unknown) => {
      if (!hasStatus(error, 404)) throw error;
      this.#isGone = true;
    });
  }

  /** The copy keeps its whole grace period, since it may have real work in hand. */
  async #remove(): Promise<void> {
    if (!this.#state?.deletion) await this.#delete();
    if (!this.#isGone) this.stage.onStep('Waiting for the copy to go.');
    const isGone = await this.#until(PATIENCE_SECONDS, () => this.#isGone);
    this.stage.onStep(isGone ? 'The copy has gone.' : `Pod ${this.#name} is deleted, and will go once it has stopped.`);
  }
}
