// The benchmarks take too long for CI, so a renamed export would break one unnoticed.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { ROOT } from '../support/cli.js';

t.test('every name that a benchmark imports from the library exists', async (t) => {
  const folder = join(ROOT, 'bench');
  for (const file of readdirSync(folder, { recursive: true }).filter((name) => name.endsWith('.js'))) {
    const imports = readFileSync(join(folder, file), 'utf8').matchAll(/^import \{([^}]+)\} from '(#lib\/.+)';/gm);
    for (const [, names, path] of imports) {
      const module = await import(path);
      const missing = names.match(/\w+/g).filter((name) => !(name in module));
      t.strictSame(missing, [], `${file} from ${path}`);
    }
  }
});
