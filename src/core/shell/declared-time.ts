// The times that a command states among its arguments.
import { parseDuration } from '../../base/duration.js';
import { isKnown, knownPart } from './value.js';

const SLEEP_UNITS: Readonly<Record<string, number>> = { s: 1, m: 60, h: 3600, d: 86400 };

/** Reads the arguments of `sleep`, which add up: `75`, `0.5`, `2m`, `1m 30s`, `infinity`. */
export function parseSleep(args: readonly string[]): number | undefined {
  let seconds = 0;
  for (const arg of args) {
    const match = /^(\d{1,15}(?:\.\d{0,9})?|\.\d{1,9})([smhd])?$/.exec(arg);
    if (match) seconds += Number(match[1]) * (SLEEP_UNITS[match[2] ?? 's'] ?? 1);
    else if (/^inf(?:inity)?$/i.test(arg)) seconds = Infinity;
    else return undefined;
  }
  return args.length > 0 ? seconds : undefined;
}

const OPTION = /^(-[a-zA-Z](?=\d)|--?[a-zA-Z][\w.-]{0,99}(?![^=]))=?(.+)?$/s;

/** Each option with what may be its value: `--name=value`, `--name value` or `-n5`. */
export function optionValues(args: readonly string[]): (readonly [name: string, value: string])[] {
  const options: (readonly [string, string])[] = [];
  args.forEach((arg, index) => {
    const match = OPTION.exec(arg);
    if (match?.[1]) options.push([match[1], match[2] ?? args[index + 1] ?? '']);
  });
  return options;
}

const TIMEOUT_OPTION = /time-?out|^-t$|^--?(?:max-time|max-wait|wait|wait-for|deadline|retry-max-time)$/i;
/** Options with these words set a timeout for one step of the work only. */
const PARTIAL_OPTION = /connect|dial|dns|idle|keep-?alive/i;
const SHORT_OPTIONS = new Map([
  ['curl', /^-[a-zA-Z]*m$/],
  ['wget', /^-[a-zA-Z]*T$/],
  ['nc', /^-[a-zA-Z]*w$/],
  ['ncat', /^-[a-zA-Z]*w$/],
  ['ping', /^-w$/],
  ['flock', /^-w$/],
]);

/** What the options of one call, such as `--timeout=30s`, say of its time. */
export interface DeclaredTimeouts {
  /** The longest of the timeouts in seconds, or 0 if there is none. */
  readonly longest: number;
  /** The author has set a timeout for the whole call. */
  readonly coversTheCall: boolean;
  /** The program is known to keep to that timeout. */
  readonly enforced: boolean;
}

function isTimeoutOption(program: string, name: string): boolean {
  const short = SHORT_OPTIONS.get(program);
  // Where a program's own short option is known, `-t` means something else.
  return short && /^-[a-zA-Z]{1,6}$/.test(name) ? short.test(name) : TIMEOUT_OPTION.test(name);
}

function withRetries(secondsEach: number, args: readonly string[]): number {
  if (!args.some((arg) => arg.startsWith('--retry'))) return secondsEach;
  const options = new Map(optionValues(args));
  const [retries = 0, delay = 0] = ['--retry', '--retry-delay'].map((name) => parseDuration(options.get(name) ?? '0'));
  return options.has('--retry-max-time') ? secondsEach : secondsEach + retries * (secondsEach + delay);
}

/** The unit of an option that is named for one, such as `--timeout-ms` or `--timeoutMinutes`. */
function secondsPerUnit(name: string): number {
  if (/[-_]m(?:s|illis(?:econds)?)$|[a-z]Ms$/.test(name)) return 0.001;
  if (/[-_]min(?:ute)?s?$|[a-z]Min(?:ute)?s?$/.test(name)) return 60;
  return /[-_]hours?$|[a-z]Hours?$/.test(name) ? 3600 : 1;
}

const ISO_DURATION = /^P(?:(\d{1,4})D)?(?:T(?:(\d{1,5})H)?(?:(\d{1,7})M)?(?:(\d{1,9}(?:\.\d{1,9})?)S)?)?$/i;

/** An ISO 8601 duration of days, hours, minutes and seconds, such as `PT10M`. */
function parseIsoDuration(text: string): number | undefined {
  const match = ISO_DURATION.exec(text);
  if (!match) return undefined;
  return [86400, 3600, 60, 1].reduce((total, unit, index) => total + unit * Number(match[index + 1] ?? 0), 0);
}

/** Reads `90`, `1m30s` or `PT90S` as seconds. */
export function parseAnyDuration(text: string): number | undefined {
  return parseDuration(text) ?? parseIsoDuration(text);
}

/** The seconds that a timeout of this name and value stands for, or 0 if it sets none that can be read. */
function timeoutSeconds(name: string, value: string): number {
  const text = knownPart(value);
  const seconds = parseIsoDuration(text) ?? (parseDuration(text) ?? parseSleep([text]) ?? 0) * secondsPerUnit(name);
  return seconds === Infinity ? 0 : seconds;
}

const TIMEOUT_VARIABLE = /time_?out|(?:^|_)(?:max_time|wait(?:_for|_time|_sec(?:ond)?s|_min(?:ute)?s)?)$/i;

/** The time that an environment variable such as `TIMEOUT=600` gives a program, or 0. */
export function declaredByVariable(name: string, value: string): number {
  return TIMEOUT_VARIABLE.test(name) && !PARTIAL_OPTION.test(name) ? timeoutSeconds(name.toLowerCase(), value) : 0;
}

/** The timeout of the shell's `read`, given as `-t 30`, `-rt 30` or `-t30`. */
export function declaredByRead(args: readonly string[]): number | undefined {
  const index = args.findIndex((arg) => /^-[ers]*t/.test(arg));
  if (index < 0) return undefined;
  return timeoutSeconds('-t', (args[index] ?? '').replace(/^-[ers]*t/, '') || (args[index + 1] ?? ''));
}

/** Some programs take an option without its dashes: `timeout=600`. */
const BARE_TIMEOUT = /^[\w.]{0,40}timeout\w{0,20}=/i;

export function declaredTimeouts(program: string, args: readonly string[]): DeclaredTimeouts {
  const timeouts = optionValues(args.map((arg) => (BARE_TIMEOUT.test(arg) ? `--${arg}` : arg)))
    .filter(([name]) => isTimeoutOption(program, name))
    .map(([name, value]) => ({ name, known: isKnown(value), seconds: timeoutSeconds(name, value) }));
  const whole = timeouts.filter(({ name }) => !PARTIAL_OPTION.test(name));
  const longest = timeouts.reduce((most, { seconds }) => Math.max(most, seconds), 0);
  const isCurlOnce = program === 'curl' && !args.some((arg) => arg.startsWith('--retry'));
  return {
    longest: program === 'curl' ? withRetries(longest, args) : longest,
    coversTheCall: whole.some(({ name, known, seconds }) => seconds > 0 || (!known && name !== '-t')),
    enforced: isCurlOnce && whole.some(({ known, seconds }) => known && seconds > 0),
  };
}

/** `25`, `--grace-period=25s`, `PT25S`, or the `sleep(25)` of another language. */
const NUMBER_IN_ARGUMENT = /^(?:--?[\w.-]{1,99}=)?(\d[\d.smh]{0,20}|PT[\d.HMS]{2,20})$|\bsleep ?\((\d{1,9})/;

/** Numbers that may be a timeout, as in `/pre-stop.sh 25`. */
export function bareNumbers(calls: readonly { readonly args: readonly string[] }[]): number[] {
  const numbers: number[] = [];
  for (const { args } of calls) {
    args.forEach((arg, index) => {
      const match = NUMBER_IN_ARGUMENT.exec(arg);
      if (!match) return;
      const text = match[1] ?? match[2] ?? '';
      const seconds = parseAnyDuration(text);
      const option = arg.startsWith('-') ? arg : (args[index - 1] ?? '');
      if (seconds !== undefined && !/^(?:-p|-[\w.-]*port)(?:=|$)/i.test(option)) numbers.push(seconds);
    });
  }
  return numbers;
}
