// Shell completion. The library reads the commands' own flags, and speaks the protocol of kubectl's completion.
import { script } from '@bomb.sh/tab';
import describe from '@bomb.sh/tab/commander';
import { Argument, Command } from 'commander';
import { print } from '../cli/print.js';
import { rules } from '../core/index.js';

/** The last line of an answer that has the shell complete a file's name. */
const COMPLETE_FILES = ':0';

/** The library prints with console.log, which would not notice a full disk. */
function linesPrintedBy(step: () => void): string[] {
  const { log } = console;
  const lines: string[] = [];
  console.log = (line: string) => lines.push(line);
  try {
    step();
  } finally {
    console.log = log;
  }
  return lines;
}

export const completion = new Command('completion')
  .description('print the script that completes commands and flags in a shell')
  .addArgument(new Argument('<shell>').choices(['bash', 'zsh']))
  .action((shell: string) => {
    const lines = linesPrintedBy(() => {
      script(shell, 'gracekeeper', 'gracekeeper');
    });
    return print([...lines, shell === 'bash' ? 'compopt -o default gracekeeper\n' : ''].join('\n'));
  });

/** Answers a shell or kubectl, which asks what the last of `words` may become. */
export function complete(commands: readonly Command[], words: readonly string[]): Promise<void> {
  const program = new Command('gracekeeper');
  for (const command of commands) program.addCommand(command);
  const root = describe(program);
  for (const name of ['complete', 'help']) root.commands.delete(name);
  const offerRules = (offer: (value: string, description: string) => void): void => {
    for (const { id, summary } of rules) offer(id, summary);
  };
  root.commands.get('rules')?.argument('rule', offerRules);
  const fixRule = root.commands.get('check')?.options.get('fix-rule');
  if (fixRule) fixRule.handler = offerRules;
  const lines = linesPrintedBy(() => {
    root.parse([...words]);
  });
  return print(`${lines.length > 1 ? lines.join('\n') : COMPLETE_FILES}\n`);
}
