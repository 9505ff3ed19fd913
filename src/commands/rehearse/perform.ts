// Creates the copy, waits until it has started, stops it under observation, and sees it removed whatever happens.
import { isIPv6 } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { valueAt } from '../../base/path.js';
import { printable, quote } from '../../base/text.js';
import { eventsOf, isInstrument, isStarting, judge, OBSERVER_NAME, podStateSchema } from '../../core/index.js';
import { StoppingPod, unjudged, witnessName, type PodState, type Rehearsal } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { hasStatus } from '../../kube/errors.js';
import { identitySchema, Informer } from '../../kube/informer.js';
import { EVENTS, PODS, resourcePath } from '../../kube/resources.js';
import { pause } from '../../kube/retry.js';
import { Observers } from '../../sources/process/observers.js';
import { createPod, type Copy } from './prepare.js';

/** How long the kubelet and the observers may take for a step of their own. */
const PATIENCE_SECONDS = 60;
/** A container that waits for one of these reasons will not start by itself. */
const HOPELESS = /^(?:ImagePullBackOff|ErrImageNeverPull|InvalidImageName|CreateContainer\w*Error|CrashLoopBackOff)$/;

const podSchema = z.looseObject({ metadata: identitySchema.loose() });
const warningSchema = z.object({ reason: z.string().default(''), message: z.string().default('') });

/** How a rehearsal is run, and whom it tells of each step. */
export interface Stage {
  readonly client: Client;
  readonly namespace: string;
  readonly startSeconds: number;
  readonly request: { readonly port: number; readonly path: string } | undefined;
  readonly onStep: (sentence: string) => void;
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
      return { ...result, outputs: [...result.outputs, ...(await this.#logOfCrash())] };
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
      if (trouble) throw new CannotJudge(`The copy could not be stopped as a running pod: ${trouble}.`);
      return condition();
    };
    return this.#until(seconds, check, this.stage.interrupted);
  }

  async #start(): Promise<void> {
    const { startSeconds, onStep } = this.stage;
    const began = performance.now();
    const unready = (): string[] | undefined =>
      this.#state?.containers.flatMap(({ role, spec, status }) => (role === 'init' || status?.ready ? [] : spec.name));
    while (!(await this.#whileAlive(2, () => unready()?.length === 0))) {
      const warning = await this.#lastWarning();
      if (warning) onStep(warning);
      const isLate = performance.now() - began > startSeconds * 1000;
      if (!isLate && !/^FailedMount: .* not found$/.test(warning ?? '')) continue;
      const name = unready()?.find((one) => !isInstrument(one)) ?? 'the pod';
      const time = isLate ? ` within ${startSeconds}s, which --start-timeout can raise` : '';
      throw new CannotJudge(`The copy's ${quote(name)} did not become ready${time}. ${warning ?? ''}`.trim());
    }
    this.readySeconds = (performance.now() - began) / 1000;
    onStep('The copy is ready. Waiting for its processes to settle.');
  }

  /** Before Kubernetes 1.26 the event of a failed hook quotes the hook, so those are passed over. */
  async #lastWarning(): Promise<string | undefined> {
    const { client, namespace } = this.stage;
    const query = { fieldSelector: `involvedObject.name=${this.#name},type=Warning` };
    const { items } = await client.get(resourcePath(EVENTS, namespace), z.object({ items: z.array(warningSchema) }), {
      query,
    });
    const last = items.findLast(({ reason }) => !reason.endsWith('Hook'));
    return last && printable(`${last.reason}: ${last.message.trim().slice(0, 500)}`);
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
    const isServed = (): boolean => eventsOf(events, 'request').some(({ state }) => state !== 'refused');
    if (request) onStep(`Sending requests to port ${request.port}.`);
    if (request && !(await awaitObservers(10, isServed)))
      throw new CannotJudge(`Nothing in the copy took a request in plain HTTP on port ${request.port} of its address.`);
    // Every client gets its request under way, and the first connections show which refusals are usual.
    if (await awaitObservers(0.3, () => eventsOf(events, 'request').some(({ state }) => state === 'cut')))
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

  /** The log goes with the pod, so the user could not look for it afterwards. */
  async #logOfCrash(): Promise<Rehearsal['outputs']> {
    const { client, namespace } = this.stage;
    const crashed = this.#state?.containers.find(
      ({ spec, status }) => !isInstrument(spec.name) && status?.state.terminated?.exitCode,
    );
    if (!crashed) return [];
    const container = crashed.spec.name;
    const path = `${resourcePath(PODS, namespace, this.#name)}/log?tailLines=20&limitBytes=8192&container=${container}`;
    const response = await client.transport.send({ method: 'GET', path });
    const output = await text(response);
    return response.statusCode === 200 && output ? [{ container, output }] : [];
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

/** Why a copy that we have not deleted is not, or will not be, running. */
function troubleOf({ containers, deletion, finished }: PodState): string | undefined {
  if (deletion) return 'something else deleted it';
  for (const { role, spec, status } of containers) {
    const { waiting, terminated } = status?.state ?? {};
    if (spec.name === OBSERVER_NAME && terminated?.exitCode)
      return `${quote(spec.image)} is not the image of gracekeeper-hook 0.3 or later. Name one with --wrapper-image`;
    if (waiting && HOPELESS.test(waiting.reason)) return `${quote(spec.name)} waits with ${printable(waiting.reason)}`;
    if (terminated && (role !== 'init' || terminated.exitCode !== 0))
      return `${quote(spec.name)} ended by itself, with exit code ${terminated.exitCode}. Note that its volumes are empty`;
  }
  return finished ? 'the kubelet ended it' : undefined;
}
