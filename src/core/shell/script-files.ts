// Finds programs and reads scripts. Each function that runs a file gives undefined where the file stays an opaque program.
import { isLocalTool, programName, SHELL_BUILTINS } from '../catalog/programs.js';
import { resolvePath } from './file-paths.js';
import type { FileAnswer, FoundFile, ReadFile } from './memo.js';
import { assign, JumpTarget, lookUp, mayBeSkipped, type Scope } from './scope.js';
import { runShell, runText } from './scripts.js';
import { interpreterOf, SHELLS, shellOfShebang, type ShellCall } from './shell-call.js';
import { mapResult, type Completion, type ShellState } from './state.js';
import type { FileMistake } from './trace.js';
import { ARGUMENTS, FOLDER, isKnown, packArguments, UNKNOWN } from './value.js';

/** Where PATH is unknown, we can still count on this folder being part of it. */
const USUAL_FOLDER = '/usr/local/bin';
const MAX_PATH_LENGTH = 256;
const MAX_PATH_FOLDERS = 32;
const CHARACTERS_PER_STEP = 64;

/** The current folder, which is relative to the first working folder until the script leaves that. */
export function currentFolder({ variables }: Pick<ShellState, 'variables'>): string {
  return variables.get(FOLDER) ?? '.';
}

export function absolutePath(path: string, current: string): string {
  const folder = path.startsWith('/') ? '/' : current;
  if (folder.length + path.length > MAX_PATH_LENGTH) return UNKNOWN;
  return isKnown(folder) && isKnown(path) && !/^[-~]|[*?[]/.test(path) ? resolvePath(folder, path) : UNKNOWN;
}

export function changeFolder(folder: string, state: ShellState, scope: Scope): ShellState {
  scope.trace.exported.add(FOLDER);
  return assign(state, FOLDER, absolutePath(folder, currentFolder(state)), scope);
}

/** Finds a program as a shell does: by its path, or else in the folders of PATH. */
export function findProgram(name: string, searchPath: string, readFile: ReadFile): FileAnswer {
  if (name.includes('/')) return readFile(name);
  const folders = searchPath.split(':', MAX_PATH_FOLDERS);
  let isAbsent = isKnown(searchPath) && folders.length < MAX_PATH_FOLDERS;
  let notExecutable: FoundFile | undefined;
  for (const folder of isKnown(searchPath) ? folders : [...folders.filter(isKnown), USUAL_FOLDER]) {
    const file = readFile(`${folder || '.'}/${name}`);
    if (typeof file !== 'object') isAbsent &&= file !== undefined;
    else if (file.executable) return file;
    else notExecutable ??= file;
  }
  return notExecutable ?? (isAbsent ? 'absent' : undefined);
}

export function fileAt(path: string, state: ShellState, { trace, outsideContainer }: Scope): FileAnswer {
  if (!trace.readFile || outsideContainer) return undefined;
  const resolved = absolutePath(path, currentFolder(state));
  trace.charge(1);
  return isKnown(resolved) ? trace.readFile(resolved) : undefined;
}

export function programAt(name: string, state: ShellState, scope: Scope): FileAnswer {
  if (!scope.trace.readFile) return undefined;
  const searchPath = name.includes('/') ? '' : lookUp('PATH', state, scope);
  const found = findProgram(name, searchPath, (path) => fileAt(path, state, scope));
  // A file that we could not read may have changed PATH, or defined a function of this name.
  return found === 'absent' && scope.trace.hasUnknownEnvironment && !name.includes('/') ? undefined : found;
}

/** Whether some runs never come to the command, or the script has asked whether the file is there. */
function isOptional(path: string, scope: Scope): boolean {
  return mayBeSkipped(scope) || scope.trace.testedWords.has(path);
}

/** Notes that a file cannot be run, unless the script has allowed for that. */
function noteMistake(mistake: FileMistake, path: string, scope: Scope): void {
  if (!isOptional(path, scope) && !scope.mayFail) scope.trace.mistakes.add(mistake);
  scope.trace.cannotStart ||= scope.trace.isOutermost;
}

function noteAbsent(name: string, scope: Scope, interpretedFile?: string): void {
  const { trace, mayFail } = scope;
  if (trace.mayHaveMadeFiles || trace.isAbsent(programName(name)) || isOptional(interpretedFile ?? name, scope)) return;
  const place = interpretedFile === undefined ? trace.place : { file: interpretedFile, line: 1 };
  const isInterpreter = interpretedFile !== undefined;
  trace.absent.push({ name, place, isInterpreter, mayFail, isOutermost: trace.isOutermost });
}

/** Gives the file if there is one, and otherwise notes that it is missing. */
function opened(file: FileAnswer, name: string, scope: Scope): FoundFile | undefined {
  if (file === 'missing') noteMistake('missing-file', name, scope);
  if (file === 'absent') noteAbsent(name, scope);
  return typeof file === 'object' ? file : undefined;
}

function read(file: FoundFile | undefined, { trace }: Scope): string | undefined {
  if (file?.text === undefined) return undefined;
  trace.readScript = true;
  trace.charge(file.text.length / CHARACTERS_PER_STEP);
  // A shell takes a carriage return for part of a word, with results that the interpreter does not model.
  return file.text.includes('\r') ? undefined : file.text;
}

/** Starts a shell on a file's text. The first of the call's operands is the file's path. */
function startScript(call: ShellCall, text: string, state: ShellState, scope: Scope): Completion {
  const [path = ''] = call.operands;
  const inner = { ...scope, optional: mayBeSkipped(scope), script: { file: path, name: path, text } };
  return runShell({ ...call, operands: [text, ...call.operands] }, text, state, inner);
}

/** Whether the kernel will run the file. What keeps it from doing so is noted. */
function canExecute(file: FoundFile, name: string, state: ShellState, scope: Scope): boolean {
  const { trace } = scope;
  // A shell runs a script that has no #! line by itself, and a launcher may, but the kernel refuses it.
  const isRefused = file.text !== undefined && file.shebang === undefined && trace.isOutermost;
  if (!file.executable || isRefused) {
    const mayBeFixed = !file.isReadOnly && trace.mayHaveMadeFiles;
    if (name.includes('/') && !mayBeFixed) noteMistake(file.executable ? 'no-shebang' : 'not-executable', name, scope);
    return false;
  }
  const interpreter = interpreterOf(file.shebang ?? '');
  if (interpreter === undefined || trace.process || programAt(interpreter, state, scope) !== 'absent') return true;
  noteAbsent(interpreter, scope, file.path);
  return false;
}

/** Runs `FILE ARGS`, if the file is a shell script. */
export function runProgramFile(argv: readonly string[], state: ShellState, scope: Scope): Completion | undefined {
  const { trace, shell } = scope;
  const [name = ''] = argv;
  if (!trace.readFile || trace.skipsChildren || (trace.process && SHELLS.has(programName(name)))) return undefined;
  if (shell !== '' && SHELL_BUILTINS.has(name)) return undefined;
  const args = argv.slice(1);
  const file = opened(programAt(name, state, scope), name, scope);
  if (!file || !canExecute(file, name, state, scope)) return undefined;
  // Some tools, such as `which` and `egrep`, are scripts, but we know more from their names.
  const text = isLocalTool(programName(name), args) ? undefined : read(file, scope);
  const call = shellOfShebang(file.shebang ?? `#!${shell}`);
  return text === undefined || !call
    ? undefined
    : startScript({ ...call, operands: [file.path, ...args] }, text, state, scope);
}

/** Runs `sh FILE ARGS`. */
export function runScriptFile(call: ShellCall, state: ShellState, scope: Scope): Completion | undefined {
  const [path, ...args] = call.operands;
  if (!call.runsFile || !path || scope.trace.skipsChildren) return undefined;
  const here = fileAt(path, state, scope);
  // bash also looks in PATH for a script that is not in the current folder.
  const file = opened(here === 'absent' ? programAt(path, state, scope) : here, path, scope);
  const text = read(file, scope);
  return file && text !== undefined
    ? startScript({ ...call, operands: [file.path, ...args] }, text, state, scope)
    : undefined;
}

/** Runs `source FILE ARGS` in the current shell. */
export function sourceFile(argv: readonly string[], state: ShellState, scope: Scope): Completion | undefined {
  const [name = '', ...args] = argv;
  const found = programAt(name, state, scope);
  // A file of settings is often written when the container starts.
  const file = found === 'absent' ? undefined : opened(found, name, scope);
  const text = read(file, scope);
  if (!file || text === undefined) return undefined;
  const returned = new JumpTarget();
  const frame = { locals: new Map<string, string>(), returned, caller: scope.loop };
  const script = { file: file.path, name: scope.script?.name ?? UNKNOWN, text };
  // bash gives the file the arguments that follow its name, and dash does not.
  const own = scope.shell === 'bash' ? packArguments(args) : UNKNOWN;
  returned.add(
    runText(text, args.length > 0 ? assign(state, ARGUMENTS, own, scope) : state, { ...scope, frame, script }),
  );
  if (args.length === 0) return returned.result;
  return mapResult(returned.result, (end) => assign(end, ARGUMENTS, state.variables.get(ARGUMENTS) ?? '', scope));
}
