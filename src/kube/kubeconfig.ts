// Finds the cluster and the user as kubectl does. The client library's loader is not used: it lets the last file of
// KUBECONFIG win where kubectl takes the first, fails on a name that two files share, and falls back to localhost:8080.
import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { loadAll, YAMLException } from 'js-yaml';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';
import { SERVICE_ACCOUNT_PATH } from '../core/index.js';

const text = z
  .string()
  .nullish()
  .transform((value) => (value === '' ? undefined : (value ?? undefined)))
  .optional();

const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': z.boolean().nullish(),
  'tls-server-name': text,
  'proxy-url': text,
  'disable-compression': z.boolean().nullish(),
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
});

const pluginSchema = z.object({
  apiVersion: z.string(),
  command: z.string(),
  args: z.array(z.string()).nullish(),
  env: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
  installHint: text,
  provideClusterInfo: z.boolean().nullish(),
  interactiveMode: text,
});

const userSchema = z.object({
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  as: text,
  'as-uid': text,
  'as-groups': z.array(z.string()).nullish(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
  exec: pluginSchema.nullish(),
  'auth-provider': z.object({ name: z.string(), config: z.record(z.string(), z.string()).nullish() }).nullish(),
});

const fileSchema = z.object({
  'current-context': text,
  clusters: z.array(z.object({ name: z.string(), cluster: clusterSchema })).nullish(),
  users: z.array(z.object({ name: z.string(), user: userSchema.nullish() })).nullish(),
  contexts: z
    .array(z.object({ name: z.string(), context: z.object({ cluster: text, user: text, namespace: text }) }))
    .nullish(),
});

export type ClusterEntry = z.infer<typeof clusterSchema>;
export type UserEntry = z.infer<typeof userSchema>;
export type PluginEntry = z.infer<typeof pluginSchema>;
type Kubeconfig = z.infer<typeof fileSchema>;

export interface ConnectOptions {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

export interface Target {
  server: string;
  namespace: string;
  cluster: ClusterEntry;
  user: UserEntry;
}

export function findTarget(options: ConnectOptions, env: NodeJS.ProcessEnv = process.env): Target {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter((path) => path !== '');
  const searched = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const paths = options.kubeconfig ? [options.kubeconfig] : searched.filter((path) => existsSync(path));
  if (paths.length > 0) return select(paths.map(readKubeconfig), options.context, paths.join(', '));
  if (!options.context && isInCluster(env)) return inCluster(env);
  throw invalid(`found no kubeconfig at ${searched.join(' or ')}. Pass --kubeconfig or set KUBECONFIG.`);
}

export function isInCluster(env: NodeJS.ProcessEnv = process.env): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(`${SERVICE_ACCOUNT_PATH}/token`);
}

function inCluster({ KUBERNETES_SERVICE_HOST: host = '', KUBERNETES_SERVICE_PORT: port }: NodeJS.ProcessEnv): Target {
  return {
    server: `https://${isIPv6(host) ? `[${host}]` : host}:${port ?? '443'}`,
    namespace: readFileSync(`${SERVICE_ACCOUNT_PATH}/namespace`, 'utf8').trim(),
    cluster: { 'certificate-authority': `${SERVICE_ACCOUNT_PATH}/ca.crt` },
    user: { tokenFile: `${SERVICE_ACCOUNT_PATH}/token` },
  };
}

/** The first file to set a value or define a name wins. */
function select(files: Kubeconfig[], wanted: string | undefined, source: string): Target {
  const contexts = files.flatMap((file) => file.contexts ?? []);
  const known = contexts.length > 0 ? `It has: ${contexts.map(({ name }) => name).join(', ')}.` : 'It has none.';
  const name = [wanted, ...files.map((file) => file['current-context'])].find(Boolean);
  if (!name) throw invalid(`${source} sets no current context. Choose one with --context. ${known}`);
  const context = contexts.find((entry) => entry.name === name)?.context;
  if (!context) throw invalid(`${source} has no context "${name}". ${known}`);

  const cluster = files.flatMap((file) => file.clusters ?? []).find((entry) => entry.name === context.cluster)?.cluster;
  if (!cluster?.server) throw invalid(`context "${name}" in ${source} names no cluster with a server address`);
  const user = files.flatMap((file) => file.users ?? []).find((entry) => entry.name === context.user);
  if (context.user && !user) throw invalid(`context "${name}" in ${source} names an unknown user, "${context.user}"`);

  const server = serverUrl(cluster.server, source);
  return { server, namespace: context.namespace ?? 'default', cluster, user: user?.user ?? {} };
}

function serverUrl(address: string, source: string): string {
  const url = (address.includes('://') ? address : `https://${address}`).replace(/\/+$/, '');
  if (!/^https?:/.test(url) || !URL.canParse(url)) throw invalid(`the server "${address}" in ${source} is no URL`);
  return url;
}

function readKubeconfig(path: string): Kubeconfig {
  let document: unknown;
  try {
    [document] = loadAll(readFileSync(path, 'utf8'));
  } catch (error) {
    // A YAML error's message quotes the lines around it, which here hold credentials.
    const cause = error instanceof YAMLException ? `${error.reason}${lineOf(error)}` : messageOf(error);
    throw invalid(`cannot read the kubeconfig ${path}: ${cause}`);
  }
  const { data: file, error } = fileSchema.safeParse(document ?? {});
  if (error) {
    const problems = error.issues.map((issue) => `${issue.path.join('.') || 'top level'}: ${issue.message}`);
    throw invalid(`${path} is not a kubeconfig: ${problems.join('; ')}`);
  }
  anchorPaths(file, dirname(path));
  return file;
}

function lineOf({ mark }: YAMLException): string {
  return mark ? ` on line ${mark.line + 1}` : '';
}

/** A path in a kubeconfig is relative to that file. */
function anchorPaths(file: Kubeconfig, folder: string): void {
  for (const { cluster } of file.clusters ?? []) {
    cluster['certificate-authority'] &&= resolve(folder, cluster['certificate-authority']);
  }
  for (const { user } of file.users ?? []) {
    if (!user) continue;
    for (const key of ['client-certificate', 'client-key', 'tokenFile'] as const) {
      user[key] &&= resolve(folder, user[key]);
    }
    if (user.exec?.command.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}

/** Inline data wins over a file, which is read at each call because it may be rotated. */
export function readPem(data: string | undefined, path: string | undefined): string | undefined {
  if (data) return Buffer.from(data, 'base64').toString();
  return path ? readNamedFile(path) : undefined;
}

export function readNamedFile(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch (error) {
    throw invalid(`cannot read a file that the kubeconfig names: ${messageOf(error)}`);
  }
}

function invalid(message: string): GracekeeperError {
  return new GracekeeperError('kubeconfig', message);
}
