// Programs that call a server.
import { wordSet } from './programs.js';

/** Clients that talk to a server in the same container, at this port, unless told otherwise. */
export const CLIENT_PORTS = new Map([
  ...['redis-cli', 'valkey-cli'].map((name) => [name, 6379] as const),
  ...['psql', 'pg_isready', 'createdb', 'createuser'].map((name) => [name, 5432] as const),
  ...['mysql', 'mysqladmin', 'mariadb'].map((name) => [name, 3306] as const),
  ...['mongo', 'mongosh'].map((name) => [name, 27017] as const),
  ['rabbitmqctl', 5672],
  ['cqlsh', 9042],
]);

export const NETCATS = wordSet('nc ncat netcat telnet');

/** These programs run a command on another machine or in another pod, where localhost means something else. */
export const RUNS_ELSEWHERE = wordSet('ssh kubectl oc docker crictl');

/** These programs take a host's name for something else than a server to call. */
export const CALLS_NO_SERVER = wordSet('ping ping6 getent nslookup dig host mkcert keytool openssl certutil');

/** These only look a name up. A Service with a cluster IP has its name from the start, and a headless one does not. */
export const RESOLVERS = wordSet('getent nslookup host ping');

/** These connect to the host that `-h` or `--host` names. */
export const DATABASE_CLIENTS = wordSet('pg_isready psql mysql mariadb redis-cli valkey-cli mongo mongosh');
