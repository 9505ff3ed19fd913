// Decides what to do with each thing in a repository: read it, render it, list it as not checked, or leave it out.
import { basename, isAbsolute, join, normalize, relative, resolve, sep } from 'node:path';
import { quote } from 'shell-quote';
import { valueAt } from '../../base/path.js';
import type { SkippedItem } from '../../base/unread.js';
import { renderChart, valuesByChart } from './charts.js';
import { InputError } from './errors.js';
import { isRegularFile, listFiles, peekNames, peekText, peekValue, type ListedFile } from './files.js';
import { buildersOf, KUSTOMIZATION_NAMES, readKustomization, topKustomizations } from './kustomizations.js';
import type { Kustomization } from './kustomizations.js';
import { asLocalPath, helmTemplate, kubectlKustomize, render } from './render.js';
import { checkCommandOf, looksLikeManifest, TEMPLATE_NAME } from './unchecked.js';

const CHART_FILE = 'Chart.yaml';
/** A values file for one environment, such as values-prod.yaml or prod.values.yaml. */
const OTHER_VALUES = /^(?!values\.yaml$).*values.*\.ya?ml$/;

/** The flags that say which parts of a repository are checked. */
export interface SelectionOptions {
  exclude?: readonly string[];
  render?: boolean;
  values?: readonly string[];
}

/** What is to be read, and what is not. */
export interface Selection {
  files: ListedFile[];
  unchecked?: SkippedItem[];
}

export async function selectInputs(paths: readonly string[], options: SelectionOptions): Promise<Selection> {
  const { files, charts, kustomizations, templates } = survey(paths, await excluderOf(options.exclude ?? [], paths));
  const tops = topKustomizations(kustomizations);
  const builders = buildersOf(tops, kustomizations);
  const patches = new Set(kustomizations.flatMap((kustomization) => kustomization.patches));

  const chartParts = options.render
    ? renderedCharts(charts, options.values ?? [])
    : {
        files: [],
        unchecked: [...charts.keys()].map((path): SkippedItem => ({
          type: 'chart',
          path,
          command: checkCommandOf(helmTemplate(path)),
        })),
      };
  const plain: ListedFile[] = [];
  const unchecked = [...chartParts.unchecked];
  for (const listed of files) {
    const path = resolve(listed.file);
    const builder = builders.get(path);
    // What goes into a rendered kustomization is checked there, as it gets deployed.
    if (!listed.named && options.render && builder) continue;
    if (listed.named || !patches.has(path)) plain.push(listed.realPath ? listed : refusingEmpty(listed));
    else
      unchecked.push({
        type: 'patch',
        path: listed.file,
        command: builder && checkCommandOf(kubectlKustomize(builder.folder)),
      });
  }
  const built = (options.render ? tops : []).map(({ file, folder }) =>
    renderedFile(file, () => render(kubectlKustomize(folder))),
  );
  return {
    files: [...plain, ...chartParts.files, ...built],
    unchecked: [...unchecked, ...templates.map((path): SkippedItem => ({ type: 'template', path }))],
  };
}

/** A chart's defaults often turn off most of what production runs, so values files that go unused are listed. */
function renderedCharts(charts: Survey['charts'], given: readonly string[]): Required<Selection> {
  const selection: Required<Selection> = { files: [], unchecked: [] };
  for (const [chart, values] of valuesByChart([...charts.keys()], given)) {
    selection.files.push(renderedFile(join(chart, CHART_FILE), () => renderChart(chart, values)));
    for (const path of values.length > 0 ? [] : (charts.get(chart) ?? [])) {
      const command = quote(['gracekeeper', 'check', asLocalPath(chart), '--values', asLocalPath(path)]);
      selection.unchecked.push({ type: 'chart', kind: 'values', path, command });
    }
  }
  return selection;
}

function renderedFile(file: string, read: ListedFile['read']): ListedFile {
  return { file, named: true, rendered: true, read };
}

/** In `helm template CHART | gracekeeper check -`, the shell gives only our exit code, even if helm has failed. */
function refusingEmpty(pipe: ListedFile): ListedFile {
  const read = async (): Promise<string> => {
    const text = await pipe.read();
    if (text === '') throw new InputError('is empty; did the command that feeds it fail?');
    return text;
  };
  return { ...pipe, read };
}

/** What the paths hold. */
interface Survey {
  files: ListedFile[];
  /** Each chart's folder, with its values files other than its defaults. */
  charts: Map<string, string[]>;
  kustomizations: Kustomization[];
  templates: string[];
}

/** A chart's values files for single environments, which teams keep in its folder, in its `values`, or beside it. */
function otherValuesOf(chart: string): string[] {
  const filesIn = (folder: string, pattern: RegExp): string[] =>
    peekNames(folder).flatMap((name) => (pattern.test(name) ? join(folder, name) : []));
  const own = [...filesIn(chart, OTHER_VALUES), ...filesIn(join(chart, 'values'), /\.ya?ml$/)];
  // Beside several charts, a file may be for any of them.
  const parent = join(chart, '..');
  const isOnlyChart = (): boolean =>
    peekNames(parent).filter((name) => isRegularFile(join(parent, name, CHART_FILE))).length === 1;
  return [...own, ...filesIn(parent, OTHER_VALUES).filter(isOnlyChart)];
}

/** Walks the paths. It does not enter a chart, so a chart's subcharts are part of it. */
function survey(paths: readonly string[], isExcluded: (path: string) => boolean): Survey {
  const found: Omit<Survey, 'files'> = { charts: new Map(), kustomizations: [], templates: [] };
  const enters = (folder: string, names: readonly string[]): boolean => {
    if (isExcluded(folder)) return false;
    const matching = (isWanted: (name: string) => boolean): string[] =>
      names.flatMap((name) => (isWanted(name) ? join(folder, name) : [])).filter((file) => !isExcluded(file));
    const chartFile = join(folder, CHART_FILE);
    if (names.includes(CHART_FILE) && isRegularFile(chartFile)) {
      // A library chart has no manifests of its own, and Helm refuses to render it.
      const isWanted = !isExcluded(chartFile) && valueAt(peekValue(chartFile), ['type']) !== 'library';
      if (isWanted)
        found.charts.set(
          folder,
          otherValuesOf(folder).filter((file) => !isExcluded(file)),
        );
      return false;
    }
    const [file] = matching((name) => KUSTOMIZATION_NAMES.includes(name));
    const kustomization = file && readKustomization(file);
    if (kustomization) found.kustomizations.push(kustomization);
    found.templates.push(
      ...matching((name) => TEMPLATE_NAME.test(name)).filter((each) => looksLikeManifest(peekText(each))),
    );
    return true;
  };
  const files = listFiles(paths, enters).filter(({ file }) => !isExcluded(file));
  return { ...found, files };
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
