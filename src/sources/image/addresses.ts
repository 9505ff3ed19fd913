// Where a registry may send us, with a redirect or a realm.
import { BlockList, isIP } from 'node:net';

function addresses(...subnets: [network: string, bits: number][]): (address: string) => boolean {
  const family = (address: string): 'ipv4' | 'ipv6' => (isIP(address) === 6 ? 'ipv6' : 'ipv4');
  const list = new BlockList();
  for (const [network, bits] of subnets) list.addSubnet(network, bits, family(network));
  return (address) => list.check(address, family(address));
}

// A connection to the unspecified address, 0.0.0.0 or ::, also reaches this machine.
const isLoopbackAddress = addresses(['127.0.0.0', 8], ['0.0.0.0', 32], ['::', 127]);
const isLinkLocal = addresses(['169.254.0.0', 16], ['fe80::', 10]);
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

export function isLoopback(url: URL, address = hostOf(url)): boolean {
  return /(^|\.)localhost\.?$/.test(address) || isLoopbackAddress(address);
}

/** Why a request on behalf of a registry may not go to a URL whose host has this address, or undefined if it may. */
export function refusal(registry: URL, target: URL, address = hostOf(target)): string | undefined {
  const isLocal = isLoopback(target, address);
  if (isLinkLocal(address)) return 'is a link-local address';
  if (isLocal && !isLoopback(registry) && target.origin !== registry.origin) return 'is on this machine';
  if (target.protocol === 'https:' || (target.protocol === 'http:' && isLocal)) return undefined;
  return 'does not use HTTPS';
}
