import { Command, Option } from 'commander';
import { namedWorkload, objectName, type NamedWorkload } from '../../cli/arguments.js';
import { contextOption, formatOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { printRecordedStops } from './recorded.js';
import { selectStops } from './selection.js';
import { watchStops } from './watch.js';

interface Flags {
  namespace?: string;
  allNamespaces?: true;
  watch?: true;
  format: 'text' | 'json';
  policy?: string;
  kubeconfig?: string;
  context?: string;
}

export const stops = new Command('stops')
  .description("show how a cluster's pods really stopped")
  .argument('[kind/name]', 'one workload, such as deploy/web', namedWorkload)
  .addOption(
    new Option('-n, --namespace <name>', "the namespace (default: the context's)")
      .argParser(objectName)
      .conflicts('allNamespaces'),
  )
  .option('-A, --all-namespaces', 'every namespace')
  .option('-w, --watch', 'print each stop as it ends, which needs nothing installed in the cluster')
  .addOption(formatOption(['text', 'json']))
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async (named: NamedWorkload | undefined, flags: Flags) => {
    // Nothing in a policy bears on this, but every command takes one and refuses a bad one.
    loadPolicy(flags.policy);
    const { connect } = await import('../../kube/connect.js');
    const client = connect(flags);
    try {
      const namespace = flags.allNamespaces ? undefined : (flags.namespace ?? client.namespace);
      const selection = await selectStops(client, namespace, named);
      await (flags.watch ? watchStops : printRecordedStops)(client, selection, flags.format);
    } finally {
      client.close();
    }
  });
