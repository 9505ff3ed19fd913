// Scripts that a ConfigMap or a Secret provides. Each function gives undefined where the file stays an opaque program.
import { resolvePath } from './file-paths.js';
import type { MountedFile } from './memo.js';
import { shellOfShebang, type ShellCall } from './shell-call.js';
import { assign, JumpTarget, newFrame, type Scope } from './scope.js';
import type { FileMistake } from './trace.js';
import { runShell, runText } from './scripts.js';
import type { Completion, ShellState } from './state.js';
import { isKnown, UNKNOWN } from './value.js';

/** The current folder is kept among the variables, under a name that no script can use. */
const FOLDER = '.';
/** A file that is mounted here is found by its name alone, in any usual image. */
const ON_THE_PATH = '/usr/local/bin';
const MAX_PATH_LENGTH = 256;
const CHARACTERS_PER_STEP = 64;

/** The current folder, which is relative to the container's working folder until the script leaves that. */
export function currentFolder({ variables }: ShellState): string {
  return variables.get(FOLDER) ?? '.';
}

function absolute(path: string, state: ShellState): string {
  const folder = path.startsWith('/') ? '/' : currentFolder(state);
  if (folder.length + path.length > MAX_PATH_LENGTH) return UNKNOWN;
  return isKnown(folder) && isKnown(path) && !/^[-~]|[*?[]/.test(path) ? resolvePath(folder, path) : UNKNOWN;
}

export function changeFolder(folder: string, state: ShellState, scope: Scope): ShellState {
  scope.trace.exported.add(FOLDER);
  return assign(state, FOLDER, absolute(folder, state), scope);
}

/** Notes that a file cannot be run, unless the script has allowed for that. */
function noteMistake(mistake: FileMistake, path: string, { trace, optional, mayFail, exited }: Scope): void {
  const wasTested = trace.testedWords.has(path);
  if (!optional && !mayFail && !wasTested && !exited.result.ok) trace.mistakes.add(mistake);
  trace.cannotStart ||= trace.isOutermost;
}

function open(path: string, state: ShellState, scope: Scope): MountedFile | undefined {
  const resolved = scope.outsideContainer ? UNKNOWN : absolute(path, state);
  const file = isKnown(resolved) ? scope.trace.readFile(resolved) : undefined;
  if (file === 'missing') noteMistake('missing-file', path, scope);
  if (typeof file !== 'object') return undefined;
  scope.trace.readScript = true;
  scope.trace.charge(file.text.length / CHARACTERS_PER_STEP);
  // A shell takes a carriage return for part of a word, with results that the interpreter does not model.
  return file.text.includes('\r') ? undefined : file;
}

/** Opens a program as a shell finds it. A name that is missing from one folder may be in another, so that is no mistake. */
function find(name: string, state: ShellState, scope: Scope): (MountedFile & { path: string }) | undefined {
  const isPath = name.includes('/');
  const path = isPath ? name : `${ON_THE_PATH}/${name}`;
  const file = open(path, state, isPath ? scope : { ...scope, mayFail: true });
  return file && { ...file, path };
}

function start(call: ShellCall, text: string, state: ShellState, scope: Scope): Completion {
  const [path = '', ...args] = call.operands;
  scope.trace.startedScript ||= scope.shell !== '';
  const optional = scope.optional || scope.exited.result.ok !== undefined;
  const inner = { ...scope, optional, script: { file: path, name: path } };
  return runShell({ ...call, operands: [text, path, ...args] }, text, state, inner);
}

/** Runs `FILE ARGS`, if the file is a mounted shell script. */
export function runMountedProgram(argv: readonly string[], state: ShellState, scope: Scope): Completion | undefined {
  const [name = '', ...args] = argv;
  const file = find(name, state, scope);
  if (!file) return undefined;
  const hasShebang = file.text.startsWith('#!');
  // The container runtime refuses a script with no shebang, but a shell runs it, and a launcher may.
  const isRefused = !hasShebang && scope.trace.isOutermost;
  if (!file.executable || isRefused) {
    if (name === file.path) noteMistake(file.executable ? 'no-shebang' : 'not-executable', name, scope);
    return undefined;
  }
  const call = shellOfShebang(hasShebang ? file.text : `#!${scope.shell}`);
  return call && start({ ...call, operands: [file.path, ...args] }, file.text, state, scope);
}

/** Runs `sh FILE ARGS`. */
export function runMountedScript(call: ShellCall, state: ShellState, scope: Scope): Completion | undefined {
  const [path] = call.operands;
  const file = call.runsFile && path ? open(path, state, scope) : undefined;
  return file && start(call, file.text, state, scope);
}

/** Runs `source FILE ARGS` in the current shell. */
export function sourceMountedScript(argv: readonly string[], state: ShellState, scope: Scope): Completion | undefined {
  const [name = '', ...args] = argv;
  const file = find(name, state, scope);
  if (!file) return undefined;
  const returned = new JumpTarget();
  // bash gives the file the arguments that follow its name, and dash does not.
  const own = scope.shell === 'bash' ? args : undefined;
  const frame = { ...newFrame([], returned, scope.loop), args: args.length > 0 ? own : scope.frame.args };
  const script = { file: file.path, name: scope.script?.name ?? UNKNOWN };
  const { args: before } = frame;
  returned.add(runText(file.text, state, { ...scope, frame, script }));
  if (frame.args !== before) scope.frame.args = undefined;
  return returned.result;
}
