// `gracekeeper stops` without `--watch`: reads the StopReports that the watcher wrote.
import * as z from 'zod';
import { GracekeeperError } from '../../base/errors.js';
import { printable } from '../../base/text.js';
import { readableStops, stopReportSchema } from '../../core/index.js';
import { type Client, hasStatus } from '../../kube/client.js';
import { resourcePath, STOP_REPORTS } from '../../kube/resources.js';
import type { WorkloadStops } from '../../report/result.js';
import { renderStopsJson } from '../../report/stops-json.js';
import { renderStopsText } from '../../report/stops-text.js';
import { asTyped, wrap } from '../../report/terminal.js';
import { count } from '../../report/words.js';
import { print, printRemarks, terminal } from '../../cli/print.js';
import { ownerHint, type StopSelection } from './selection.js';

const USE_WATCH = '"gracekeeper stops --watch" shows stops as they happen';

/** Anyone may have written a report, so a part that is broken becomes undefined instead of failing the whole list. */
const listedReportSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string() }),
  workload: stopReportSchema.shape.workload.optional().catch(undefined),
  stops: z.array(z.unknown()).optional().catch(undefined),
});

export async function printRecordedStops(
  client: Client,
  selection: StopSelection,
  format: 'text' | 'json',
): Promise<void> {
  const { recorded, remarks } = await readReports(client, selection).catch((error: unknown) => {
    throw explained(error, selection);
  });
  if (format === 'json') await print(renderStopsJson(recorded));
  else if (recorded.length > 0) await print(renderStopsText(recorded, selection.kind === undefined, terminal()));
  await printRemarks(remarks);
  if (recorded.length > 0) return;

  const sentences = [
    `No stop ${selection.description} is recorded.`,
    ...ownerHint(selection),
    `The watcher records those that end while it runs. If one is missing, check the chart's watcher.enabled and the audit's log. ${USE_WATCH}.`,
  ];
  const lines = wrap(asTyped(sentences.join(' '), terminal()), 0, terminal().columns);
  await (format === 'json' ? printRemarks(lines) : print(`${lines.join('\n')}\n`));
}

async function readReports(
  client: Client,
  selection: StopSelection,
): Promise<{ recorded: WorkloadStops[]; remarks: string[] }> {
  const recorded: WorkloadStops[] = [];
  const remarks: string[] = [];
  for await (const { items } of client.list(resourcePath(STOP_REPORTS, selection.namespace), listedReportSchema)) {
    for (const {
      metadata: { namespace, name },
      workload,
      stops,
    } of items) {
      const title = printable(`StopReport ${namespace}/${name}`);
      if (!workload || !stops) {
        remarks.push(`${title} cannot be read, and is left out.`);
        continue;
      }
      const readable = readableStops(stops);
      const broken = stops.length - readable.length;
      if (broken > 0) remarks.push(`${title} has ${count(broken, 'stop')} that cannot be read.`);
      const selected = readable.filter((stop) => selection.includes(workload, stop));
      if (selected.length > 0) recorded.push({ workload: { ...workload, namespace }, stops: selected });
    }
  }
  return { recorded, remarks };
}

function explained(error: unknown, { namespace }: StopSelection): unknown {
  if (hasStatus(error, 404)) {
    const advice = `Install or upgrade the Gracekeeper chart. Without it, ${USE_WATCH}`;
    return new GracekeeperError(
      'no-stop-reports',
      `the cluster does not define StopReport, so no stop is recorded. ${advice}.`,
    );
  }
  if (!hasStatus(error, 403)) return error;
  const advice =
    namespace === undefined
      ? 'Name a namespace that you may view, with -n'
      : 'Ask for the "view" role in this namespace';
  return new GracekeeperError(error.code, `${error.message}. ${advice}. If you may watch pods, ${USE_WATCH}.`);
}
