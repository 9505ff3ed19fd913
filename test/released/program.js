import { readFileSync } from 'node:fs';
import { transformSync } from 'esbuild';
import { run } from '../support/processes.js';

/** Runs a user's TypeScript program on the package in `checkout`, and resolves with what it prints. */
export async function runProgram(file, checkout) {
  const { code } = transformSync(readFileSync(file, 'utf8'), { loader: 'ts' });
  return (await run([process.execPath, '--input-type=module'], { cwd: checkout, input: code })).stdout;
}
