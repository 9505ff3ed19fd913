// What programs do with a container's stop signal. To add one, first see the real program do it as PID 1.
import { programName, wordSet, wordsIn } from './programs.js';

/** These replace themselves with the command that they are given. */
export const EXECS_ITS_COMMAND = wordSet('env gosu su-exec setpriv chpst chroot nice ionice nohup stdbuf busybox');

/** These run one child, pass signals on to it, and exit when it does. */
export const INITS = wordSet('tini tini-static dumb-init catatonit docker-init');

/** Runtimes and workers that wait for SIGTERM. We know them by name, so their files need no look. */
export const RUNTIMES =
  /^(?:(?:node|python|php|ruby|perl)[\d.]*|nodejs|java|dotnet|bun|deno|bundle|rails|puma|sidekiq|celery|gunicorn|uvicorn|npm|npx|pnpm|yarn|crond?)$/;

/** These install no handler for SIGTERM unless the app does, and PID 1 with no handler ignores the signal. */
export const WITHOUT_OWN_HANDLER = /^(?:(?:node|python|php)[\d.]*|nodejs)$/;

/** A server whose official image sets a `STOPSIGNAL`, which every image that is built on it inherits. */
export interface SignalOwner {
  readonly signal: string;
  readonly name: string;
  /** Matches the programs that start the server, or that stop gracefully on its signal too. */
  readonly programs: RegExp;
  /** A variable that the official image sets. */
  readonly variable: string;
}

export const SIGNAL_OWNERS: readonly SignalOwner[] = [
  { signal: 'SIGQUIT', name: 'php-fpm', programs: /^(?:php[\d.]*-fpm|supervisord)/, variable: 'PHP_INI_DIR' },
  { signal: 'SIGQUIT', name: 'nginx', programs: /^(?:nginx|openresty|kong|angie|unicorn)/, variable: 'NGINX_VERSION' },
  { signal: 'SIGWINCH', name: 'Apache', programs: /^(?:apache2?|httpd)/, variable: 'APACHE_CONFDIR' },
  { signal: 'SIGWINCH', name: 'Apache', programs: /^(?:apache2?|httpd)/, variable: 'HTTPD_PREFIX' },
  { signal: 'SIGUSR1', name: 'HAProxy', programs: /^haproxy/, variable: 'HAPROXY_VERSION' },
];

/** A program that runs the app from a package's script, and exits on SIGTERM before the app has stopped. */
export interface PackageManager {
  readonly program: string;
  readonly runsScript: (args: readonly string[]) => boolean;
  /** It is harmless where `sh` replaces itself with the script's command, as bash and busybox's shell do. */
  readonly onlyWithDash: boolean;
  /** As PID 1 it does not even pass the signal on to the app. */
  readonly withholdsSignal: boolean;
}

const NPM_RUNS = wordSet('run run-script start exec');
/** pnpm and Yarn take any other subcommand for the name of a script. */
const NO_SCRIPT = wordSet('node install i add exec dlx');
/** Hadoop has a program that is called yarn too. */
const HADOOP_DAEMONS = /^(?:\w+manager|(?:timeline|proxy|history)(?:server|reader)|router|registrydns|jar)$/;

function namesScript(args: readonly string[]): boolean {
  return args.some((argument) => !argument.startsWith('-')) && !args.some((argument) => NO_SCRIPT.has(argument));
}

export const PACKAGE_MANAGERS: readonly PackageManager[] = [
  {
    program: 'npm',
    runsScript: (args) => args.some((arg) => NPM_RUNS.has(arg)),
    onlyWithDash: true,
    withholdsSignal: true,
  },
  { program: 'npx', runsScript: (args) => args.length > 0, onlyWithDash: true, withholdsSignal: true },
  { program: 'pnpm', runsScript: namesScript, onlyWithDash: true, withholdsSignal: false },
  {
    program: 'yarn',
    runsScript: (args) => namesScript(args) && !args.some((arg) => HADOOP_DAEMONS.test(arg)),
    onlyWithDash: false,
    withholdsSignal: false,
  },
];

/** Whether an init signals its child's whole process group. `variable` is undefined for one that is not set. */
export function signalsGroup(
  init: string,
  options: readonly string[],
  variable: (name: string) => string | undefined,
): boolean {
  if (init !== 'dumb-init')
    return options.some((option) => /^-[svw]*g/.test(option)) || variable('TINI_KILL_PROCESS_GROUP') !== undefined;
  // With `--rewrite` the group gets another signal.
  if (options.some((option) => /^(?:-v?[cr]|--single-child|--rewrite)/.test(option))) return false;
  return /^[1-9a-z]/i.test(variable('DUMB_INIT_SETSID') ?? '1');
}

const CELERY_VALUED = /^(?:-[Ab]|--(?:app|broker|result-backend|loader|config|workdir))$/;

/** Celery's default pool is of processes, and one of those that gets SIGTERM drops its task. */
export function runsProcessPool(command: readonly string[]): boolean {
  const words = wordsIn(command);
  const names = words.map(programName);
  // Airflow 1 starts its Celery worker as `airflow worker`.
  const start = names.indexOf(names.includes('celery') ? 'celery' : 'airflow');
  const rest = start < 0 ? [] : words.slice(start + 1);
  const subcommand = rest.find((word, index) => !word.startsWith('-') && !CELERY_VALUED.test(rest[index - 1] ?? ''));
  const pool = /(?:^| )(?:--pool[= ]|-P ?)(\S+)/.exec(rest.join(' '))?.[1] ?? 'prefork';
  return subcommand === 'worker' && /^(?:prefork|processes)$/.test(pool);
}
