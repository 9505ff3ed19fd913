// Runs the observer in the containers of a copy, and gathers what it reports.
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { messageOf } from '../../base/errors.js';
import { parseJson } from '../../base/json.js';
import { observerCommand, observerEventSchema, type ObserverEvent } from '../../core/index.js';
import type { Client } from '../../kube/client.js';
import { exec, type ExecTarget } from '../../kube/exec.js';

export class Observers {
  readonly events: ObserverEvent[] = [];
  /** Why an observer could not run. */
  readonly failures: string[] = [];
  /** Every observer relays the hooks' and the witnesses' journal, so its lines come more than once. */
  readonly #lines = new Set<string>();
  readonly #running: Promise<void>[] = [];

  constructor(
    private readonly client: Client,
    private readonly pod: Omit<ExecTarget, 'container'>,
    private readonly signal: AbortSignal,
  ) {}

  /** Starts one of the observer's commands, which runs until it ends or its container does. */
  start(container: string, ...args: string[]): void {
    const stdout = new PassThrough();
    createInterface(stdout).on('line', (line) => {
      const event = this.#lines.has(line) ? undefined : observerEventSchema.safeParse(parseJson(line)).data;
      if (!event) return;
      this.events.push(event);
      if (event.type !== 'tick') this.#lines.add(line);
    });
    const stream = { stdout, signal: this.signal };
    const noteFailure = (failure: string): void => {
      if (failure !== '') this.failures.push(failure);
    };
    const running = exec(this.client, { ...this.pod, container }, observerCommand(...args), stream);
    this.#running.push(running.then(({ stderr }) => stderr.trim(), messageOf).then(noteFailure));
  }

  /** Resolves once every observer that has been started has ended. */
  async ended(): Promise<void> {
    await Promise.all(this.#running);
  }
}
