// Finds the cluster and the user as kubectl does. The client library reads each file's entries. The search, the merge
// and the fields that it drops are ours: test/kube/library.test.js shows why.
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve, sep } from 'node:path';
import { type Cluster, KubeConfig, type User } from '@kubernetes/client-node';
import { boolYaml11Tag, CORE_SCHEMA, loadAll, mergeTag, YAMLException } from 'js-yaml';
import * as z from 'zod';
import { GracekeeperError, messageOf } from '../base/errors.js';
import { SERVICE_ACCOUNT_PATH } from '../core/index.js';
import { pluginSchema } from './credential-plugin.js';

/** kubectl reads `yes` as a boolean, follows `<<`, and takes the last of two equal keys. */
const KUBECTL_YAML = { schema: CORE_SCHEMA.withTags(boolYaml11Tag, mergeTag), json: true };

// As in kubectl, only the entries that are in use are checked any further.
const entries = z.array(z.looseObject({ name: z.unknown() })).nullish();
const fileSchema = z.looseObject({ clusters: entries, users: entries, contexts: entries });

const extrasSchema = z.object({
  'disable-compression': z.boolean().nullish(),
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown() })).nullish(),
  tokenFile: z.string().nullish(),
  'as-uid': z.string().nullish(),
  'as-groups': z.array(z.string()).nullish(),
  'as-user-extra': z.record(z.string(), z.array(z.string())).nullish(),
  exec: pluginSchema.nullish(),
  'auth-provider': z
    .object({ name: z.string(), config: z.record(z.string(), z.string().nullable()).nullish() })
    .nullish(),
});

/** The flags that choose a cluster. */
export interface ConnectOptions {
  kubeconfig?: string | undefined;
  context?: string | undefined;
}

/** The chosen context of a kubeconfig, or a pod's service account. */
export interface Target {
  namespace: string;
  cluster: Cluster;
  user: User;
  /** The fields of the cluster and the user that the client library drops, or treats unlike kubectl. */
  extras: z.infer<typeof extrasSchema>;
}

interface KubeconfigFile {
  folder: string;
  config: KubeConfig;
  document: z.infer<typeof fileSchema>;
}

export function findTarget(options: ConnectOptions, env: NodeJS.ProcessEnv = process.env): Target {
  const listed = (env.KUBECONFIG ?? '').split(delimiter).filter((path) => path !== '');
  const searched = listed.length > 0 ? listed : [join(homedir(), '.kube', 'config')];
  const paths = options.kubeconfig ? [options.kubeconfig] : searched.filter((path) => existsSync(path));
  if (paths.length > 0) return select(paths.map(readKubeconfig), options.context, paths.join(', '));
  if (options.context || !isInCluster(env)) {
    throw invalid(`found no kubeconfig at ${searched.join(' or ')}. Pass --kubeconfig or set KUBECONFIG.`);
  }
  const config = new KubeConfig();
  config.loadFromCluster();
  const target = select([{ folder: SERVICE_ACCOUNT_PATH, config, document: {} }], undefined, SERVICE_ACCOUNT_PATH);
  return { ...target, extras: { tokenFile: `${SERVICE_ACCOUNT_PATH}/token` } };
}

export function isInCluster(env: NodeJS.ProcessEnv = process.env): boolean {
  return Boolean(env.KUBERNETES_SERVICE_HOST) && existsSync(`${SERVICE_ACCOUNT_PATH}/token`);
}

/** The first file to set the current context, or to define a name, wins. */
function select(files: KubeconfigFile[], wanted: string | undefined, source: string): Target {
  const contexts = files.flatMap(({ config }) => config.contexts);
  const known = `It has${contexts.length > 0 ? `: ${contexts.map(({ name }) => name).join(', ')}` : ' none'}.`;
  const name = [wanted, ...files.map(({ config }) => config.currentContext)].find(Boolean);
  if (!name) throw invalid(`${source} sets no current context. Choose one with --context. ${known}`);
  const context = contexts.find((entry) => entry.name === name);
  if (!context) throw invalid(`${source} has no context "${name}". ${known}`);

  const where = `context "${name}" in ${source}`;
  const clusterFile = files.find(({ config }) => config.getCluster(context.cluster));
  const cluster = clusterFile?.config.getCluster(context.cluster);
  if (!cluster) throw invalid(`${where} names no cluster with a server address`);
  const userFile = files.find(({ config }) => config.getUser(context.user));
  if (context.user && !userFile) throw invalid(`${where} names an unknown user, "${context.user}"`);
  const user = userFile?.config.getUser(context.user) ?? { name: 'anonymous' };

  const fields = { ...fieldsOf(clusterFile, 'cluster', cluster.name), ...fieldsOf(userFile, 'user', user.name) };
  const extras = anchorPaths(parse(extrasSchema, fields, `${where} cannot be used`), userFile?.folder ?? '');
  const server = serverUrl(cluster.server, source);
  return { namespace: context.namespace ?? 'default', cluster: { ...cluster, server }, user, extras };
}

function fieldsOf(file: KubeconfigFile | undefined, type: 'cluster' | 'user', name: string): object | undefined {
  return z.looseObject({}).safeParse(file?.document[`${type}s`]?.find((entry) => entry.name === name)?.[type]).data;
}

/** A path in a kubeconfig is relative to that file. A plugin's bare name is looked up on PATH instead. */
function anchorPaths(extras: Target['extras'], folder: string): Target['extras'] {
  extras.tokenFile &&= resolve(folder, extras.tokenFile);
  if (extras.exec?.command.includes(sep)) extras.exec.command = resolve(folder, extras.exec.command);
  return extras;
}

function serverUrl(address: string, source: string): string {
  const url = (address.includes('://') ? address : `https://${address}`).replace(/\/+$/, '');
  if (!/^https?:/.test(url) || !URL.canParse(url)) throw invalid(`the server "${address}" in ${source} is no URL`);
  return url;
}

function readKubeconfig(path: string): KubeconfigFile {
  const [folder, config] = [dirname(resolve(path)), new KubeConfig()];
  try {
    const [first] = loadAll(readFileSync(path, 'utf8'), KUBECTL_YAML);
    const document = parse(fileSchema, first ?? {}, 'it is not a kubeconfig');
    config.loadFromString(JSON.stringify(document), { onInvalidEntry: 'filter' });
    config.makePathsAbsolute(folder);
    return { folder, config, document };
  } catch (error) {
    // A YAML error's message quotes the lines around it, which here hold credentials.
    const line = error instanceof YAMLException && error.mark ? ` on line ${error.mark.line + 1}` : '';
    const cause = error instanceof YAMLException ? error.reason : messageOf(error);
    throw invalid(`cannot read the kubeconfig ${path}: ${cause}${line}`);
  }
}

function parse<T>(schema: z.ZodType<T>, value: unknown, complaint: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const problems = error.issues.map((issue) => `${issue.path.join('.') || 'top level'}: ${issue.message}`);
  throw invalid(`${complaint}: ${problems.join('; ')}`);
}

function invalid(message: string): GracekeeperError {
  return new GracekeeperError('kubeconfig', message);
}
