import { once } from 'node:events';
import { createServer } from 'node:http';
import { join } from 'node:path';
import t from 'tap';
import { BIN, folderWith, gracekeeper } from '../support/cli.js';
import { run } from '../support/processes.js';

const shell = (script) => run(['bash', '-c', script, process.execPath, BIN], { mayFail: true });

t.test('help and the version survive a closed pipe, and name a full disk', async (t) => {
  for (const args of ['--version', 'check --help']) {
    const closed = await shell(`exec > >(true); wait $!; "$0" "$1" ${args}`);
    t.strictSame(closed, { code: 0, stdout: '', stderr: '' });
    if (process.platform !== 'linux') continue;
    const full = await shell(`"$0" "$1" ${args} >/dev/full`);
    t.match(full, { code: 2, stderr: /^gracekeeper: cannot write the output: ENOSPC.*\n$/ });
  }
});

t.test('a wrong argument is shown without its control characters', async (t) => {
  t.strictSame(await gracekeeper(['check', '--\u001b[2J', '.']), {
    code: 2,
    stdout: '',
    stderr: "error: unknown option '--\\u001b[2J'\n",
  });
});

t.test("a command that loads the Kubernetes client prints none of Node's warnings", async (t) => {
  const server = createServer((request, response) => response.writeHead(401).end()).listen(0, '127.0.0.1');
  t.teardown(() => server.close());
  await once(server, 'listening');
  const config = JSON.stringify({
    clusters: [{ name: 'test', cluster: { server: `http://127.0.0.1:${server.address().port}` } }],
    contexts: [{ name: 'test', context: { cluster: 'test' } }],
    'current-context': 'test',
  });
  const result = await gracekeeper(['audit', '--kubeconfig', join(folderWith(t, { config }), 'config')]);
  t.match(result, { code: 2, stderr: /^gracekeeper: .*credentials.*\n$/ });
});
