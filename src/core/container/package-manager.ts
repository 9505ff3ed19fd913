// The package manager that starts a container's app, and what its package.json says of how it does so.
import * as z from 'zod';
import { parseJson } from '../../base/json.js';
import { programName } from '../catalog/programs.js';
import { PACKAGE_MANAGERS, type PackageManager } from '../catalog/stop-signals.js';
import { innermost } from '../shell/launchers.js';
import type { Readers } from '../shell/memo.js';
import type { RunShell } from './main-process.js';

/** A package manager that may exit before the app has stopped. */
export interface PackageRun extends PackageManager {
  readonly args: readonly string[];
  /** It runs a script of a package.json that we could not read, and that script may use `exec`. */
  readonly scriptIsUnread?: true;
}

/** An entrypoint script or Corepack that is given a command runs it. */
const RUNS_ITS_ARGUMENTS = /entrypoint|^corepack$/;
/** With one of these options the script is in another package.json than that of the working folder. */
const CHOOSES_A_PACKAGE = /^(?:-[CFrw]|-ws|--(?:prefix|dir|filter|recursive|workspace[\w-]*))(?:=|$)/;
/** npm and pnpm run this for a package that has no `start` script. */
const DEFAULT_SCRIPTS = { start: 'node server.js' };

const packageSchema = z.object({
  packageManager: z.string().optional(),
  scripts: z.record(z.string(), z.unknown()).optional(),
});

export function packageManagerOf(program: readonly string[]): PackageRun | undefined {
  const inner = innermost(program);
  const [path = '', ...args] = inner.slice(Number(RUNS_ITS_ARGUMENTS.test(programName(inner[0] ?? ''))));
  const manager = PACKAGE_MANAGERS.find((each) => each.program === programName(path) && each.runsScript(args));
  return manager && { ...manager, args };
}

function readPackage(readers: Readers | undefined): z.infer<typeof packageSchema> | undefined {
  const file = readers?.readFile?.('package.json');
  return typeof file === 'object' ? packageSchema.safeParse(parseJson(file.text?.trim() ?? '')).data : undefined;
}

/** Yarn 2 and later have their settings in .yarnrc.yml, and Yarn 1 in .yarnrc. */
function isLaterYarn(readers: Readers | undefined): boolean {
  const major = /^yarn@(\d+)/.exec(readPackage(readers)?.packageManager ?? '')?.[1];
  return major ? major !== '1' : typeof readers?.readFile?.('.yarnrc.yml') === 'object';
}

/** The text of the script that `npm start`, `npm run NAME` or `pnpm NAME` runs. */
function scriptOf(args: readonly string[], readers: Readers | undefined): string | undefined {
  const own = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  const manifest = own.some((arg) => CHOOSES_A_PACKAGE.test(arg)) ? undefined : readPackage(readers);
  const name = own.find((arg) => !/^-|^run(?:-script)?$/.test(arg));
  const script = manifest && new Map(Object.entries({ ...DEFAULT_SCRIPTS, ...manifest.scripts })).get(name ?? '');
  return typeof script === 'string' ? script : undefined;
}

/** `readers` are those of the folder in which the program starts. Nothing is given for a run that is seen to be safe. */
export function packageRunOf(
  program: readonly string[],
  readers: Readers | undefined,
  runShell: RunShell,
): PackageRun | undefined {
  const manager = packageManagerOf(program);
  if (!manager || (manager.program === 'yarn' && isLaterYarn(readers))) return undefined;
  // Yarn 1 exits early whatever its script does, and npx and `npm exec` are given their command.
  if (!manager.onlyWithDash || manager.program === 'npx' || manager.args[0] === 'exec') return manager;
  const script = scriptOf(manager.args, readers);
  const run = script !== undefined && readers ? runShell(['sh', '-c', script], readers) : undefined;
  if (typeof run !== 'object') return { ...manager, scriptIsUnread: true };
  return run.execs.length > 0 || run.signals.includes('SIGTERM') ? undefined : manager;
}
