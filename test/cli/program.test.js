import t from 'tap';
import { BIN, gracekeeper } from '../support/cli.js';
import { run } from '../support/processes.js';
import { startStubApi } from '../support/stub-api.js';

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
  const { kubeconfig } = await startStubApi(t, (request, response) => response.writeHead(401).end());
  const result = await gracekeeper(['audit', '--kubeconfig', kubeconfig]);
  t.match(result, { code: 2, stderr: /^gracekeeper: .*credentials.*\n$/ });
});

t.test('a shell is offered commands, flags, their choices and rules, and otherwise files', async (t) => {
  const cases = [
    [['che'], ['check', ':4']],
    [
      ['check', '--fix'],
      ['--fix', '--fix-rule', ':4'],
    ],
    [
      ['check', '.', '--fail-on', ''],
      ['error', 'warning', 'note', ':4'],
    ],
    [
      ['rules', 'prestop-over'],
      ['prestop-over-grace', ':4'],
    ],
    [['check', 'deploy/'], [':0']],
  ];
  for (const [words, expected] of cases) {
    const { stdout } = await gracekeeper(['complete', '--', ...words]);
    t.strictSame(stdout.match(/^\S+/gm), expected, words.join(' '));
  }
  t.match(await shell('source <("$0" "$1" completion bash) && complete -p gracekeeper'), {
    code: 0,
    stdout: /-o default/,
  });
});
