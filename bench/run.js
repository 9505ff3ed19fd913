// npm run bench [-- NAME...]    runs the named benchmarks, or all of them, one after another.
// MANIFESTS names a folder of real workloads for `check` and `webhook` to be timed on.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { obstacle, provide, tool } from '../test/support/tools.js';

const BENCHMARKS = new Map([
  ['webhook', 'requests a second, latency, CPU and memory, beside Pepr and bare fastify'],
  ['memory', 'resident memory with the cluster watches on, over a million requests'],
  ['admission', 'time added to creating a pod on a real API server, and large pods among small ones'],
  ['tenant', 'other admissions while one namespace sends costly updates, and the longest that one review takes'],
  ['check', '`gracekeeper check` beside conftest'],
  ['images', '`gracekeeper check --images` beside `skopeo copy`'],
  ['injection', "time added to a pod's start and to a hook"],
  ['rollout', 'requests that rollouts drop, with and without a drain delay'],
  ['rehearse', 'verdicts on correct programs, of which none may be called faulty'],
  ['audit', '`gracekeeper audit` beside `kubectl get pods`'],
  ['drain', '`gracekeeper drain-check` and `why` in a cluster of 20,000 pods'],
  ['watcher', 'stops recorded a second, writes, delay and memory, through a restart of the API server'],
]);

const names = process.argv.length > 2 ? process.argv.slice(2) : [...BENCHMARKS.keys()];
const unknown = names.filter((name) => !BENCHMARKS.has(name));
if (unknown.length > 0) {
  console.error(`There is no benchmark "${unknown[0]}". These exist:\n`);
  for (const [name, what] of BENCHMARKS) console.error(`  ${name.padEnd(10)} ${what}`);
  process.exit(2);
}

// The figures are to hold for the image, so everything runs on its Node and is given its options.
provide('node24');
const node = tool('node24');
if (!node) {
  console.error(`A benchmark ${obstacle(['node24'])}`);
  process.exit(2);
}
const [, NODE_OPTIONS = ''] =
  /^ENV .*\bNODE_OPTIONS="?((?<=")[^"]*|\S*)/m.exec(readFileSync(new URL('../Dockerfile', import.meta.url), 'utf8')) ??
  [];
const env = { ...process.env, NODE_OPTIONS, PATH: `${dirname(node)}${delimiter}${process.env.PATH}` };
console.log(`Node ${spawnSync(node, ['--version'], { encoding: 'utf8' }).stdout.trim()}, NODE_OPTIONS=${NODE_OPTIONS}`);

const failed = names.filter((name) => {
  console.log(`\n# ${name}: ${BENCHMARKS.get(name)}\n`);
  const script = fileURLToPath(new URL(`${name}.js`, import.meta.url));
  return spawnSync(node, [script], { env, stdio: 'inherit' }).status !== 0;
});
if (failed.length > 0) {
  console.error(`\nThese did not end well: ${failed.join(', ')}`);
  process.exitCode = 1;
}
