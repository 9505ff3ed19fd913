// Each NAME.yaml in test/applications/ has the finding on its first line, and NAME.fixed.yaml is the same application mended.
import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { gracekeeper } from '../support/cli.js';

const FOLDER = 'test/applications';
/** These mended hooks still have no limit. */
const STILL_UNBOUNDED = ['poststart-own-cli-before-server', 'poststart-waits-for-own-service'];

t.test('an application gets its finding, and nothing above a note once it is mended', async (t) => {
  const { findings } = JSON.parse((await gracekeeper(['check', '--format=json', FOLDER])).stdout);
  const foundIn = (name) => findings.filter(({ file }) => file === `${FOLDER}/${name}.yaml`);
  for (const [, name] of readdirSync(FOLDER).flatMap((file) => [...file.matchAll(/^(.*)\.fixed\.yaml$/g)])) {
    const [, expected] = /^# expect: (.*)/.exec(readFileSync(`${FOLDER}/${name}.yaml`, 'utf8'));
    t.ok(
      foundIn(name).some(({ rule, severity }) => `${rule} ${severity}` === expected),
      `${name}: ${expected}`,
    );
    t.strictSame(
      foundIn(`${name}.fixed`).flatMap(({ rule, severity }) => (severity === 'note' ? [] : rule)),
      STILL_UNBOUNDED.includes(name) ? ['poststart-unbounded'] : [],
      `${name} is mended`,
    );
  }
});
