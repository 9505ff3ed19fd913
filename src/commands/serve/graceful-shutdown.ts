import type { Server } from 'node:https';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

const QUIET_MS = 500;
const IN_FLIGHT_MS = 10_000;

/**
 * Stops a server without failing a request. Kubernetes sends SIGTERM while it is still taking the pod out of the
 * Service, and an API server goes on using the connections that it has, whatever the Service says.
 */
export class GracefulShutdown {
  /** While true, the server is unready and every answer closes its connection, which sends the caller elsewhere. */
  begun = false;
  #lastReviewAt = -Infinity;

  noteReview(): void {
    if (this.begun) this.#lastReviewAt = performance.now();
  }

  /** Serves for `delayMs`, and up to as long again while reviews still come; then finishes those in flight. */
  async run(server: Server, delayMs: number): Promise<void> {
    this.begun = true;
    await sleep(delayMs);
    const latest = performance.now() + delayMs;
    while (performance.now() < Math.min(this.#lastReviewAt + QUIET_MS, latest)) await sleep(50);
    // Timers run just before sockets are read. A connection with a request waiting in it is not idle.
    await nextTurn();

    const closed = new Promise((resolve) => server.close(resolve));
    await Promise.race([closed, sleep(IN_FLIGHT_MS, undefined, { ref: false })]);
    server.closeAllConnections();
  }
}
