import { Command, Option } from 'commander';
import type { CycleOptions } from './cycles.js';
import { progressLine } from '../../cli/progress.js';
import { NO_REPORT_API, publish } from './publish.js';
import { scan, type ScanOptions } from './scan.js';
import type { Client } from '../../kube/client.js';
import type { OptionalFact } from '../../sources/cluster/facts.js';
import { GracekeeperError } from '../../base/errors.js';
import { isExemptNamespace, splitList } from '../../core/index.js';
import { Manager } from '../../daemon/manager.js';
import { printable } from '../../base/text.js';
import { duration, objectName, port } from '../../cli/arguments.js';
import { factsOption } from '../../cli/facts-option.js';
import { addImageOptions, readsImages, withImages, type ImageFlags } from '../../cli/images.js';
import { contextOption, failOnOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { reportFormatOption, type ReportOptions } from '../../cli/options.js';
import { printReport } from '../../cli/output.js';
import { shutdownSignal } from '../../cli/shutdown.js';

/** Node's timers cannot wait much longer than this. */
const MAX_INTERVAL_SECONDS = 7 * 24 * 3600;

interface Flags extends ReportOptions, ImageFlags {
  namespace?: string;
  allNamespaces?: true;
  policy?: string;
  kubeconfig?: string;
  context?: string;
  facts: readonly OptionalFact[];
  webhookExcludes?: string[];
  publish?: true;
  interval?: number;
  metricsPort?: number;
  lease?: string;
  recordStops?: true;
  watcherPort?: number;
  watcherSecret?: string;
}

export const audit = addImageOptions(new Command('audit'))
  .description('find lifecycle faults in a live cluster')
  .addOption(
    new Option('-n, --namespace <name>', "the namespace to scan (default: the context's)")
      .argParser(objectName)
      .conflicts('allNamespaces'),
  )
  .option('-A, --all-namespaces', 'scan every namespace')
  .addOption(reportFormatOption())
  .addOption(failOnOption())
  .option('--publish', 'write the findings to the cluster as policy reports')
  .addOption(
    new Option('--interval <duration>', 'scan again and again, this far apart, and log instead of printing')
      .argParser(duration(1, MAX_INTERVAL_SECONDS))
      .conflicts(['format', 'failOn', 'images', 'imageArchive']),
  )
  .option('--metrics-port <number>', 'with --interval, serve GET /metrics on this port', port)
  .option('--lease <name>', 'with --interval, scan only while this replica holds the Lease of this name', objectName)
  .option('--record-stops', 'with --interval, also watch pods, and write how they stop to StopReports and Events')
  .option(
    '--watcher-port <number>',
    'with --record-stops, tell sidecars on this port whether their pod is deleted',
    port,
  )
  .option('--watcher-secret <name>', 'the Secret with the key that signs those answers', objectName)
  .addOption(
    new Option(
      '--webhook-excludes <namespaces>',
      'where the webhook neither injects nor refuses, comma-separated (default: as installed, or kube-system)',
    ).argParser(splitList),
  )
  .addOption(factsOption())
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async (flags: Flags) => {
    requireCompanions(flags);
    const policy = flags.policy === undefined ? undefined : loadPolicy(flags.policy);
    const { connect, isInCluster } = await import('../../kube/connect.js');
    const client = connect(flags);
    const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? client.namespace);
    const { policy: policyFile, webhookExcludes, facts } = flags;
    const options = { policy, policyFile, namespace, webhookExcludes, facts };
    try {
      if (flags.interval === undefined) {
        await withImages(flags, (add) =>
          auditOnce(client, { ...options, addImages: readsImages(flags) ? add : undefined }, flags),
        );
      } else {
        const { interval: intervalSeconds, metricsPort: port, publish = false, lease } = flags;
        const host = isInCluster() ? undefined : '127.0.0.1';
        const metricsAddress = port === undefined ? undefined : { host, port };
        // A single scan has no use for pino and prom-client, which this loads.
        const { runCycles } = await import('./cycles.js');
        const companion = flags.recordStops && (await loadWatcher(client, options, flags, host));
        await runCycles(
          client,
          { ...options, intervalSeconds, publish, metricsAddress, lease, companion },
          shutdownSignal(),
        );
      }
    } finally {
      client.close();
    }
  });

function requireCompanions({ interval, metricsPort, lease, recordStops, watcherPort, watcherSecret }: Flags): void {
  const needs = [
    [metricsPort, interval, '--metrics-port needs --interval'],
    [lease, interval, '--lease needs --interval'],
    [recordStops, interval, '--record-stops needs --interval'],
    [watcherPort, recordStops && watcherSecret, '--watcher-port needs --record-stops and --watcher-secret'],
    [watcherSecret, watcherPort, '--watcher-secret needs --watcher-port'],
  ] as const;
  for (const [given, needed, message] of needs)
    if (given !== undefined && needed === undefined) throw new GracekeeperError('usage', message);
}

async function loadWatcher(
  client: Client,
  { namespace, policy }: ScanOptions,
  { watcherPort: port, watcherSecret: secret }: Flags,
  host: string | undefined,
): Promise<CycleOptions['companion']> {
  const { Watcher } = await import('../watch/watcher.js');
  const { StopMetrics } = await import('../watch/metrics.js');
  const { DeletionPort } = await import('../watch/deletion-port.js');
  const isExempt = (name: string): boolean => policy !== undefined && isExemptNamespace(name, policy);
  return (log, registry, isScanning) => {
    const metrics = new StopMetrics(registry, isScanning);
    const answers =
      port === undefined || !secret ? undefined : new DeletionPort(client, { address: { host, port }, secret }, log);
    const onPodEvent = answers?.deletions.apply.bind(answers.deletions);
    const watcher = new Watcher(client, { namespace, isExempt, log, onPodEvent, onStop: metrics.record.bind(metrics) });
    return new Manager().add(answers, watcher);
  };
}

async function auditOnce(client: Client, options: ScanOptions, flags: Flags): Promise<void> {
  const show = progressLine();
  const clear = (): void => {
    show('');
  };
  show(`Connecting to ${client.server}`);
  const onProgress = (plural: string, count: number): void => {
    show(`Reading ${plural}: ${count}`);
  };
  const found = await scan(client, { ...options, onProgress }).finally(clear);
  await printReport({ ...found, askedRegistries: flags.images }, flags);
  if (!flags.publish) return;

  const publication = await publish(client, found, {
    onProgress(done, total) {
      show(`Writing reports: ${done} of ${total}`);
    },
  }).finally(clear);
  if (!publication) throw new GracekeeperError('no-report-api', NO_REPORT_API);
  const { counts, failures } = publication;
  console.error(`Reports: ${counts.create} created, ${counts.update} updated, ${counts.delete} removed.`);
  for (const failure of failures) console.error(`gracekeeper: ${printable(failure)}`);
  if (failures.length > 0) process.exitCode = 2;
}
