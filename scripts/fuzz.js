// Runs the property tests on new cases, and Go's fuzzers, for longer than `npm test` does.
import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { Command } from 'commander';
import { ROOT } from '../test/support/cli.js';
import { goEnvironment, obstacle, provide, tool } from '../test/support/tools.js';

const positive = (text) => (/^[1-9]\d{0,8}$/.test(text) ? Number(text) : program.error(`"${text}" is not a count.`));
const program = new Command('npm run fuzz --')
  .argument('[filter...]', 'only files, or Go fuzzers (wrapper/FuzzName), whose name holds one of these')
  .option('--seconds <n>', 'time for each property and each Go fuzzer', positive, 10)
  .option('--seed <n>', "repeat an earlier run's cases", positive)
  .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
const { seconds, seed = randomInt(2, 1e9) } = program.parse().opts();
const isChosen = (name) => program.args.length === 0 || program.args.some((filter) => name.includes(filter));
process.chdir(ROOT);

provide('go');
const noGo = obstacle(['go'], { linux: true });
if (noGo) console.log(`skip  Fuzzing the wrapper ${noGo}`);
const goTest = (args, stdio) => spawnSync(tool('go'), ['test', ...args], { cwd: 'wrapper', env: goEnvironment, stdio });

/** `go test -list` prints each package's fuzzers, and then a line that names the package. */
function goFuzzers() {
  const { status, stdout } = goTest(['-list=^Fuzz', './...'], ['ignore', 'pipe', 'inherit']);
  if (status !== 0) program.error(String(stdout));
  return [...String(stdout).matchAll(/^((?:Fuzz\w*\n)+)ok\s+(\S+)/gm)].flatMap(([, names, path]) =>
    names.match(/\w+/g).map((name) => ({ name, path })),
  );
}

const everyFile = readdirSync('test', { recursive: true }).map((name) => `test/${name}`);
const files = everyFile.filter((file) => file.endsWith('.property.test.js') && isChosen(file));
const fuzzers = noGo ? [] : goFuzzers().filter(({ name }) => isChosen(`wrapper/${name}`));
if (files.length + fuzzers.length === 0) program.error(`Nothing matches ${program.args.join(' or ')}.`);

console.log(`Seed ${seed}. To repeat the properties' cases: npm run fuzz -- --seed ${seed} --seconds ${seconds}\n`);
const env = { ...process.env, INIT_CWD: ROOT, PROPERTY_SEED: seed, PROPERTY_SECONDS: seconds };
// How many properties a file holds is not known beforehand, so its limit allows for a great many.
const properties = ['scripts/test.js', `--timeout=${600 + 50 * seconds}`, ...files];
const runs = files.length > 0 ? [spawnSync(process.execPath, properties, { env, stdio: 'inherit' })] : [];
for (const { name, path } of fuzzers) {
  // Left to itself, a slow fuzzer spends all its time shrinking inputs that found nothing wrong.
  runs.push(goTest(['-run=^$', `-fuzz=^${name}$`, `-fuzztime=${seconds}s`, '-fuzzminimizetime=10x', path], 'inherit'));
}
process.exitCode = runs.every(({ status }) => status === 0) ? 0 : 1;
