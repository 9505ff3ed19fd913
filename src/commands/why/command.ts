import { Command, InvalidArgumentError } from 'commander';
import { objectName } from '../../cli/arguments.js';
import { addImageOptions, withImages, type ImageFlags } from '../../cli/images.js';
import { contextOption, formatOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { EXIT, print, terminal } from '../../cli/print.js';
import { renderWhyJson, renderWhyText } from '../../report/why.js';
import { answer } from './answer.js';
import { findSubject } from './subject.js';

interface Flags extends ImageFlags {
  namespace?: string;
  format: 'text' | 'json';
  policy?: string;
  kubeconfig?: string;
  context?: string;
}

function podOrWorkload(text: string): { type: string; name: string } {
  const [, type = 'pod', name] = /^(?:([a-z][a-z0-9.-]{0,252})\/)?([^/]+)$/i.exec(text) ?? [];
  if (name) return { type, name: objectName(name) };
  throw new InvalidArgumentError("Write a pod's name, or KIND/NAME, such as deploy/web.");
}

export const why = addImageOptions(new Command('why'))
  .description('say what keeps a pod from starting or from going, and what to run next')
  .argument('<pod|kind/name>', 'a pod, or a workload such as deploy/web', podOrWorkload)
  .option('-n, --namespace <name>', "its namespace (default: the context's)", objectName)
  .addOption(formatOption(['text', 'json']))
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async ({ type, name }: ReturnType<typeof podOrWorkload>, flags: Flags) => {
    const given = { policy: flags.policy === undefined ? undefined : loadPolicy(flags.policy) };
    const { connect } = await import('../../kube/connect.js');
    const client = connect(flags);
    try {
      const subject = await findSubject(client, flags.namespace ?? client.namespace, type, name);
      await withImages(flags, async (addImages) => {
        const found = await answer(client, subject, given, addImages);
        process.exitCode = found.findings.some(({ severity }) => severity !== 'note') ? EXIT.findings : EXIT.clean;
        await print(
          flags.format === 'json' ? renderWhyJson(found) : renderWhyText(found, terminal(), process.stdout.isTTY),
        );
      });
    } finally {
      client.close();
    }
    // An exec that we have given up on cannot be cancelled while it connects, and would keep the process alive.
    setImmediate(() => process.exit()).unref();
  });
