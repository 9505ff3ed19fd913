import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ROOT } from '../support/cli.js';
import { filesIn, pages, textOf } from '../support/markdown.js';

const proseOf = (page) => textOf(page).replaceAll(/^ *```[^]*?^ *```$/gm, '');

/** The anchors that GitHub gives to a page's headings. */
function anchorsOf(page) {
  const headings = proseOf(page).match(/(?<=^#+ ).+/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

/** Where the page's relative links lead, from the root of the checkout. */
function linksOf(page) {
  const targets =
    proseOf(page)
      .replaceAll(/`[^`\n]*`/g, '')
      .match(/(?<=\]\()(?!\w+:)[^)\s]+/g) ?? [];
  return targets.map((target) => (target.startsWith('#') ? page + target : join(dirname(page), target)));
}

function resolves(target) {
  const [path, anchor] = target.split('#');
  return existsSync(join(ROOT, path)) && (anchor === undefined || anchorsOf(path).includes(anchor));
}

const isBroken = (target) => !resolves(target);

t.test('every relative link leads to a file, and to a heading in it', async (t) => {
  for (const page of pages) t.strictSame(linksOf(page).filter(isBroken), [], page);
});

t.test('the README links to every page of the docs', async (t) => {
  const linked = new Set(linksOf('README.md').map((target) => target.split('#')[0]));
  t.strictSame(
    pages.filter((page) => page.startsWith('docs/') && !linked.has(page)),
    [],
  );
});

t.test('every page that the code, the chart or another page names exists', async (t) => {
  const folders = ['.ci', '.github', 'bench', 'charts', 'examples', 'scripts', 'src', 'test', 'wrapper'];
  // What an earlier release wrote names the pages that it had.
  const files = [...pages, ...filesIn(...folders)].filter((file) => !file.startsWith('test/released/'));
  const mentions = files.flatMap((file) =>
    (textOf(file).match(/(?<![\w/])docs\/[\w/-]+\.md(#[\w-]+)?/g) ?? []).map((target) => ({ file, target })),
  );
  t.ok(mentions.length > 0, 'there are such names');
  t.strictSame(
    mentions.filter(({ target }) => isBroken(target)),
    [],
  );
});
