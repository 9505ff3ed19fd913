// Renders charts and kustomizations with the user's own programs.
import { isAbsolute, normalize } from 'node:path';
import { quote } from 'shell-quote';
import { truncate } from '../../base/text.js';
import { causeOf, codeOf } from '../../base/errors.js';
import { InputError, MAX_FILE_BYTES, MAX_FILE_MIB } from './errors.js';
import { decode } from './text.js';

const MAX_RENDER_SECONDS = 60;

/** A command that prints manifests. */
export type RenderCommand = readonly [program: 'helm' | 'kubectl', verb: string, folder: string];

export function helmTemplate(folder: string): RenderCommand {
  return ['helm', 'template', asLocalPath(folder)];
}

export function kubectlKustomize(folder: string): RenderCommand {
  return ['kubectl', 'kustomize', asLocalPath(folder)];
}

/** Without its `./`, a folder's name could pass for a flag, a chart repository's or a URL. */
function asLocalPath(folder: string): string {
  const path = normalize(folder);
  return isAbsolute(path) || /^\.\.?([/\\]|$)/.test(path) ? path : `./${path}`;
}

/** Runs a command with no shell and no input, and gives what it prints. */
export async function render(command: RenderCommand, seconds = MAX_RENDER_SECONDS): Promise<string> {
  const [program, verb, folder] = command;
  const { spawnSync } = await import('node:child_process');
  const { error, status, signal, stdout, stderr } = spawnSync(program, [verb, folder], {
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

function explainFailure([program, verb, folder]: RenderCommand, stderr: string): string {
  // Both programs print their warnings first, and Helm ends with advice on a flag that cannot be given here.
  const fromError = stderr.slice(Math.max(0, stderr.search(/^error: /im)));
  const said = fromError.replace(/^error: |Use --debug flag.*/gi, '').replace(/\s+/g, ' ');
  const failure = `${program} ${verb} failed: ${truncate(said.trim(), 300)}`;
  if (program === 'kubectl') return failure;
  const chart = quote([folder]);
  if (said.includes('missing in charts/ directory')) {
    return `the chart's dependencies are missing; run: helm dependency build ${chart}`;
  }
  const withValues = `helm template ${chart} -f VALUES | gracekeeper check -`;
  return `${failure}. If the chart needs values, --exclude it and run: ${withValues}`;
}
