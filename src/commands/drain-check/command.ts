import { Command } from 'commander';
import { quote } from 'shell-quote';
import { GracekeeperError } from '../../base/errors.js';
import { objectName } from '../../cli/arguments.js';
import { addImageOptions, withImages, type ImageFlags } from '../../cli/images.js';
import { contextOption, formatOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { EXIT, print, terminal } from '../../cli/print.js';
import { forecastDrain, type Forecast } from '../../core/index.js';
import { renderForecastJson, renderForecastText } from '../../report/forecast.js';
import { DrainReader, type NodeChoice } from './read.js';

interface Flags extends ImageFlags {
  selector?: string;
  podSelector?: string;
  format: 'text' | 'json';
  policy?: string;
  kubeconfig?: string;
  context?: string;
}

export const drainCheck = addImageOptions(new Command('drain-check'))
  .description('say whether kubectl drain would finish, how long it would take, and what it would cost')
  .argument('[node...]', 'the nodes to drain, in turn', (name, earlier: string[] | undefined) => [
    ...(earlier ?? []),
    objectName(name.replace(/^nodes?\//, '')),
  ])
  .option('-l, --selector <selector>', 'drain the nodes that have these labels')
  .option('--pod-selector <selector>', 'evict only the pods that have these labels, as for kubectl drain')
  .addOption(formatOption(['text', 'json']))
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async (nodes: string[], flags: Flags) => {
    const { selector } = flags;
    if (nodes.length > 0 === Boolean(selector?.trim()))
      throw new GracekeeperError('usage', 'either name the nodes to drain, or choose them with -l');
    const choice = selector && nodes.length === 0 ? { selector } : { names: [...new Set(nodes)] };
    const { connect } = await import('../../kube/connect.js');
    const client = connect(flags);
    try {
      const forecast = await withImages(flags, (addImages) =>
        readAndForecast(new DrainReader(client, addImages), choice, flags),
      );
      const command = commandFor(choice, forecast, flags);
      await print(
        flags.format === 'json'
          ? renderForecastJson(forecast, command)
          : renderForecastText(forecast, command, terminal()),
      );
      process.exitCode = forecast.finishes === null ? EXIT.unusable : forecast.finishes ? EXIT.clean : EXIT.findings;
    } finally {
      client.close();
    }
  });

/** Reads the pods of more and more other nodes, until the replacements that matter have a place or no node is left. */
async function readAndForecast(reader: DrainReader, choice: NodeChoice, flags: Flags): Promise<Forecast> {
  const policy = flags.policy === undefined ? undefined : loadPolicy(flags.policy);
  const drain = await reader.read(choice, flags.podSelector, { policy, policyFile: flags.policy });
  for (let batch = 2; ; batch *= 4) {
    const forecast = forecastDrain(drain);
    if (forecast.unreadNodes.length === 0) return forecast;
    await reader.readNodes(forecast.unreadNodes.slice(0, batch));
  }
}

function commandFor(choice: NodeChoice, forecast: Forecast, { podSelector, kubeconfig, context }: Flags): string {
  const words = [
    ...('selector' in choice ? ['-l', choice.selector] : choice.names),
    ...forecast.flags,
    ...(podSelector ? ['--pod-selector', podSelector] : []),
    ...(kubeconfig ? ['--kubeconfig', kubeconfig] : []),
    ...(context ? ['--context', context] : []),
  ];
  return `kubectl drain ${words.map((word) => (/^[\w=,.:@/-]+$/.test(word) ? word : quote([word]))).join(' ')}`;
}
