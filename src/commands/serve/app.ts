// The HTTP side of the webhook: its routes, and its limits on connections.
import type { Server } from 'node:https';
import { fastify, type FastifyError, type FastifyInstance, type FastifyReply } from 'fastify';
import { parseDuration } from '../../base/duration.js';
import { BadRequest } from './admission-review.js';
import { type Answer, failure, Reviewer, type ReviewInputs } from './answer.js';
import { Bodies } from './bodies.js';
import type { Route } from './decision.js';
import type { GracefulShutdown } from './graceful-shutdown.js';
import type { Recorder } from './recorder.js';
import { Throttle } from './throttle.js';

/** What the routes need from the rest of the server. */
export interface AppOptions extends ReviewInputs {
  /** What the server still waits for. It is ready when that is nothing. */
  waitingFor: () => string[];
  recorder: Recorder;
  shutdown: GracefulShutdown;
  requestTimeoutMs?: number;
}

const MAX_CONNECTIONS = 4096;
/** The longest `timeoutSeconds` that a webhook can have. After that, nobody is waiting for the answer. */
const REQUEST_TIMEOUT_MS = 30_000;
/** The API server closes an idle connection after 90 s. If we closed it first, a review sent just then would fail. */
const KEEP_ALIVE_MS = 120_000;
/** We stop waiting before the API server does, so that our own answer still arrives. */
const SHARE_OF_TIMEOUT = 0.75;
const ROUTES = 'POST /validate, POST /mutate, GET /healthz and GET /readyz';

/** The caller gives `app.server` its certificate, and has it listen. */
export function createApp(options: AppOptions): FastifyInstance<Server> {
  const { waitingFor, shutdown, requestTimeoutMs: timeoutMs = REQUEST_TIMEOUT_MS } = options;
  const app = fastify({
    https: { handshakeTimeout: timeoutMs, connectionsCheckingInterval: Math.ceil(timeoutMs / 10) },
    requestTimeout: timeoutMs,
    // This ends the connection of a caller that does not read its answer.
    connectionTimeout: timeoutMs * 2,
    keepAliveTimeout: KEEP_ALIVE_MS,
  });
  app.server.headersTimeout = timeoutMs;
  app.server.maxConnections = MAX_CONNECTIONS;

  // The review routes read their own bodies, whatever the type. Fastify finds a named type with less work than `*`.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', leaveUnread);
  app.addContentTypeParser('*', leaveUnread);
  addReviewRoutes(app, options);
  app.get('/healthz', (_request, reply) => reply.send('ok\n'));
  app.get('/readyz', (_request, reply) => {
    if (shutdown.begun) return reply.code(503).send('shutting down\n');
    const missing = waitingFor();
    return missing.length === 0 ? reply.send('ok\n') : reply.code(503).send(`waiting for: ${missing.join(', ')}\n`);
  });
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ error: `the routes are ${ROUTES}` }));
  return app;
}

function leaveUnread(_request: unknown, _body: unknown, done: (error: null) => void): void {
  done(null);
}

function addReviewRoutes(app: FastifyInstance<Server>, options: AppOptions): void {
  const { recorder, shutdown } = options;
  const [bodies, throttle] = [new Bodies(), new Throttle()];
  const send = (reply: FastifyReply, route: Route, result: Answer, seconds?: number): string => {
    recorder.review(route, result, seconds);
    shutdown.noteReview();
    if (shutdown.begun) reply.header('connection', 'close');
    reply.code(result.status).header('content-type', 'application/json; charset=utf-8');
    return result.body;
  };
  for (const route of ['validate', 'mutate'] as const) {
    const reviewer = new Reviewer(route, options, throttle);
    app.route<{ Querystring: { timeout?: unknown } }>({
      method: 'POST',
      url: `/${route}`,
      async handler({ query, raw }, reply) {
        let start = performance.now();
        const deadline = start + timeoutMsOf(query.timeout) * SHARE_OF_TIMEOUT;
        const review = (body: Buffer): Promise<Answer> => {
          start = performance.now();
          return reviewer.answer(body, deadline);
        };
        const result = await bodies.read(raw, review).catch(failure);
        return send(reply, route, result, (performance.now() - start) / 1000);
      },
      errorHandler(error: FastifyError, _request, reply) {
        const cause = error.statusCode === 415 ? new BadRequest(415, 'the Content-Type header is malformed') : error;
        void reply.send(send(reply, route, failure(cause)));
      },
    });
  }
}

/** The API server says how long it will wait, as `?timeout=3s`. */
function timeoutMsOf(timeout: unknown): number {
  const seconds = typeof timeout === 'string' ? parseDuration(timeout) : undefined;
  return seconds ? Math.min(Math.ceil(seconds * 1000), REQUEST_TIMEOUT_MS) : REQUEST_TIMEOUT_MS;
}
