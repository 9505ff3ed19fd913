import type { RequestOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import type { Target } from './kubeconfig.js';

/** The kubeconfig's `proxy-url`, or else HTTPS_PROXY, HTTP_PROXY and NO_PROXY as Go reads them. */
export function proxyFor({ server, cluster }: Target, env: NodeJS.ProcessEnv = process.env): string | undefined {
  if (cluster['proxy-url']) return cluster['proxy-url'];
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

/** The client library tunnels through HTTP and SOCKS proxies. It is large, so only a proxy's user loads it. */
export async function proxyAgent(
  server: string,
  proxyUrl: string,
  tls: RequestOptions,
): Promise<RequestOptions['agent']> {
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser({ name: 'cluster', server, proxyUrl, skipTLSVerify: false }, { name: 'user' });
  // The agent takes these over, and its own settings win over a request's.
  const options = { ...tls };
  await config.applyToHTTPSOptions(options);
  return options.agent;
}
