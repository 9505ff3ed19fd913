// Builds dist/gracekeeper-hook for Linux, for this machine's processor unless GOARCH names another.
import { spawnSync } from 'node:child_process';
import { ROOT } from '../test/support/cli.js';
import { provide, tool } from '../test/support/tools.js';

provide('go');
const options = { cwd: ROOT, env: { ...process.env, GO: tool('go') }, stdio: 'inherit' };
process.exit(spawnSync('sh', ['wrapper/build.sh', 'dist/gracekeeper-hook'], options).status ?? 1);
