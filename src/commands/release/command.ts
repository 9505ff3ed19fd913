import { Command } from 'commander';
import { releasePostStart } from './release.js';
import { objectName } from '../../cli/arguments.js';
import { contextOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { print, printRemarks } from '../../cli/print.js';

interface Flags {
  namespace?: string;
  container?: string;
  policy?: string;
  kubeconfig?: string;
  context?: string;
}

export const release = new Command('release')
  .description('end the running postStart of an injected pod, or fail every postStart of a deleted one')
  // kubectl prints and takes both forms.
  .argument('<pod>', 'its name', (text) => objectName(text.replace(/^pods?\//, '')))
  .option('-n, --namespace <name>', "its namespace (default: the context's)", objectName)
  .option('-c, --container <name>', "only this container's hook", objectName)
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async (pod: string, flags: Flags) => {
    // Nothing in a policy bears on this, but every command takes one and refuses a bad one.
    loadPolicy(flags.policy);
    const { connect } = await import('../../kube/connect.js');
    const client = connect(flags);
    try {
      const target = { pod, namespace: flags.namespace ?? client.namespace, container: flags.container };
      const { released, lines } = await releasePostStart(client, target);
      if (released) await print(lines.map((line) => `${line}\n`).join(''));
      else {
        await printRemarks(lines);
        process.exitCode = 1;
      }
    } finally {
      client.close();
    }
  });
