// The project's Markdown pages, and the code blocks in them.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './cli.js';

/** Every file below these folders of the checkout, as paths from its root. */
export function filesIn(...folders) {
  return folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { withFileTypes: true }).flatMap((entry) => {
      const path = join(folder, entry.name);
      return entry.isDirectory() ? filesIn(path) : [path];
    }),
  );
}

export const pages = [...readdirSync(ROOT), ...filesIn('docs', 'certs', 'test')].filter((path) => path.endsWith('.md'));

export const textOf = (path) => readFileSync(join(ROOT, path), 'utf8');

/** The text of each of a page's fenced blocks in this language. */
export function codeBlocks(page, language) {
  const blocks = [...textOf(page).matchAll(/^( *)```(\w*)\n([^]*?)\n\1```$/gm)];
  return blocks
    .filter(([, , name]) => name === language)
    .map(([, indent, , text]) => text.replaceAll(new RegExp(`^${indent}`, 'gm'), ''));
}
