// What `kubectl exec` does, for a command that reads no input and prints little.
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

export async function exec(client: Client, target: ExecTarget, command: readonly string[]): Promise<ExecResult> {
  const { namespace, pod, container } = target;
  const failed = (cause: string): GracekeeperError =>
    new GracekeeperError('exec', `cannot run a command in container "${container}" of pod ${pod}: ${cause}`);
  const output = { stdout: Buffer.alloc(0), stderr: Buffer.alloc(0) };
  const into = (stream: keyof typeof output): Writable =>
    new Writable({
      write(chunk: Buffer, _encoding, done) {
        output[stream] = Buffer.concat([output[stream], chunk]).subarray(0, MAX_OUTPUT_BYTES);
        done();
      },
    });

  let result: V1Status | undefined;
  const socket = await new Exec(client.transport.credentials.config)
    .exec(namespace, pod, container, [...command], into('stdout'), into('stderr'), null, false, (one) => (result = one))
    .catch((error: unknown) => {
      const cause = z.object({ message: z.string() }).safeParse(error).data?.message ?? 'the connection failed';
      throw failed(cause.endsWith(': 403') ? 'you need "get" and "create" on pods/exec' : cause);
    });
  const timer = setTimeout(socket.terminate.bind(socket), TIMEOUT_SECONDS * 1000);
  await new Promise((resolve) => socket.once('close', resolve));
  clearTimeout(timer);

  if (!result) throw failed(`no result came within ${TIMEOUT_SECONDS}s, or the connection broke`);
  const succeeded = result.status === 'Success';
  if (!succeeded && result.reason !== 'NonZeroExitCode') throw failed(result.message ?? 'it failed');
  return { succeeded, stdout: output.stdout.toString(), stderr: output.stderr.toString() };
}
