// The HTTP side of the webhook: routes, and limits on connections.
import type { Server } from 'node:https';
import { setImmediate } from 'node:timers/promises';
import { errorCodes, fastify, type FastifyInstance, type FastifyReply } from 'fastify';
import { parseDuration } from '../base/duration.js';
import { type Answer, answer, type ContextSource, failure } from './answer.js';
import { BodyReader } from './body.js';
import type { Route } from './decision.js';
import type { GracefulShutdown } from './graceful-shutdown.js';
import { LargeReviews } from './large.js';
import { KEEP_ALIVE_MS, LARGE_BODY_BYTES, MAX_CONNECTIONS, REQUEST_TIMEOUT_MS } from './limits.js';
import type { Recorder } from './recorder.js';
import { Refusal } from './refusal.js';

export interface AppOptions {
  contextFor: ContextSource;
  /** What the server still waits for. It is ready when that is nothing. */
  waitingFor: () => string[];
  recorder: Recorder;
  shutdown: GracefulShutdown;
  requestTimeoutMs?: number;
}

const NO_BODY = Buffer.alloc(0);
const ROUTES = 'POST /validate, POST /mutate, GET /healthz and GET /readyz';

/** The caller gives `app.server` its certificate, and has it listen. */
export function createApp(options: AppOptions): FastifyInstance<Server> {
  const { contextFor, waitingFor, recorder, shutdown } = options;
  const app = createServer(options.requestTimeoutMs ?? REQUEST_TIMEOUT_MS);
  const bodies = new BodyReader();
  const large = new LargeReviews(contextFor);
  app.addHook('onClose', large.close.bind(large));

  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', (request, stream, done) => {
    if (request.is404) done(null);
    else bodies.read(stream, Number(request.headers['content-length']), done);
  });

  const send = (reply: FastifyReply, route: Route, result: Answer, seconds?: number): void => {
    recorder.review(route, result, seconds);
    shutdown.noteReview();
    if (shutdown.begun) reply.header('connection', 'close');
    reply.code(result.status).header('content-type', 'application/json; charset=utf-8').send(result.body);
  };
  for (const route of ['validate', 'mutate'] as const) {
    app.route<{ Body: Buffer | undefined; Querystring: { timeout?: unknown } }>({
      method: 'POST',
      url: `/${route}`,
      handler({ body = NO_BODY, query }, reply) {
        const start = performance.now();
        const pending =
          body.length > LARGE_BODY_BYTES
            ? large.answer({ route, body }, timeoutMsOf(query.timeout)).catch(failure)
            : endOfTurn().then(() => answer(route, body, contextFor));
        void pending.then((result) => {
          bodies.release(body.length);
          send(reply, route, result, (performance.now() - start) / 1000);
        });
      },
      errorHandler(error, _request, reply) {
        const isMedia = error instanceof errorCodes.FST_ERR_CTP_INVALID_MEDIA_TYPE;
        send(reply, route, failure(isMedia ? new Refusal(415, 'the Content-Type header is malformed') : error));
      },
    });
  }

  app.get('/healthz', (_request, reply) => reply.send('ok\n'));
  app.get('/readyz', (_request, reply) => {
    if (shutdown.begun) return reply.code(503).send('shutting down\n');
    const missing = waitingFor();
    return missing.length === 0 ? reply.send('ok\n') : reply.code(503).send(`waiting for: ${missing.join(', ')}\n`);
  });
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: `the routes are ${ROUTES}` }));
  return app;
}

function createServer(timeoutMs: number): FastifyInstance<Server> {
  const app = fastify({
    https: { handshakeTimeout: timeoutMs, connectionsCheckingInterval: Math.ceil(timeoutMs / 10) },
    requestTimeout: timeoutMs,
    // For a caller that does not read its answer.
    connectionTimeout: timeoutMs * 2,
    keepAliveTimeout: KEEP_ALIVE_MS,
  });
  app.server.headersTimeout = timeoutMs;
  app.server.maxConnections = MAX_CONNECTIONS;
  return app;
}

let turn: Promise<void> | undefined;

/**
 * Resolves once every socket has been read. Reviews that arrived together then go through each step together, which
 * keeps that step's code in the processor's cache. A review on its own waits for nothing.
 */
function endOfTurn(): Promise<void> {
  return (turn ??= setImmediate().then(() => (turn = undefined)));
}

/** The API server says how long it will wait, as `?timeout=3s`. */
function timeoutMsOf(timeout: unknown): number {
  const seconds = typeof timeout === 'string' ? parseDuration(timeout) : undefined;
  return seconds ? Math.min(Math.ceil(seconds * 1000), REQUEST_TIMEOUT_MS) : REQUEST_TIMEOUT_MS;
}
