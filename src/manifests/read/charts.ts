// Renders a Helm chart as it gets deployed: with its values files, and with the charts that it takes from other folders.
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join, resolve, sep } from 'node:path';
import * as z from 'zod';
import { InputError } from './errors.js';
import { isRegularFile, peekValue } from './files.js';
import { helmTemplate, render } from './render.js';

/**
 * Shares out the files of `--values`, in their order. One inside a chart is for that chart, and one elsewhere is for
 * all. A path that does not exist is looked for in each chart.
 */
export function valuesByChart(charts: readonly string[], given: readonly string[]): Map<string, string[]> {
  const byChart = new Map(charts.map((chart): [string, string[]] => [chart, []]));
  for (const file of given) {
    const exists = fs.existsSync(file);
    const home = charts.find((chart) => resolve(file).startsWith(resolve(chart) + sep));
    const users = charts.filter((chart) => (exists ? (home ?? chart) === chart : isRegularFile(join(chart, file))));
    if (users.length === 0) {
      throw new InputError(`--values ${file}: ${exists ? 'there is no chart' : 'no such file, here or in a chart'}`);
    }
    for (const chart of users) byChart.get(chart)?.push(exists ? file : join(chart, file));
  }
  return byChart;
}

const dependenciesSchema = z.object({
  dependencies: z.array(z.object({ name: z.string(), repository: z.string().catch('') })),
});

/** The folders of a chart's `file://` dependencies, by name. A chart for Helm 2 lists them in a file of their own. */
function localDependenciesOf(chart: string): Map<string, string> {
  const listed = ['Chart.yaml', 'requirements.yaml'].flatMap(
    (name) => dependenciesSchema.safeParse(peekValue(join(chart, name))).data?.dependencies ?? [],
  );
  const local = listed.filter(({ repository }) => repository.startsWith('file://'));
  const folders = local.map(
    ({ name, repository }) => [name, resolve(chart, repository.slice('file://'.length))] as const,
  );
  return new Map(folders.filter(([, folder]) => isRegularFile(join(folder, 'Chart.yaml'))));
}

export async function renderChart(chart: string, values: readonly string[]): Promise<string> {
  if (localDependenciesOf(chart).size === 0) return render(helmTemplate(chart, values));
  // `helm dependency build` would write into the user's tree, and fetch every remote dependency.
  const stage = fs.mkdtempSync(join(tmpdir(), 'gracekeeper-chart-'));
  try {
    assemble(fs.realpathSync(chart), join(stage, 'chart'), []);
    return await render(helmTemplate(join(stage, 'chart'), values));
  } finally {
    fs.rmSync(stage, { recursive: true, force: true });
  }
}

/** Makes `copy` a chart like `chart`, with its local dependencies in place of any older copies in charts/. */
function assemble(chart: string, copy: string, parents: readonly string[]): void {
  if (parents.includes(chart)) throw new InputError('its file:// dependencies form a cycle');
  const dependencies = localDependenciesOf(chart);
  const vendored = fs.existsSync(join(chart, 'charts')) ? fs.readdirSync(join(chart, 'charts')) : [];
  fs.mkdirSync(join(copy, 'charts'), { recursive: true });
  for (const path of [
    ...fs.readdirSync(chart).filter((name) => name !== 'charts'),
    ...vendored
      .filter((name) => !dependencies.has(name.replace(/-v?\d+\..*\.tgz$/, '')))
      .map((name) => join('charts', name)),
  ]) {
    // Windows lets anyone link to a folder, but not to a file.
    if (isRegularFile(join(chart, path))) fs.copyFileSync(join(chart, path), join(copy, path));
    else fs.symlinkSync(join(chart, path), join(copy, path), 'junction');
  }
  for (const [name, folder] of dependencies) {
    assemble(fs.realpathSync(folder), join(copy, 'charts', `local-${basename(name)}`), [...parents, chart]);
  }
}
