import { BlockList, isIP } from 'node:net';
import type { Cluster } from '@kubernetes/client-node';
import { GracekeeperError } from '../base/errors.js';

/** The URL of a server's proxy: a cluster's `proxy-url`, or else HTTPS_PROXY, HTTP_PROXY and NO_PROXY as Go reads them. */
export function proxyFor(
  { server, proxyUrl }: Pick<Cluster, 'server' | 'proxyUrl'>,
  env: NodeJS.ProcessEnv = process.env,
): string | undefined {
  const proxy = [proxyUrl].find(Boolean) ?? proxyInEnvironment(server, env);
  if (!proxy) return undefined;
  if (!/^(https?|socks(4a?|5h?)?):/.test(proxy) || !URL.canParse(proxy)) {
    // The URL may hold a password, so it is not shown.
    throw new GracekeeperError('kubeconfig', `the proxy for ${server} is no http, https or socks5 URL`);
  }
  // Go lets a SOCKS proxy resolve the server's name. Our agent does so only under the scheme `socks5h`.
  return proxy.replace(/^socks5:/, 'socks5h:');
}

function proxyInEnvironment(server: string, env: NodeJS.ProcessEnv): string | undefined {
  const read = (name: string): string => [env[name], env[name.toLowerCase()]].find(Boolean) ?? '';
  const url = new URL(server);
  const secure = url.protocol === 'https:';
  const proxy = read(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = url.port || (secure ? '443' : '80');
  const direct = ['localhost', '127.0.0.0/8', '::1', ...read('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || direct.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*' || entry === host) return true;
  if (entry.includes('/')) return inSubnet(entry, host);
  const name = entry.replace(new RegExp(`:${port}$`), '').replace(/^\*|^\[|\]$/g, '');
  return name !== '' && (name === host || host.endsWith(name.startsWith('.') ? name : `.${name}`));
}

function inSubnet(cidr: string, host: string): boolean {
  const [network = '', length] = cidr.split('/');
  const version = isIP(network);
  const bits = Number(length);
  if (version === 0 || version !== isIP(host) || !(bits >= 0 && bits <= (version === 4 ? 32 : 128))) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const subnet = new BlockList();
  subnet.addSubnet(network, Math.floor(bits), family);
  return subnet.check(host, family);
}
