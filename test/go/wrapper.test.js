// `go test` runs the wrapper's tests. Each becomes one assertion here, so that it counts in the total.
import { join } from 'node:path';
import t from 'tap';
import { ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';
import { goEnvironment, requireTools, tool } from '../support/tools.js';

t.test("the wrapper's Go tests", { timeout: 600_000 }, async (t) => {
  if (!requireTools(t, ['go'], { linux: true })) return;
  const options = { cwd: join(ROOT, 'wrapper'), env: goEnvironment, mayFail: true };
  const { code, stdout, stderr } = await run([tool('go'), 'test', '-json', '-count=1', './...'], options);
  const output = new Map();
  let passed = 0;
  for (const line of stdout.match(/^\{.*\}$/gm) ?? []) {
    const { Action: action, Test: name, Output: text = '' } = JSON.parse(line);
    output.set(name, (output.get(name) ?? '') + text);
    if (name === undefined) continue;
    if (action === 'pass' || action === 'fail') passed += t.equal(action, 'pass', name, { output: output.get(name) });
    if (action === 'skip') t.pass(name, { skip: output.get(name).trim().split('\n').at(-2).trim() });
  }
  t.ok(code === 0 && passed > 0, 'go test ran tests and exited with 0', { output: output.get(undefined), stderr });
});
