// What is known of programs by name.

export function wordSet(list: string): ReadonlySet<string> {
  return new Set(list.trim().split(/\s+/));
}

export function programName(path: string): string {
  return path.includes('/') ? path.slice(path.lastIndexOf('/') + 1) : path;
}

/** The words of a command, with those of any script among its items. */
export function wordsIn(command: readonly string[]): string[] {
  return command.flatMap((item) => item.split(/[\s;]+/));
}

/** Some shell runs each of these by itself, with no file of that name. */
export const SHELL_BUILTINS = wordSet(`
  echo printf true false kill pwd jobs fg bg times time unalias pushd popd dirs mapfile readarray caller compgen enable
  logout setopt emulate print autoload whence
`);

/** After one of these, a file may be there, or be executable, that was not before. */
export const MAKES_FILES = wordSet('cp mv ln install tar unzip gunzip chmod tee');

export const HTTP_CLIENTS = wordSet('curl wget');

export const KILLERS = wordSet('kill pkill killall killall5');
/** With `killall -w` or `kill --timeout`, the program stays until the process that it signalled has gone. */
const WAITS_FOR_EXIT = /^(?:-[egiIqrv]*w[egiIqrv]*|--wait|--timeout(?:=.*)?)$/;

export const NEVER_FAILS = wordSet('true echo printf date hostname pwd whoami uname sync');

/** Programs whose exit status answers a question, so that their failure is no error. */
export const QUESTIONS = wordSet('test [ grep egrep fgrep pgrep pidof which cmp diff expr mountpoint ls stat id');

/** Filters that stay until their input ends, and so never cut the writer short. */
export const READS_TO_THE_END = wordSet('cat tee sed tr wc sort uniq cut logger');

const FILE_AND_TEXT_TOOLS = wordSet(`
  false cp mv rm mkdir rmdir touch chmod chown chgrp ln install mktemp truncate readlink realpath basename dirname
  find du df tar gzip gunzip unzip head tail awk gawk mawk paste seq yes env printenv envsubst jq yq base64 md5sum
  sha1sum sha256sum dos2unix setfacl mkfifo ps bc sysctl update-ca-certificates update-ca-trust
  sha512sum cksum tac nl od xxd hexdump comm unlink mknod chattr chcon restorecon getfacl xz unxz bzip2 bunzip2 zcat zip
  nproc ldconfig crontab
  useradd adduser usermod groupadd addgroup chpasswd iptables iptables-save iptables-restore ip6tables
`);

const LOCAL_TOOLS = new Set([...FILE_AND_TEXT_TOOLS, ...NEVER_FAILS, ...QUESTIONS, ...READS_TO_THE_END]);

/** Whether the program only works on the container's own files or processes, and so ends by itself. */
export function isLocalTool(program: string, args: readonly string[]): boolean {
  if (program === 'nginx') return args.includes('-s') || args.includes('-t');
  if (program === 'ip') return !args.includes('monitor') && !args.includes('exec');
  if (KILLERS.has(program)) return !args.some((arg) => WAITS_FOR_EXIT.test(arg));
  const executes = program === 'find' ? args.findIndex((arg) => arg === '-exec' || arg === '-execdir') : -1;
  if (executes < 0) return LOCAL_TOOLS.has(program);
  const executed = programName(args[executes + 1] ?? '');
  return executed !== 'find' && isLocalTool(executed, args.slice(executes + 2));
}

/** Whether the command is `tail -f`. With `--pid` that ends when a process does, which is still a wait with no timeout. */
export function followsForEver(program: string, args: readonly string[]): boolean {
  return program === 'tail' && args.some((arg) => /^(?:-[a-zA-Z]{0,4}[fF]|--follow)/.test(arg));
}
