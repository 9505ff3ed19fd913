// Each file in test/wrong/ is easy to misjudge. Its first line says what it must get.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { readInput } from '#lib/sources/files/index.js';
import { selectInputs } from '#lib/manifests/read/selection.js';
import { ROOT } from '../support/cli.js';
import { findingsOf } from '../support/workloads.js';

const FOLDER = join(ROOT, 'test/wrong');

for (const name of readdirSync(FOLDER)) {
  const file = join(FOLDER, name);
  const [, expectation] = /^# expect: (.*)/.exec(readFileSync(file, 'utf8'));
  t.test(`${name}: ${expectation}`, async (t) => {
    const { workloads, problems, skippedItems } = await readInput(await selectInputs([file], {}));
    t.strictSame(problems, []);
    if (expectation === 'listed as not checked') return t.equal(skippedItems.length, 1);

    t.not(workloads.length, 0);
    const findings = workloads.flatMap(({ workload, facts }) => findingsOf(workload.object, facts));
    const severitiesOf = (id) => findings.filter(({ rule }) => rule === id).map(({ severity }) => severity);
    const [first, second] = expectation.split(' ');
    if (first === 'no') return t.strictSame(severitiesOf(second), []);
    if (first === 'quiet') return t.match(severitiesOf(second).join(), /^(?:note)?$/);
    t.strictSame(severitiesOf(first), [second]);
  });
}
