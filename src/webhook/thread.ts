// The entry point of the thread that large-reviews.ts starts.
import { parentPort } from 'node:worker_threads';
import type { Facts } from '../core/index.js';
import type { FactRequest } from '../kube/fact-request.js';
import { answer } from './answer.js';
import type { FromThread, ToThread } from './large-reviews.js';

let giveFacts: ((facts: Facts) => void) | undefined;

function send(message: FromThread): void {
  parentPort?.postMessage(message);
}

function factsFor(factRequest: FactRequest): Promise<Facts> {
  send({ factRequest });
  return new Promise((resolve) => (giveFacts = resolve));
}

parentPort?.on('message', (message: ToThread) => {
  if ('facts' in message) {
    giveFacts?.(message.facts);
    return;
  }
  const { route, body, policy } = message;
  void answer(route, Buffer.from(body.buffer, body.byteOffset, body.length), { policy, factsFor }).then(send);
});
