// Every write is whole or fails loudly, on a file system that really fills up part of the way through it.
import t from 'tap';
import { BIN, example, folderWith } from '../support/cli.js';
import { run } from '../support/processes.js';

const manifests = `${example('slow-drain')}---\n`.repeat(100);
const baseline = '{"version": 1, "accepted": []}\n';
const inPrivateMounts = (script, cwd) =>
  run(['unshare', '--map-root-user', '--mount', 'sh', '-c', script, process.execPath, BIN], { cwd, mayFail: true });

const MOUNT = 'mkdir disk && mount -t tmpfs -o size=1m tmpfs disk';
const canMount = await inPrivateMounts(MOUNT, folderWith(t)).then(
  ({ code }) => code === 0,
  () => false,
);
const options = { skip: !canMount && 'needs a mount namespace' };

/** Runs a command on a disk with one page free. `changed` is how the disk then differs from what was put on it. */
async function onFullDisk(t, command) {
  const cwd = folderWith(t, { 'files/web.yaml': manifests, 'files/baseline.json': baseline });
  const script = `${MOUNT} && cp files/* disk && cd disk || exit 99
    cat /dev/zero >filler 2>/dev/null; truncate -s "-$(getconf PAGESIZE)" filler
    "$0" "$1" ${command}; code=$?
    rm -f filler out; diff -r ../files .; exit $code`;
  const { code, stdout, stderr } = await inPrivateMounts(script, cwd);
  return { code, changed: stdout, lastError: stderr.trimEnd().split('\n').at(-1) };
}

const FULL = 'ENOSPC: no space left on device, write';
const cases = {
  'check web.yaml --fix >/dev/null': `web.yaml: was not fixed: ${FULL}`,
  'check web.yaml --write-baseline baseline.json >/dev/null': `gracekeeper: baseline baseline.json: ${FULL}`,
  'check web.yaml --fix --dry-run >out': `gracekeeper: cannot write the output: ${FULL}`,
  'check web.yaml --format sarif >out': `gracekeeper: cannot write the output: ${FULL}`,
  'inject web.yaml >out': `gracekeeper: cannot write the output: ${FULL}`,
};

for (const [command, lastError] of Object.entries(cases)) {
  t.test(`${command} fails, and leaves the old files`, options, async (t) => {
    t.strictSame(await onFullDisk(t, command), { code: 2, changed: '', lastError });
  });
}
