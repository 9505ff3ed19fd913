// Renders charts and kustomizations with the user's own programs.
import { isAbsolute, normalize } from 'node:path';
import { truncate } from '../../base/text.js';
import { causeOf, codeOf } from '../../base/errors.js';
import { InputError, MAX_FILE_BYTES, MAX_FILE_MIB } from './errors.js';
import { decode } from './text.js';

const MAX_RENDER_SECONDS = 60;

/** A command that prints manifests. */
export type RenderCommand = readonly [program: 'helm' | 'kubectl', verb: string, ...args: string[]];

export function helmTemplate(folder: string, values: readonly string[] = []): RenderCommand {
  return ['helm', 'template', asLocalPath(folder), ...values.flatMap((file) => ['--values', asLocalPath(file)])];
}

export function kubectlKustomize(folder: string): RenderCommand {
  return ['kubectl', 'kustomize', asLocalPath(folder)];
}

/** Without its `./`, a folder's name could pass for a flag, a chart repository's or a URL. */
export function asLocalPath(folder: string): string {
  const path = normalize(folder);
  return isAbsolute(path) || /^\.\.?([/\\]|$)/.test(path) ? path : `./${path}`;
}

/** Runs a command with no shell and no input, and gives what it prints. */
export async function render(command: RenderCommand, seconds = MAX_RENDER_SECONDS): Promise<string> {
  const [program, verb, ...args] = command;
  const { spawnSync } = await import('node:child_process');
  const { error, status, signal, stdout, stderr } = spawnSync(program, [verb, ...args], {
    stdio: ['ignore', 'pipe', 'pipe'],
    timeout: seconds * 1000,
    killSignal: 'SIGKILL',
    maxBuffer: MAX_FILE_BYTES,
  });
  const causes = new Map([
    ['ENOENT', `--render needs ${program}, which is not on the PATH`],
    ['ETIMEDOUT', `${program} ${verb} took longer than the limit of ${seconds}s`],
    ['ENOBUFS', `${program} ${verb} printed more than the limit of ${MAX_FILE_MIB} MiB`],
  ]);
  if (error) throw new InputError(causes.get(codeOf(error)) ?? `cannot run ${program}: ${causeOf(error)}`);
  if (status === 0) return decode(stdout);
  throw new InputError(explainFailure(command, stderr.toString().trim() || `it ended with ${signal ?? status ?? ''}`));
}

function explainFailure([program, verb]: RenderCommand, stderr: string): string {
  if (stderr.includes('missing in charts/ directory')) {
    return "the chart's dependencies are missing; run helm dependency build in its folder";
  }
  // Both programs print their warnings first, and Helm ends with advice on a flag that cannot be given here.
  const fromError = stderr.slice(Math.max(0, stderr.search(/^error: |"command failed" err=/im)));
  const said = fromError.replace(/^error: |^"command failed" err=|Use --debug flag.*/gi, '').replace(/\s+/g, ' ');
  // Helm names each template that includes another, and gives the cause last.
  const cause = said.replace(/^.*error calling (?:include|tpl): /, '').trim();
  const failure = `${program} ${verb} failed: ${truncate(cause, 300)}`;
  return program === 'helm' ? `${failure}. If the chart needs values, give them with --values FILE` : failure;
}
