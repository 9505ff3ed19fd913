import { readFileSync } from 'node:fs';
import t from 'tap';
import { VERSION } from '#lib/base/version.js';

t.test('the code and the package have one version', async (t) => {
  t.equal(VERSION, JSON.parse(readFileSync('package.json', 'utf8')).version);
});
