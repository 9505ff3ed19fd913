// Makes `npm install --global git+URL` work. npm prepares its clone by running `npm install` there, and lets that
// inherit --global. So the clone gets no build tools, and the global folder gets a link to it, which dangles once npm
// has deleted the clone.
import { execSync } from 'node:child_process';
import { existsSync, mkdirSync, realpathSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

if (process.env.npm_config_global === 'true') {
  const installed = join(execSync('npm root --global', { encoding: 'utf8' }).trim(), 'gracekeeper');
  // A link from `npm install --global .` is what its user asked for. Only the install in a clone has this variable.
  if (process.env._PACOTE_NO_PREPARE_ && existsSync(installed) && realpathSync(installed) === realpathSync('.')) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
  process.env.npm_config_global = 'false';
  await import('./setup.js');
}
