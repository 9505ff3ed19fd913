// A shell value is a string in which a control character stands for each part that cannot be known.

export const UNKNOWN = '\u0000';
/** An unknown value that grows as a loop goes on: a counter or the clock. A loop that tests it has a bound. */
export const PROGRESS = '\u0001';
/** The process id of the script itself, or of one of its jobs. */
export const OWN_PROCESS = '\u0002';
/** Stands for the pod's namespace, which may be unknown, so that it can be recognised in a command's arguments. */
export const OWN_NAMESPACE = '\u0003';

// eslint-disable-next-line no-control-regex -- the four markers above
const MARKER = /[\u0000-\u0003]/;
const MARKERS = new RegExp(MARKER, 'g');

/** The positional parameters and the current folder are kept among the variables, under names that no script can assign. */
export const ARGUMENTS = '@';
export const FOLDER = '.';
const END_OF_ARGUMENT = '\u0004';

/** A list of arguments as one value. */
export function packArguments(args: readonly string[]): string {
  return args.map((arg) => arg.replaceAll(END_OF_ARGUMENT, UNKNOWN) + END_OF_ARGUMENT).join('');
}

/** The arguments in such a value. An unknown value gives one unknown argument, which stands for any number. */
export function unpackArguments(value = ''): string[] {
  return value === '' ? [] : value.endsWith(END_OF_ARGUMENT) ? value.slice(0, -1).split(END_OF_ARGUMENT) : [UNKNOWN];
}

/** The arguments that two lists begin with, and then an unknown one for the rest. */
export function commonArguments(a: string, b: string): string {
  const [first, second] = [unpackArguments(a), unpackArguments(b)];
  const end = first.findIndex((arg, index) => arg === UNKNOWN || arg !== second[index]);
  return packArguments([...(end < 0 ? first : first.slice(0, end)), UNKNOWN]);
}

export function isKnown(value: string): boolean {
  return !MARKER.test(value);
}

export function isProgress(value: string): boolean {
  return value.includes(PROGRESS);
}

/** The result of an operation that the interpreter does not model. What comes of a counter is still a counter. */
export function derivedFrom(value: string): string {
  return isProgress(value) ? PROGRESS : UNKNOWN;
}

/** The value without its unknown parts. For `${DELAY:-60}` that is the default, 60. */
export function knownPart(value: string): string {
  return value.replace(MARKERS, '');
}

/** Shells disagree on a leading zero, so such a number is not read. */
export function toInteger(value: string | undefined): number | undefined {
  return value !== undefined && /^-?(?:0|[1-9]\d{0,14})$/.test(value) ? Number(value) : undefined;
}
