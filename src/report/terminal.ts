/** What the output is going to. Away from a terminal there is no colour, and lines are left whole for grep. */
export interface Terminal {
  readonly colour: boolean;
  readonly columns: number;
}

const CODES = { bold: 1, dim: 2, underline: 4, red: 31, green: 32, yellow: 33, blue: 34, cyan: 36 };

/** A colour or an emphasis of text on a terminal. */
export type Style = keyof typeof CODES;

export const SEVERITY_STYLES = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

export function paint(terminal: Terminal, style: Style, text: string): string {
  return terminal.colour && text !== '' ? `\u001b[${CODES[style]}m${text}\u001b[0m` : text;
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
