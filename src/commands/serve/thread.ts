// The entry point of the thread that review-thread.ts starts.
import { constants, getPriority, setPriority } from 'node:os';
import { parentPort } from 'node:worker_threads';
import { extentOf } from '../../base/json.js';
import type { Facts } from '../../core/index.js';
import type { FactRequest } from '../../sources/cluster/fact-request.js';
import { answer } from './answer.js';
import { MAIN_THREAD } from './main-thread.js';
import type { FromThread, ToThread } from './review-thread.js';

// Where cores are short, the main thread's cheap reviews come first. Only Linux gives each thread a priority of its own.
if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

let giveFacts: ((facts: Facts) => void) | undefined;

function send(message: FromThread): void {
  parentPort?.postMessage(message);
}

function factsFor(factRequest: FactRequest): Promise<Facts> {
  // The main thread gathers the facts, and is not sent more labels or names than it would read in a review of its own.
  const isSmall = extentOf(Buffer.from(JSON.stringify(factRequest))).values <= MAIN_THREAD.values;
  send({ factRequest: isSmall ? factRequest : { workload: factRequest.workload, keys: factRequest.keys } });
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
