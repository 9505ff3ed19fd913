// node load.js ADDRESS    sends 100 requests a second, each on a new connection and with no retry. It begins once the
// address answers, and ends when its input closes or after ten minutes. Its last line counts the outcomes, as JSON.
import { once } from 'node:events';
import { request } from 'node:http';
import { setInterval as every } from 'node:timers/promises';
import { waitFor } from '../../test/support/wait.js';

const [host] = process.argv.slice(2);
const INTERVAL_MS = 10;
const TIMEOUT_MS = 3000;
const end = performance.now() + 600_000;

async function send() {
  try {
    const outgoing = request({ host, method: 'POST', agent: false, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const [response] = await once(outgoing.end(), 'response');
    response.resume();
    return response.statusCode === 200 ? 'answered' : `status ${response.statusCode}`;
  } catch (error) {
    return error.name === 'AbortError' ? 'timed out' : error.code;
  }
}

await waitFor(`${host} to answer`, async () => (await send()) === 'answered');
console.log('sending');
process.stdin.resume();
const requests = [];
for await (const deadline of every(INTERVAL_MS, end)) {
  if (process.stdin.readableEnded || performance.now() > deadline) break;
  requests.push(send());
}
process.stdin.destroy();

const counts = {};
for (const outcome of await Promise.all(requests)) counts[outcome] = (counts[outcome] ?? 0) + 1;
console.log(JSON.stringify(counts));
