import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { type Address, listen } from './address.js';
import { aborted, type Runnable } from './manager.js';

const TIMEOUT_MS = 10_000;

/** Binds a port for `GET /metrics` and `GET /readyz` in plain HTTP, and gives the task that closes it. */
export async function serveMetrics(
  registry: Registry,
  address: Address,
  isReady = (): boolean => true,
): Promise<Runnable & { port: number }> {
  const ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess, eventLoopMonitoringPrecision: 100 });

  const server = createServer({ requestTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS }, (request, response) => {
    if (request.url === '/readyz') response.writeHead(isReady() ? 200 : 503).end();
    else answer(request, response, Registry.merge([registry, ofProcess])).catch(() => response.writeHead(500).end());
  });
  const run = async (signal: AbortSignal): Promise<void> => {
    await aborted(signal);
    server.close().closeAllConnections();
  };
  return { port: await listen(server.setTimeout(TIMEOUT_MS), address, '--metrics-port'), run };
}

async function answer(request: IncomingMessage, response: ServerResponse, registry: Registry): Promise<void> {
  if (request.method !== 'GET' || request.url?.split('?')[0] !== '/metrics') {
    response.writeHead(404, { 'content-type': 'text/plain' }).end('This port serves only GET /metrics.\n');
    return;
  }
  const text = await registry.metrics();
  response.writeHead(200, { 'content-type': registry.contentType }).end(text);
}
