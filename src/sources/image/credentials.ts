// The login for a registry, from where `docker login` keeps it.
import { execFile } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { quote } from '../../base/text.js';
import { ImageError } from './content.js';
import { canonicalRegistry, DOCKER_HUB } from './reference.js';

/** Docker files the login for its Hub under this address. */
const DOCKER_HUB_KEY = 'https://index.docker.io/v1/';
const HELPER_TIMEOUT_MS = 60_000;

const text = z.string().nullish();
const authSchema = z.object({ auth: text, username: text, password: text, identitytoken: text, registrytoken: text });
const configSchema = z.object({
  auths: z.record(z.string(), authSchema).nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: text,
});
const helperAnswerSchema = z.object({ Username: z.string(), Secret: z.string() });

/** It is empty for an anonymous user. */
export interface Login {
  /** The `Authorization` header for a user name and a password. */
  readonly basic?: string | undefined;
  /** A token for the registry's token service, and one for the registry itself. */
  readonly refreshToken?: string | undefined;
  readonly accessToken?: string | undefined;
  /** Why there is no login. A public image needs none, so this is said only if the registry refuses. */
  readonly problem?: string;
}

export function dockerFolder(env: NodeJS.ProcessEnv): string {
  return [env['DOCKER_CONFIG']].find(Boolean) ?? join(homedir(), '.docker');
}

export async function loginFor(registry: string, env: NodeJS.ProcessEnv): Promise<Login> {
  const path = join(dockerFolder(env), 'config.json');
  const config = configSchema.safeParse(
    parseJson((existsSync(path) && readFileSync(path, 'utf8').trim()) || '{}'),
  ).data;
  if (!config) return { problem: `${path} is not a valid Docker configuration` };
  const own = <T>(byServer: Record<string, T> | null | undefined): T | undefined =>
    Object.entries(byServer ?? {}).findLast(([server]) => registryOf(server) === registry)?.[1];
  const { auth, username, password, identitytoken, registrytoken } = own(config.auths) ?? {};
  const basic = auth ? `Basic ${auth.replace(/\s/g, '')}` : basicHeader(username, password);
  const inFile = { basic, refreshToken: identitytoken ?? undefined, accessToken: registrytoken ?? undefined };
  const helper = own(config.credHelpers) ?? config.credsStore;
  const server = registry === DOCKER_HUB ? DOCKER_HUB_KEY : registry;
  return { ...inFile, ...(helper && (await askHelper(`docker-credential-${helper}`, server, env))) };
}

function registryOf(server: string): string {
  return canonicalRegistry(server.toLowerCase().replace(/^https?:\/\/|(?<!\/)\/(?!\/).*$/g, ''));
}

function basicHeader(username: string | null | undefined, password: string | null | undefined): string | undefined {
  return username && password ? `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}` : undefined;
}

function askHelper(program: string, server: string, env: NodeJS.ProcessEnv): Promise<Login> {
  if (/[/\\]/.test(program)) throw new ImageError(`${quote(program)} is not the name of a credential helper`);
  return new Promise((resolve) => {
    const child = execFile(program, ['get'], { env, timeout: HELPER_TIMEOUT_MS }, (error, output) => {
      const { Username, Secret } = helperAnswerSchema.safeParse(parseJson(output)).data ?? {};
      // What a helper prints may hold a secret, so it is never shown.
      const fault = error?.code === 'ENOENT' ? 'is not on PATH' : 'failed';
      if (output.includes('credentials not found')) resolve({});
      else if (error || Secret === undefined) resolve({ problem: `the credential helper ${quote(program)} ${fault}` });
      else resolve(Username === '<token>' ? { refreshToken: Secret } : { basic: basicHeader(Username, Secret) });
    });
    child.stdin?.on('error', () => undefined).end(server);
  });
}
