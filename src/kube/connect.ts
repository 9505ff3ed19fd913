// This module loads the client library, so a command imports it only once it is sure to need a cluster.
import { Client } from './client.js';
import { type ConnectOptions, findTarget } from './kubeconfig.js';
import { Transport } from './transport.js';

export { isInCluster } from './kubeconfig.js';

/** Reads the kubeconfig, or the pod's service account. Nothing is sent before the first request. */
export function connect(options: ConnectOptions = {}): Client {
  return new Client(new Transport(findTarget(options)));
}
