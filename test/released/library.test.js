import { join } from 'node:path';
import t from 'tap';
import * as library from '#lib/index.js';
import { ROOT } from '../support/cli.js';
import { compile } from './declarations.js';
import { releases } from './fixtures.js';
import { runProgram } from './program.js';

const missingFrom = (today, released) => released.filter((item) => !today.includes(item));

t.setTimeout(300_000);

for (const { version, folder, read } of releases) {
  t.test(`the library of ${version}`, async (t) => {
    const released = read('library.json');
    const ids = library.rules.map(({ id }) => id);
    t.strictSame(missingFrom(Object.keys(library), released.values), [], 'every export is there');
    t.strictSame(missingFrom(ids, released.rules), [], 'every rule is there');

    const program = join(folder, 'inputs/program.ts');
    const { errors, signatures } = compile(join(ROOT, 'src/index.ts'), program);
    const [today, then] = [signatures(Object.keys(released.signatures)), released.signatures];
    const lost = missingFrom(Object.values(today).flat(), Object.values(then).flat());
    t.strictSame(lost, [], 'every parameter, result and field keeps its type');
    t.strictSame(errors, [], 'a program written against it compiles');
    t.strictSame(JSON.parse(await runProgram(program, ROOT)), read('program.json'), 'and prints what it did');
  });
}
