import { once } from 'node:events';
import type { Server } from 'node:net';
import { GracekeeperError, messageOf } from '../base/errors.js';

/** Where a server listens. */
export interface Address {
  /** Without a host, the server listens on every interface, IPv6 included. */
  host?: string;
  /** Port 0 picks a free one. */
  port: number;
}

/** Resolves to the port that was bound. `flag` is the option that the user would change if that fails. */
export async function listen(server: Server, address: Address, flag: string): Promise<number> {
  await once(server.listen(address), 'listening').catch((cause: unknown) => {
    throw new GracekeeperError('cannot-listen', `cannot use ${flag} ${address.port}: ${messageOf(cause)}`, { cause });
  });
  const bound = server.address();
  return typeof bound === 'object' && bound !== null ? bound.port : address.port;
}
