// Answers a registry's challenge, with a password or with a token from the realm that it names.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { ImageError, readDocument } from './content.js';
import { loginFor, type Login } from './credentials.js';
import type { HttpClient } from './http.js';

const FORM = { 'content-type': 'application/x-www-form-urlencoded' };
/** The statuses with which a token service says yes or no. */
const VERDICTS = [200, 400, 401, 403];

const tokenSchema = z.object({ token: z.string().nullish(), access_token: z.string().nullish() });

/** The parameters of the challenge for a scheme in a `WWW-Authenticate` header, which may hold several. */
export function parseChallenge(header: string, scheme: string): Map<string, string> | undefined {
  const challenges = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, name = '', quoted, bare] of header.matchAll(/([\w-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) challenges.set(name.toLowerCase(), (parameters = new Map<string, string>()));
    else parameters.set(name.toLowerCase(), value);
  }
  return challenges.get(scheme);
}

export class Authenticator {
  #login: Promise<Login> | undefined;
  readonly #byRepository = new Map<string, string>();

  constructor(
    private readonly host: string,
    private readonly client: HttpClient,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  /** The `Authorization` header that `signIn` last gave for a repository. */
  current(repository: string): string | undefined {
    return this.#byRepository.get(repository);
  }

  /** Gives the `Authorization` header that answers a `WWW-Authenticate` header. */
  async signIn(repository: string, header: string): Promise<string> {
    const login = await (this.#login ??= loginFor(this.host, this.env));
    const bearer = parseChallenge(header, 'bearer');
    const token = bearer && ([login.accessToken].find(Boolean) ?? (await this.#fetchToken(repository, bearer, login)));
    const authorization = bearer ? token && `Bearer ${token}` : parseChallenge(header, 'basic') && login.basic;
    if (!authorization) throw await this.denial();
    this.#byRepository.set(repository, authorization);
    return authorization;
  }

  /** Most registries give the same answer for an image that does not exist as for one that is private. */
  async denial(): Promise<ImageError> {
    const { problem, ...secrets } = (await this.#login) ?? {};
    if (problem) return new ImageError(`${this.host} denied access, and ${problem}`);
    const hasLogin = Object.values(secrets).some(Boolean);
    const cause = hasLogin ? 'your login is not valid for it' : `it needs "docker login ${this.host}"`;
    return new ImageError(`${this.host} denied access: either the image does not exist, or ${cause}`);
  }

  /** The realm gets the login, so a redirect from it is not followed. */
  async #fetchToken(repository: string, challenge: Map<string, string>, login: Login): Promise<string | undefined> {
    const { basic, refreshToken } = login;
    const realm = URL.parse(challenge.get('realm') ?? '');
    if (!realm) throw new ImageError(`${this.host} names no valid token service`);
    const form = refreshToken
      ? new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken, client_id: 'gracekeeper' })
      : realm.searchParams;
    form.set('service', challenge.get('service') ?? this.host);
    form.set('scope', `repository:${repository}:pull`);
    const get = { headers: basic ? { authorization: basic } : {} };
    const post = { method: 'POST', headers: FORM, body: String(form) };
    const { status, body } = await this.client.send(realm, refreshToken ? post : get);
    const text = String(await readDocument(body, `the answer of ${realm.host}`));
    if (!VERDICTS.includes(status)) throw new ImageError(`the token service ${realm.host} answered HTTP ${status}`);
    const { token, access_token } = tokenSchema.safeParse(parseJson(text)).data ?? {};
    return [token, access_token].find(Boolean) ?? undefined;
  }
}
