// From 1.35, kubectl's preferences file can limit which credential plugins a kubeconfig may run. We keep to the same limit.
import { accessSync, constants, existsSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';
import { loadAll } from 'js-yaml';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';

const preferenceSchema = z
  .object({
    credentialPluginPolicy: z.enum(['', 'AllowAll', 'DenyAll', 'Allowlist']).nullish(),
    // kubectl 1.35 has `name`, and later releases `command`.
    credentialPluginAllowlist: z
      .array(z.object({ command: z.string().nullish(), name: z.string().nullish() }))
      .nullish(),
  })
  .refine(
    (preference) => !preference.credentialPluginAllowlist || preference.credentialPluginPolicy === 'Allowlist',
    'credentialPluginAllowlist needs credentialPluginPolicy: Allowlist',
  );

/** The program to run for a plugin's command. It throws if the user's kuberc forbids it. */
export function allowedPlugin(command: string, env: NodeJS.ProcessEnv = process.env): string {
  const path = kubercPath(env);
  if (!path) return command;
  const { credentialPluginPolicy: policy, credentialPluginAllowlist: allowlist } = readPreference(path);
  if (policy !== 'DenyAll' && policy !== 'Allowlist') return command;

  // The file that was checked is the one that runs, whatever PATH the kubeconfig gives to the plugin.
  const program = locate(command, env);
  const allowed = (allowlist ?? []).map((entry) => entry.command ?? entry.name ?? '');
  if (program && allowed.some((entry) => locate(entry, env) === program)) return program;
  const reason =
    program || policy === 'DenyAll' ? 'is not allowed by' : 'was not found, so it cannot be checked against';
  throw new GracekeeperError(
    'credentials',
    `the kubeconfig's credential plugin "${command}" ${reason} credentialPluginPolicy: ${policy} in ${path}`,
  );
}

function kubercPath({ KUBERC, KUBECTL_KUBERC }: NodeJS.ProcessEnv): string | undefined {
  if (KUBERC === 'off' || KUBECTL_KUBERC?.toLowerCase() === 'false') return undefined;
  if (KUBERC) return KUBERC;
  const usual = join(homedir(), '.kube', 'kuberc');
  return existsSync(usual) ? usual : undefined;
}

/** A file that cannot be read may hold a limit, so it is an error, and not leave to run anything. */
function readPreference(path: string): z.infer<typeof preferenceSchema> {
  try {
    return preferenceSchema.parse(loadAll(readFileSync(path, 'utf8'), { json: true }).find(Boolean) ?? {});
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
    throw new GracekeeperError('kubeconfig', `cannot read the kuberc ${path} (KUBERC=off passes it over): ${cause}`);
  }
}

/** The executable file that a command names. A bare name is looked up on PATH, and Windows adds an extension. */
function locate(command: string, { PATH = '', PATHEXT = '' }: NodeJS.ProcessEnv): string | undefined {
  const folders = basename(command) === command ? PATH.split(delimiter).filter(Boolean) : ['.'];
  const extensions = [...PATHEXT.split(';').filter(Boolean), ''];
  return folders.flatMap((folder) => extensions.map((end) => resolve(folder, command + end))).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
