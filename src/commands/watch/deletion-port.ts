// The port on which sidecars ask whether their pod is stopping. Every pod of the cluster can reach it, so it gives only
// a signed yes or no. wrapper/internal/sidecar/watcher.go is the other side.
import { sign } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import * as z from 'zod';
import { messageOf } from '../../base/errors.js';
import { listen, type Address } from '../../daemon/address.js';
import type { Logger } from '../../daemon/logger.js';
import type { Runnable } from '../../daemon/manager.js';
import type { Client } from '../../kube/client.js';
import { WatcherKey } from '../../sources/cluster/watcher-key.js';
import { Deletions } from './deletions.js';

const MAX_CONNECTIONS = 2048;
/** One caller cannot take them all. A sidecar has one open, for some milliseconds of each second. */
const MAX_CONNECTIONS_PER_ADDRESS = 64;
const CONNECTION_LIFE_MS = 5000;

const word = z.string().regex(/^[a-z\d][a-z\d.-]{0,252}$/i);
const questionSchema = z.object({ namespace: word, name: word, uid: word, nonce: word });

/** Where the port listens, and the Secret that holds its key. */
export interface DeletionPortOptions {
  readonly address: Address;
  readonly secret: string;
}

/** Any replica can answer, since each follows all pods. */
export class DeletionPort implements Runnable {
  readonly deletions: Deletions;
  readonly #secret: WatcherKey;

  constructor(
    client: Client,
    private readonly options: DeletionPortOptions,
    private readonly log: Logger,
  ) {
    this.deletions = new Deletions(client);
    this.#secret = new WatcherKey(client, options.secret, (error) => {
      log.warn({ cause: messageOf(error) }, 'the key for answers to sidecars could not be read');
    });
  }

  async run(signal: AbortSignal): Promise<void> {
    const server = createServer({ maxHeaderSize: 8192 }, (request, response) => void this.#answer(request, response));
    boundConnections(server);
    this.log.info({ port: await listen(server, this.options.address, '--watcher-port') }, 'answering sidecars');
    await this.#secret.informer.run(signal).finally(() => {
      server.close().closeAllConnections();
    });
  }

  async #answer({ method, url = '' }: IncomingMessage, response: ServerResponse): Promise<void> {
    const [path, query] = url.split('?');
    const question = questionSchema.safeParse(Object.fromEntries(new URLSearchParams(query))).data;
    const { key } = this.#secret;
    response.setHeader('connection', 'close');
    if (method !== 'GET' || path !== '/stopping' || !question) response.writeHead(404).end();
    else if (!key) response.writeHead(503).end();
    else {
      const answer = (await this.deletions.isStopping(question).catch(() => false)) ? 'yes' : 'no';
      const signed = ['stopping', question.namespace, question.name, question.uid, question.nonce, answer].join('\n');
      response.end(`${answer} ${sign(null, Buffer.from(signed), key).toString('base64url')}`);
    }
  }
}

function boundConnections(server: Server): void {
  const open = new Map<string | undefined, number>();
  server.maxConnections = MAX_CONNECTIONS;
  server.on('connection', (socket: Socket) => {
    const address = socket.remoteAddress;
    const count = (open.get(address) ?? 0) + 1;
    open.set(address, count);
    const end = setTimeout(() => socket.destroy(), count > MAX_CONNECTIONS_PER_ADDRESS ? 0 : CONNECTION_LIFE_MS);
    socket.once('close', () => {
      clearTimeout(end);
      const left = (open.get(address) ?? 1) - 1;
      if (left > 0) open.set(address, left);
      else open.delete(address);
    });
  });
}
