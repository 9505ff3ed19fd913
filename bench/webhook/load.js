// A closed-loop load on 127.0.0.1. It speaks HTTP itself: Node's client costs about as much as the fastest server.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:tls';

export const quantile = (values, q) => values.toSorted((a, b) => a - b)[Math.floor(values.length * q)];
export const median = (values) => quantile(values, 0.5);
export const residentMib = (pid) => /VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1] / 1024;

/** Of all the process's threads. */
function cpuMicros(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) * 10_000;
}

/** One keep-alive connection. `post` resolves with the answer's body, and rejects unless its status is 200. */
export async function open({ port, ca }) {
  const socket = connect({ host: '127.0.0.1', port, ca }).setNoDelay().setEncoding('latin1');
  await once(socket, 'secureConnect');
  let pending;
  let received = '';
  let length = 0;
  socket.setTimeout(30_000, () => socket.destroy(new Error('no answer in 30 s')));
  socket.on('error', (error) => pending?.reject(error));
  socket.on('close', () => pending?.reject(new Error('the server closed the connection')));
  socket.on('data', (text) => {
    received += text;
    // Searching a long answer again for each of its pieces would hold up the other connections.
    if (received.length < length) return;
    const start = received.indexOf('\r\n\r\n') + 4;
    if (start < 4) return;
    length = start + Number(/content-length: (\d+)/i.exec(received)[1]);
    if (received.length < length) return;
    if (received.startsWith('HTTP/1.1 200')) pending.resolve(received.slice(start));
    else pending.reject(new Error(`the answer was ${received.slice(0, 500)}`));
    [received, length] = ['', 0];
  });
  const head = 'HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length:';
  return {
    post: (path, body, timeout = '3s') =>
      new Promise((resolve, reject) => {
        pending = { resolve, reject };
        socket.write(`POST ${path}?timeout=${timeout} ${head} ${body.length}\r\n\r\n${body}`, 'latin1');
      }),
    close: () => socket.destroy(),
  };
}

/** Loads `server` for `seconds`, or with `requests`. Every answer must hold `expected`. */
export async function load(server, { path, next, expected, seconds = 600, requests = Infinity, connections = 16 }) {
  const lanes = await Promise.all(Array.from({ length: connections }, () => open(server)));
  const latencies = [];
  const [began, cpuBefore] = [performance.now(), cpuMicros(server.pid)];
  let left = requests;
  await Promise.all(
    lanes.map(async ({ post }) => {
      for (let start; (start = performance.now()) < began + seconds * 1000 && left-- > 0;) {
        const answer = await post(path, next());
        latencies.push(performance.now() - start);
        if (!answer.includes(expected)) throw new Error(`${path} did not do the work: ${answer}`);
      }
    }),
  );
  const result = {
    requests: latencies.length,
    perSecond: (latencies.length / (performance.now() - began)) * 1000,
    cpuMicros: (cpuMicros(server.pid) - cpuBefore) / latencies.length,
    residentMib: residentMib(server.pid),
    p50: median(latencies),
    p99: quantile(latencies, 0.99),
  };
  for (const { close } of lanes) close();
  return result;
}
