// What `kubectl exec` does, for a command that reads no input and prints little.
import { EventEmitter } from 'node:events';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { WebSocketHandler } from '@kubernetes/client-node/dist/web-socket-handler.js';
import * as z from 'zod';
import { GracekeeperError } from '../base/errors.js';
import type { Client } from './client.js';
import { resourcePath, PODS } from './resources.js';

const TIMEOUT_SECONDS = 60;
const MAX_OUTPUT_BYTES = 64 * 1024;
const [STDOUT, STDERR, STATUS] = [1, 2, 3];

const statusSchema = z.object({ status: z.string(), reason: z.string().optional(), message: z.string().optional() });
/** The library's own type for its socket names a package that it does not bring. */
const socketSchema = z.custom<EventEmitter & { terminate(): void }>((socket) => socket instanceof EventEmitter);
const socketErrorSchema = z.object({ message: z.string() });

export interface ExecTarget {
  namespace: string;
  pod: string;
  container: string;
}

export interface ExecResult {
  succeeded: boolean;
  stdout: string;
  stderr: string;
}

export async function exec(client: Client, target: ExecTarget, command: readonly string[]): Promise<ExecResult> {
  const query = new URLSearchParams({ container: target.container, stdout: 'true', stderr: 'true' });
  for (const argument of command) query.append('command', argument);
  const path = `${resourcePath(PODS, target.namespace, target.pod)}/exec?${query.toString()}`;

  const streams = await readStreams(client, path).catch((error: unknown) => {
    const cause = socketErrorSchema.safeParse(error).data?.message ?? 'the connection failed';
    throw failed(target, cause.endsWith(': 403') ? 'you need "get" and "create" on pods/exec' : cause);
  });
  const text = (stream: number): string => streams.get(stream)?.toString() ?? '';
  if (text(STATUS) === '') throw failed(target, `no result came within ${TIMEOUT_SECONDS}s, or the connection broke`);
  const { status, reason, message = status } = statusSchema.parse(JSON.parse(text(STATUS)));
  if (status !== 'Success' && reason !== 'NonZeroExitCode') throw failed(target, message);
  return { succeeded: status === 'Success', stdout: text(STDOUT), stderr: text(STDERR) };
}

async function readStreams(client: Client, path: string): Promise<Map<number, Buffer>> {
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name: 'cluster', server: client.server, skipTLSVerify: false }, { name: 'user' });
  // The library would sign in by itself, and not as our other requests do.
  config.applyToHTTPSOptions = async (options: RequestOptions) => {
    Object.assign(options, await client.transport.connectionOptions(), { handshakeTimeout: TIMEOUT_SECONDS * 1000 });
  };
  const streams = new Map<number, Buffer>();
  const opened: unknown = await new WebSocketHandler(config).connect(path, null, (stream, data) => {
    streams.set(stream, Buffer.concat([streams.get(stream) ?? Buffer.alloc(0), data]).subarray(0, MAX_OUTPUT_BYTES));
    return true;
  });
  const socket = socketSchema.parse(opened);
  const timer = setTimeout(() => {
    socket.terminate();
  }, TIMEOUT_SECONDS * 1000);
  await new Promise((resolve) => socket.once('close', resolve));
  clearTimeout(timer);
  return streams;
}

function failed({ pod, container }: ExecTarget, cause: string): GracekeeperError {
  return new GracekeeperError('exec', `cannot run a command in container "${container}" of pod ${pod}: ${cause}`);
}
