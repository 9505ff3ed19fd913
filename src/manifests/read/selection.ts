// Decides what to do with each thing in a repository: read it, render it, list it as not checked, or leave it out.
import { basename, isAbsolute, join, normalize, relative, resolve, sep } from 'node:path';
import { valueAt } from '../../base/path.js';
import { isRegularFile, listFiles, peekValue, type ListedFile } from './files.js';
import { buildersOf, KUSTOMIZATION_NAMES, readKustomization, topKustomizations } from './kustomizations.js';
import type { Kustomization } from './kustomizations.js';
import { helmTemplate, kubectlKustomize, render, type RenderCommand } from './render.js';
import { checkCommandOf, type UncheckedItem } from './unchecked.js';

const CHART_FILE = 'Chart.yaml';

/** The flags that say which parts of a repository are checked. */
export interface SelectionOptions {
  exclude?: readonly string[];
  render?: boolean;
}

/** What is to be read, and what is not. */
export interface Selection {
  files: ListedFile[];
  unchecked?: UncheckedItem[];
}

export async function selectInputs(paths: readonly string[], options: SelectionOptions): Promise<Selection> {
  const { files, charts, kustomizations } = survey(paths, await excluderOf(options.exclude ?? [], paths));
  const tops = topKustomizations(kustomizations);
  const builders = buildersOf(tops, kustomizations);
  const patches = new Set(kustomizations.flatMap((kustomization) => kustomization.patches));

  const selection: Required<Selection> = { files: [], unchecked: [] };
  for (const path of options.render ? [] : charts) {
    selection.unchecked.push({ type: 'chart', path, command: checkCommandOf(helmTemplate(path)) });
  }
  for (const listed of files) {
    const path = resolve(listed.file);
    const builder = builders.get(path);
    // What goes into a rendered kustomization is checked there, as it gets deployed.
    if (!listed.named && options.render && builder) continue;
    if (listed.named || !patches.has(path)) selection.files.push(listed);
    else {
      const command = builder && checkCommandOf(kubectlKustomize(builder.folder));
      selection.unchecked.push({ type: 'patch', path: listed.file, command });
    }
  }
  if (options.render) {
    for (const folder of charts) selection.files.push(renderedFile(join(folder, CHART_FILE), helmTemplate(folder)));
    for (const { file, folder } of tops) selection.files.push(renderedFile(file, kubectlKustomize(folder)));
  }
  return selection;
}

function renderedFile(file: string, command: RenderCommand): ListedFile {
  return { file, named: true, rendered: true, read: () => render(command) };
}

/** Walks the paths. It does not enter a chart, so a chart's subcharts are part of it. */
function survey(
  paths: readonly string[],
  isExcluded: (path: string) => boolean,
): { files: ListedFile[]; charts: string[]; kustomizations: Kustomization[] } {
  const charts: string[] = [];
  const kustomizations: Kustomization[] = [];
  const enters = (folder: string, names: readonly string[]): boolean => {
    if (isExcluded(folder)) return false;
    const present = (name: string): boolean => names.includes(name) && isRegularFile(join(folder, name));
    if (present(CHART_FILE)) {
      const file = join(folder, CHART_FILE);
      // A library chart has no manifests of its own, and Helm refuses to render it.
      if (!isExcluded(file) && valueAt(peekValue(file), ['type']) !== 'library') charts.push(folder);
      return false;
    }
    const name = KUSTOMIZATION_NAMES.find((each) => present(each) && !isExcluded(join(folder, each)));
    const kustomization = name && readKustomization(join(folder, name));
    if (kustomization) kustomizations.push(kustomization);
    return true;
  };
  const files = listFiles(paths, enters).filter(({ file }) => !isExcluded(file));
  return { files, charts, kustomizations };
}

/**
 * Gives the test of `--exclude`. A glob with no slash matches a name at any depth. Any other matches a path as it is
 * printed, or from the working folder, or from one of `roots`. What is in an excluded folder is excluded too.
 */
export async function excluderOf(
  globs: readonly string[],
  roots: readonly string[],
): Promise<(path: string) => boolean> {
  if (globs.length === 0) return () => false;
  const { Minimatch } = await import('minimatch');
  const matchers = globs.map((glob) => {
    const pattern = glob.replace(/\/+$/, '');
    const isName = !pattern.includes('/');
    const stem = isName ? `**/${pattern}` : pattern.replace(/^\.\//, '');
    const options = { dot: true, nocomment: true, nonegate: true };
    return { isName, patterns: [stem, `${stem}/**`].map((each) => new Minimatch(each, options)) };
  });
  return (path) => {
    const below = ['.', ...roots]
      .map((root) => relative(root, path))
      .filter((rest) => rest !== '' && rest.split(sep)[0] !== '..' && !isAbsolute(rest));
    return matchers.some(({ isName, patterns }) => {
      // The folders above a root are not the repository's, so a bare name must not match one of them.
      const spellings = [...below, isName ? basename(path) : normalize(path)];
      return spellings.some((spelling) => patterns.some((pattern) => pattern.match(spelling)));
    });
  };
}
