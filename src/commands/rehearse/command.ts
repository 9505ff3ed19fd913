import { createInterface } from 'node:readline/promises';
import { Command, InvalidArgumentError } from 'commander';
import { GracekeeperError } from '../../base/errors.js';
import { duration, namedWorkload, objectName, type NamedWorkload } from '../../cli/arguments.js';
import { contextOption, formatOption, kubeconfigOption, loadPolicy, policyOption } from '../../cli/options.js';
import { EXIT, print, printRemarks, terminal } from '../../cli/print.js';
import { shutdownSignal } from '../../cli/shutdown.js';
import type { Client } from '../../kube/client.js';
import { renderRehearsalJson, renderRehearsalText } from '../../report/rehearsal.js';
import { titleOf } from '../../report/words.js';
import type { Stage } from './perform.js';

const EXIT_CODES = { clean: EXIT.clean, faulty: EXIT.findings, unknown: EXIT.unusable };

interface Flags {
  filename?: string;
  namespace?: string;
  setImage?: ReadonlyMap<string, string>;
  request?: Stage['request'];
  yes?: true;
  allowSideEffects?: true;
  wrapperImage?: string;
  startTimeout: number;
  format: 'text' | 'json';
  policy?: string;
  kubeconfig?: string;
  context?: string;
}

function containerImage(text: string, earlier: Flags['setImage']): Flags['setImage'] {
  const [, container, image] = /^([^=]+)=(\S+)$/.exec(text) ?? [];
  if (container && image) return new Map(earlier).set(container, image);
  throw new InvalidArgumentError('Write it as CONTAINER=IMAGE, such as web=shop/web:2.');
}

function portAndPath(text: string): Stage['request'] {
  const [, port, path = '/'] = /^(\d{1,5})(\/[!-~]*)?$/.exec(text) ?? [];
  if (Number(port) >= 1 && Number(port) <= 65535) return { port: Number(port), path };
  throw new InvalidArgumentError('Write it as PORT/PATH, such as 8080/slow.');
}

export const rehearse = new Command('rehearse')
  .description("stop a copy of a workload's pod, and say what happened and why")
  .argument('[kind/name]', 'the workload, such as deploy/web', namedWorkload)
  .option('-f, --filename <file>', 'take the workload from this file, or - for standard input')
  .option('-n, --namespace <name>', "the namespace (default: the file's, or the context's)", objectName)
  .option('--set-image <container=image>', 'try another image; may be repeated', containerImage)
  .option('--request <port/path>', 'keep GET requests in flight across the stop', portAndPath)
  .option('--yes', 'start the copy without asking')
  .option('--allow-side-effects', 'also copy a Job, a CronJob, a StatefulSet or a Recreate workload')
  .option('--wrapper-image <image>', 'the image of gracekeeper-hook (default: the one that the webhook injects)')
  .option('--start-timeout <duration>', 'how long the copy may take to become ready', duration(1, 3600), 300)
  .addOption(formatOption(['text', 'json']))
  .addOption(policyOption())
  .addOption(kubeconfigOption())
  .addOption(contextOption())
  .action(async (named: NamedWorkload | undefined, flags: Flags) => {
    // Nothing in a policy bears on this, but every command takes one and refuses a bad one.
    loadPolicy(flags.policy);
    if (!named && flags.filename === undefined)
      throw new GracekeeperError('usage', 'name a workload, such as deploy/web, or a file with -f');
    const { connect } = await import('../../kube/connect.js');
    const client = connect(flags);
    await run(client, named, flags).finally(client.close.bind(client));
  });

async function run(client: Client, named: NamedWorkload | undefined, flags: Flags): Promise<void> {
  const [prepare, { Performance }] = await Promise.all([import('./prepare.js'), import('./perform.js')]);
  const original =
    named && flags.filename === undefined
      ? await prepare.getWorkload(client, flags.namespace ?? client.namespace, named)
      : await prepare.readWorkloadIn(flags.filename ?? '-', named);
  const namespace = flags.namespace ?? original.namespace ?? client.namespace;
  const workload = { kind: original.kind, name: original.name, namespace };
  const harm = flags.allowSideEffects ? undefined : await prepare.sideEffectsOf(client, original);
  if (harm)
    throw new GracekeeperError('usage', `${titleOf(workload)} is not rehearsed without --allow-side-effects: ${harm}`);
  const { setImage: images = new Map<string, string>(), wrapperImage, startTimeout: startSeconds, request } = flags;
  const copy = await prepare.makeCopy(client, original, { namespace, images, wrapperImage, startSeconds });
  await confirm(titleOf(workload), client.server, flags);

  const told = new Set<string>();
  const tell = (sentence: string): void => {
    if (!told.has(sentence)) void printRemarks([sentence]);
    told.add(sentence);
  };
  const onStep = process.stderr.isTTY ? tell : () => undefined;
  const stage = { client, namespace, startSeconds, request, onStep, onWarning: tell, interrupted: shutdownSignal() };
  const performance = new Performance(copy, stage);
  const report = { ...(await performance.run()), workload, readySeconds: performance.readySeconds };
  process.exitCode = EXIT_CODES[report.verdict];
  const showsOutput = process.stdout.isTTY;
  await print(
    flags.format === 'json' ? renderRehearsalJson(report) : renderRehearsalText(report, terminal(), showsOutput),
  );
}

async function confirm(title: string, server: string, { yes }: Flags): Promise<void> {
  await printRemarks([
    `This starts and stops a copy of a pod of ${title} on ${server}. The copy has the real variables and account, so it may take real work, as one more replica would.`,
  ]);
  if (yes) return;
  if (!process.stdin.isTTY) throw new GracekeeperError('usage', 'there is no terminal to ask on, so agree with --yes');
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await prompt.question('Go on? [y/N] ').catch(() => '');
  prompt.close();
  if (!/^y(?:es)?$/i.test(answer.trim())) throw new GracekeeperError('usage', 'nothing was started');
}
