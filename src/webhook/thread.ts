// The other side of large.ts.
import { parentPort } from 'node:worker_threads';
import type { Context } from '../core/index.js';
import { answer } from './answer.js';
import type { FromThread, ToThread } from './large.js';

let giveContext: ((context: Context) => void) | undefined;

function send(message: FromThread): void {
  parentPort?.postMessage(message);
}

function contextFor(namespace: string | undefined): Promise<Context> {
  send({ namespace });
  return new Promise((resolve) => (giveContext = resolve));
}

parentPort?.on('message', (message: ToThread) => {
  if ('policy' in message) {
    giveContext?.(message);
    return;
  }
  const { buffer, byteOffset, length } = message.body;
  void answer(message.route, Buffer.from(buffer, byteOffset, length), contextFor).then(send);
});
