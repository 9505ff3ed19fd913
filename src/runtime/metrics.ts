import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { collectDefaultMetrics, Registry } from 'prom-client';
import { type Address, listen } from './address.js';

export interface MetricsListener {
  port: number;
  close(): Promise<void>;
}

const TIMEOUT_MS = 10_000;

/** Serves `GET /metrics` in plain HTTP: the registry's metrics, and those of the process. */
export async function serveMetrics(registry: Registry, address: Address): Promise<MetricsListener> {
  const ofProcess = new Registry();
  collectDefaultMetrics({ register: ofProcess, eventLoopMonitoringPrecision: 100 });

  const server = createServer({ requestTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS }, (request, response) => {
    answer(request, response, Registry.merge([registry, ofProcess])).catch(() => response.writeHead(500).end());
  });
  server.setTimeout(TIMEOUT_MS);
  const port = await listen(server, address, '--metrics-port');
  return {
    port,
    close: () =>
      new Promise((resolve) => {
        server.close(() => {
          resolve();
        });
        server.closeAllConnections();
      }),
  };
}

async function answer(request: IncomingMessage, response: ServerResponse, registry: Registry): Promise<void> {
  if (request.method !== 'GET' || request.url?.split('?')[0] !== '/metrics') {
    response.writeHead(404, { 'content-type': 'text/plain' }).end('This port serves only GET /metrics.\n');
    return;
  }
  const text = await registry.metrics();
  response.writeHead(200, { 'content-type': registry.contentType }).end(text);
}
