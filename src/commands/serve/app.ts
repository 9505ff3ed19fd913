// The HTTP side of the webhook: its routes, and its limits on connections and bodies.
import type { Server } from 'node:https';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { fastify, type FastifyError, type FastifyInstance, type FastifyReply } from 'fastify';
import { parseDuration } from '../../base/duration.js';
import { type Answer, failure, type ReviewInputs } from './answer.js';
import { BadRequest } from './bad-request.js';
import { BodyBudget } from './body-budget.js';
import type { Route } from './decision.js';
import { giveUp } from './give-up.js';
import type { GracefulShutdown } from './graceful-shutdown.js';
import type { Recorder } from './recorder.js';
import { Reviewer } from './reviewer.js';

/** What the routes need from the rest of the server. */
export interface AppOptions extends ReviewInputs {
  /** What the server still waits for. It is ready when that is nothing. */
  waitingFor: () => string[];
  recorder: Recorder;
  shutdown: GracefulShutdown;
  requestTimeoutMs?: number;
}

/** The API server takes objects of 3 MiB, and a review of an update holds two. */
const MAX_BODY_MIB = 8;
const MAX_CONNECTIONS = 4096;
/** The longest `timeoutSeconds` that a webhook can have. After that, nobody is waiting for the answer. */
const REQUEST_TIMEOUT_MS = 30_000;
/** The API server closes an idle connection after 90 s. If we closed it first, a review sent just then would fail. */
const KEEP_ALIVE_MS = 120_000;
const LINGER_MS = 2000;
const NO_BODY = Buffer.alloc(0);
const ROUTES = 'POST /validate, POST /mutate, GET /healthz and GET /readyz';

/** What to say of the errors that fastify raises while it reads a body, by their status code. */
const BODY_ERRORS = new Map([
  [400, 'the connection broke before the end of the body'],
  [413, `the body is larger than ${MAX_BODY_MIB} MiB`],
  [415, 'the Content-Type header is malformed'],
]);

/** The caller gives `app.server` its certificate, and has it listen. */
export function createApp(options: AppOptions): FastifyInstance<Server> {
  const { waitingFor, shutdown, requestTimeoutMs: timeoutMs = REQUEST_TIMEOUT_MS } = options;
  const app = fastify({
    https: { handshakeTimeout: timeoutMs, connectionsCheckingInterval: Math.ceil(timeoutMs / 10) },
    bodyLimit: MAX_BODY_MIB * 1024 * 1024,
    requestTimeout: timeoutMs,
    // This ends the connection of a caller that does not read its answer.
    connectionTimeout: timeoutMs * 2,
    keepAliveTimeout: KEEP_ALIVE_MS,
  });
  app.server.headersTimeout = timeoutMs;
  app.server.maxConnections = MAX_CONNECTIONS;

  // Only the review routes get a parser, so no other request has its body read.
  app.removeAllContentTypeParsers();
  void app.register(reviewRoutes, options);
  app.get('/healthz', (_request, reply) => reply.send('ok\n'));
  app.get('/readyz', (_request, reply) => {
    if (shutdown.begun) return reply.code(503).send('shutting down\n');
    const missing = waitingFor();
    return missing.length === 0 ? reply.send('ok\n') : reply.code(503).send(`waiting for: ${missing.join(', ')}\n`);
  });
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: `the routes are ${ROUTES}` }));
  return app;
}

function reviewRoutes(app: FastifyInstance<Server>, options: AppOptions, registered: () => void): void {
  const { recorder, shutdown } = options;
  const budget = new BodyBudget();
  const reviewer = new Reviewer(options, budget);
  app.addHook('onClose', reviewer.close.bind(reviewer));
  app.addHook('preParsing', ({ raw, headers }, _reply, _body, done) => {
    done(null, budget.meter(raw, Number(headers['content-length'])));
  });
  // Any type is read as JSON. The API server's is named as well, because fastify finds a named type with less work.
  for (const type of ['application/json', '*']) {
    app.addContentTypeParser(type, { parseAs: 'buffer' }, (_request, body, done) => {
      done(null, body);
    });
  }

  const send = (reply: FastifyReply, route: Route, result: Answer, seconds?: number): string => {
    recorder.review(route, result, seconds);
    shutdown.noteReview();
    if (shutdown.begun) reply.header('connection', 'close');
    reply.code(result.status).header('content-type', 'application/json; charset=utf-8');
    return result.body;
  };
  for (const route of ['validate', 'mutate'] as const) {
    app.route<{ Body: Buffer | undefined; Querystring: { timeout?: unknown } }>({
      method: 'POST',
      url: `/${route}`,
      async handler({ body = NO_BODY, query, raw }, reply) {
        const start = performance.now();
        const result = await reviewer.answer(route, raw, body, timeoutMsOf(query.timeout));
        budget.release(raw);
        return send(reply, route, result, (performance.now() - start) / 1000);
      },
      errorHandler(error: FastifyError, { raw }, reply) {
        const skim = budget.skimOf(raw);
        budget.release(raw);
        const failed = failure(toBadRequest(error));
        void discardRest(raw)
          .then((isWhole) => (skim && isWhole ? giveUp(route, failed, skim, options) : failed))
          .then((result) => reply.send(send(reply, route, result)));
      },
    });
  }
  registered();
}

function toBadRequest(error: FastifyError): Error {
  const { statusCode = 500 } = error;
  const cause = BODY_ERRORS.get(statusCode);
  return cause ? new BadRequest(statusCode, cause, statusCode === 413 ? 'too-large' : undefined) : error;
}

/**
 * Closing on a caller that is still sending would reset the connection, and our error would be lost with it. This
 * resolves with whether the body came to its end.
 */
function discardRest(body: Readable): Promise<boolean> {
  return finished(body.resume(), { signal: AbortSignal.timeout(LINGER_MS) }).then(
    () => true,
    () => false,
  );
}

/** The API server says how long it will wait, as `?timeout=3s`. */
function timeoutMsOf(timeout: unknown): number {
  const seconds = typeof timeout === 'string' ? parseDuration(timeout) : undefined;
  return seconds ? Math.min(Math.ceil(seconds * 1000), REQUEST_TIMEOUT_MS) : REQUEST_TIMEOUT_MS;
}
