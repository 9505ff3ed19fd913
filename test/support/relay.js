// Run inside a cluster's network: offers a port of its loopback, by default the API server's, on a Unix socket, which a
// test outside can open, or on ADDRESS:PORT.
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

const [from, to = 6443] = process.argv.slice(2);
const [host, port] = from.split(':');

createServer((socket) => pipeline(socket, connect(to, '127.0.0.1'), socket, () => {})).listen(
  port ? { host, port } : { path: from },
);
