// Decides what to do with each thing in a repository: read it, render it, skip it or leave it out.
import { statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { excluderOf } from './exclude.js';
import { listFiles, type ListedFile } from './files.js';
import { buildersOf, KUSTOMIZATION_NAMES, readKustomization, topKustomizations } from './kustomizations.js';
import type { Kustomization } from './kustomizations.js';
import type { Unreadable } from './objects.js';
import { checkCommandOf, helmTemplate, kubectlKustomize, render, type RenderCommand } from './render.js';
import { readText } from './text.js';

const CHART_FILE = 'Chart.yaml';

/** The flags that say which parts of a repository are checked. */
export interface SelectionOptions {
  exclude?: readonly string[];
  render?: boolean;
}

/** Something in a folder that is not checked, since it has to be rendered first. */
export interface Unrendered {
  type: 'chart' | 'patch' | 'template';
  path: string;
  command?: string | undefined;
}

/** What is to be scanned, and what is not. */
export interface Selection {
  files: ListedFile[];
  /** The streams that `--render` adds. Each goes by the path of its Chart.yaml or its kustomization file. */
  rendered: ListedFile[];
  unrendered: Unrendered[];
}

export async function selectInputs(paths: readonly string[], options: SelectionOptions): Promise<Selection> {
  const { files, charts, kustomizations } = survey(paths, await excluderOf(options.exclude ?? [], paths));
  const tops = topKustomizations(kustomizations);
  const builders = buildersOf(tops, kustomizations);
  const patches = new Set(kustomizations.flatMap((kustomization) => kustomization.patches));

  const selection: Selection = { files: [], rendered: [], unrendered: [] };
  if (options.render) {
    selection.rendered = [
      ...charts.map((folder) => renderedFile(join(folder, CHART_FILE), helmTemplate(folder))),
      ...tops.map(({ file, folder }) => renderedFile(file, kubectlKustomize(folder))),
    ];
  } else {
    selection.unrendered = charts.map((path) => ({ type: 'chart', path, command: checkCommandOf(helmTemplate(path)) }));
  }
  for (const listed of files) {
    const path = resolve(listed.file);
    const builder = builders.get(path);
    // What goes into a rendered kustomization is checked there, as it gets deployed.
    if (!listed.named && options.render && builder) continue;
    if (listed.named || !patches.has(path)) selection.files.push(listed);
    else {
      const command = builder && checkCommandOf(kubectlKustomize(builder.folder));
      selection.unrendered.push({ type: 'patch', path: listed.file, command });
    }
  }
  return selection;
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
      if (!isExcluded(file) && !isLibraryChart(file)) charts.push(folder);
      return false;
    }
    const name = KUSTOMIZATION_NAMES.find((each) => present(each) && !isExcluded(join(folder, each)));
    const kustomization = name && readKustomization(join(folder, name));
    if (kustomization) kustomizations.push(kustomization);
    return true;
  };
  const files = [...listFiles(paths, enters)].filter(({ file }) => !isExcluded(file));
  return { files, charts, kustomizations };
}

/** Opening a pipe that nobody named could block for ever. */
function isRegularFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** A library chart has no manifests of its own, and Helm refuses to render it. */
function isLibraryChart(chartFile: string): boolean {
  try {
    return /^type:\s*["']?library\b/m.test(readText(chartFile));
  } catch {
    return false;
  }
}

function renderedFile(file: string, command: RenderCommand): ListedFile {
  return { file, named: true, read: () => render(command) };
}

/** The file that a rendered workload came from: its Helm template if that is on disk, or else the stream's own file. */
export function sourceOf(renderedFile: string, template: string | undefined): string {
  // Helm starts a template's path with the chart's name, which need not be its folder's.
  const path = template && join(renderedFile, '..', ...template.split('/').slice(1));
  return path && isRegularFile(path) ? path : renderedFile;
}

/** Takes the problems that only show a file to be a template, and makes one unrendered item of each such file. */
export function setTemplatesAside(all: readonly Unreadable[]): { problems: Unreadable[]; templates: Unrendered[] } {
  const files = new Set(all.filter(({ inTemplate }) => inTemplate).map(({ file }) => file));
  return {
    problems: all.filter(({ file }) => !files.has(file)),
    templates: [...files].map((path) => ({ type: 'template', path })),
  };
}
