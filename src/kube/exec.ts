// What `kubectl exec` does, for a command that reads no input.
import { once } from 'node:events';
import { Writable } from 'node:stream';
import { Exec, type V1Status } from '@kubernetes/client-node';
import * as z from 'zod';
import { GracekeeperError } from '../base/errors.js';
import type { Client } from './client.js';

const TIMEOUT_SECONDS = 60;
const MAX_OUTPUT_BYTES = 64 * 1024;

/** The container in which a command runs. */
export interface ExecTarget {
  namespace: string;
  pod: string;
  container: string;
}

/** How a command ended, and the start of what it printed. */
export interface ExecResult {
  succeeded: boolean;
  stdout: string;
  stderr: string;
}

/** Takes the output of a command that runs for long. The command then has no timeout, and is left when `signal` aborts. */
export interface ExecStream {
  stdout: Writable;
  signal: AbortSignal;
}

export async function exec(
  client: Client,
  target: ExecTarget,
  command: readonly string[],
  stream?: ExecStream,
): Promise<ExecResult> {
  const { namespace, pod, container } = target;
  const failed = (cause: string): GracekeeperError =>
    new GracekeeperError('exec', `cannot run a command in container "${container}" of pod ${pod}: ${cause}`);
  const output = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  const into = (name: keyof typeof output): Writable =>
    new Writable({
      write(chunk: Buffer, _encoding, done) {
        output[name] = Buffer.concat([output[name], chunk]).subarray(0, MAX_OUTPUT_BYTES);
        done();
      },
    });

  let result: V1Status | undefined;
  const stdout = stream?.stdout ?? into('stdout');
  const socket = await new Exec(client.transport.credentials.config)
    .exec(namespace, pod, container, [...command], stdout, into('stderr'), null, false, (one) => (result = one))
    .catch((error: unknown) => {
      const cause = z.object({ message: z.string() }).safeParse(error).data?.message ?? 'the connection failed';
      throw failed(cause.endsWith(': 403') ? 'you need "get" and "create" on pods/exec' : cause);
    });
  await once(socket, 'close', { signal: stream?.signal ?? AbortSignal.timeout(TIMEOUT_SECONDS * 1000) }).catch(() => {
    socket.terminate();
  });

  if (!result) throw failed(`${stream ? '' : `no result came within ${TIMEOUT_SECONDS}s, or `}the connection broke`);
  const succeeded = result.status === 'Success';
  if (!succeeded && result.reason !== 'NonZeroExitCode') throw failed(result.message ?? 'it failed');
  return { succeeded, stdout: output.stdout.toString(), stderr: output.stderr.toString() };
}
