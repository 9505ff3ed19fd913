/** What the output is going to. Away from a terminal there is no colour, and lines are left whole for grep. */
export interface Terminal {
  readonly colour: boolean;
  readonly columns: number;
  /** Whether the user typed `kubectl gracekeeper`. */
  readonly isKubectlPlugin?: boolean;
}

const CODES = { bold: 1, dim: 2, underline: 4, red: 31, green: 32, yellow: 33, blue: 34, cyan: 36 };

/** A colour or an emphasis of text on a terminal. */
export type Style = keyof typeof CODES;

export const SEVERITY_STYLES = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

export function paint(terminal: Terminal, style: Style, text: string): string {
  return terminal.colour && text !== '' ? `\u001b[${CODES[style]}m${text}\u001b[0m` : text;
}

/** A command that a sentence suggests. A path, which has a slash before the name or an extension after it, is not one. */
const SUGGESTED_COMMAND =
  /(?<=[ "`])(?<!kubectl )gracekeeper (?:audit|check|drain-check|drain-check|explain|inject|rehearse|release|rules|stops|why)(?![\w/-]|\.\w)/g;

/** Names the commands that a hint suggests as the user typed this one. */
export function asTyped(hint: string, { isKubectlPlugin }: Terminal): string {
  return isKubectlPlugin ? hint.replace(SUGGESTED_COMMAND, 'kubectl $&') : hint;
}

/** Breaks at spaces, and indents every line. */
export function wrap(text: string, indent: number, columns: number): string[] {
  const lines: string[] = [];
  let line = '';
  for (const word of text.split(' ')) {
    if (line !== '' && indent + line.length + word.length >= columns) {
      lines.push(line);
      line = word;
    } else {
      line += line === '' ? word : ` ${word}`;
    }
  }
  return [...lines, line].map((each) => ' '.repeat(indent) + each);
}
