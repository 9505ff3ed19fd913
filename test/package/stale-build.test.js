import { cpSync, renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { folderWith, ROOT } from '../support/cli.js';
import { run } from '../support/processes.js';

t.test('a renamed module cannot be imported by its old name', { timeout: 300_000 }, async (t) => {
  const cwd = folderWith(t, { 'src/base/before.ts': 'export const name: string = "module";' });
  for (const path of ['package.json', 'package-lock.json', 'tsconfig.json', 'scripts', 'src']) {
    cpSync(join(ROOT, path), join(cwd, path), { recursive: true });
  }
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  // This is the step with which `npm test` begins.
  const setup = () => run([process.execPath, 'scripts/setup.js'], { cwd });
  const imports = async (name) => {
    const input = `import '#lib/base/${name}.js';`;
    return (await run([process.execPath, '--input-type=module'], { cwd, input, mayFail: true })).code === 0;
  };

  await setup();
  t.strictSame([await imports('before'), await imports('after')], [true, false]);
  renameSync(join(cwd, 'src/base/before.ts'), join(cwd, 'src/base/after.ts'));
  await setup();
  t.strictSame([await imports('before'), await imports('after')], [false, true]);
});
