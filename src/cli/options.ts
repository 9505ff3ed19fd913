import { Command, InvalidArgumentError, Option } from 'commander';
import { causeOf, GracekeeperError } from '../base/errors.js';
import { printable } from '../base/text.js';
import {
  defaultPolicy,
  parseKubernetesVersion,
  parsePolicy,
  PROVIDERS,
  rules,
  SEVERITIES,
  type Context,
  type KubernetesVersion,
  type Policy,
  type Provider,
  type Severity,
} from '../core/index.js';
import { readOneValue } from '../manifests/read/document.js';
import { readText } from '../manifests/read/text.js';
import { printRemarks } from './print.js';

const MAX_GLOB_LENGTH = 1024;
const REPORT_FORMATS = ['text', 'json', 'sarif', 'html', 'policy-report', 'github'] as const;

/** A value of `--format` for `check` and `audit`. */
export type ReportFormat = (typeof REPORT_FORMATS)[number];

/** The flags that say how findings are printed, and which of them fail the command. */
export interface ReportOptions {
  format: ReportFormat;
  failOn: Severity;
}

/** What the commands that read files are told about the cluster. */
export interface OfflineOptions {
  policy?: string;
  kubernetesVersion?: KubernetesVersion;
  provider?: Provider;
}

export function policyOption(): Option {
  return new Option('--policy <file>', 'the policy file');
}

export function kubeconfigOption(): Option {
  return new Option('--kubeconfig <file>', 'the kubeconfig file, as for kubectl');
}

export function contextOption(): Option {
  return new Option('--context <name>', 'the kubeconfig context, as for kubectl');
}

export function formatOption(formats: readonly [string, ...string[]]): Option {
  return new Option('--format <format>', 'what to print').choices(formats).default(formats[0]);
}

export function reportFormatOption(): Option {
  return formatOption(REPORT_FORMATS);
}

export function failOnOption(): Option {
  return new Option('--fail-on <severity>', 'exit with 1 for a finding of this severity or above')
    .choices(SEVERITIES)
    .default('error');
}

export function excludeOption(): Option {
  return new Option('--exclude <glob>', 'leave out the paths that match; may be repeated').argParser(
    (glob, earlier: string[] | undefined) => {
      if (glob !== '' && glob.length <= MAX_GLOB_LENGTH) return [...(earlier ?? []), glob];
      throw new InvalidArgumentError(`It must have 1 to ${MAX_GLOB_LENGTH} characters, such as vendor or 'test/**'.`);
    },
  );
}

export function fixRuleOption(): Option {
  return new Option('--fix-rule <rule>', "as --fix, and also apply this rule's trade-off; may be repeated")
    .implies({ fix: true })
    .conflicts(['baseline', 'writeBaseline'])
    .argParser((rule, earlier: string[] | undefined) => {
      if (rules.some(({ id }) => id === rule)) return [...(earlier ?? []), rule];
      throw new InvalidArgumentError('There is no such rule; "gracekeeper rules" lists them.');
    });
}

function kubernetesVersionOption(): Option {
  return new Option('--kubernetes-version <version>', "the kubelets' version (default: a current one)").argParser(
    (text) => {
      const version = parseKubernetesVersion(text);
      if (version?.major !== 1) throw new InvalidArgumentError('Write it like 1.29 or v1.29.4.');
      return version;
    },
  );
}

function providerOption(): Option {
  return new Option('--provider <provider>', "whose limits apply, in place of the policy's").choices(PROVIDERS);
}

export function loadPolicy(file?: string): Policy {
  if (file === undefined) return defaultPolicy;
  return namingFile('policy', file, () => {
    const text = readText(file);
    // A failed `kubectl get ... >policy.yaml` leaves an empty file, and the defaults are not what its author meant.
    if (text.trim() === '') throw new Error('is empty; for the default policy, leave out --policy or write {}');
    const value = readOneValue(text);
    if (value === undefined) void printRemarks([printable(`The policy ${file} sets nothing, so the defaults apply.`)]);
    return parsePolicy(value ?? {});
  });
}

/** Runs a step on the file that a flag names. Whatever goes wrong, the error names the file. */
export function namingFile<Value>(role: 'policy' | 'baseline', file: string, step: () => Value): Value {
  try {
    return step();
  } catch (error) {
    throw new GracekeeperError(`invalid-${role}`, `${role} ${file}: ${causeOf(error)}`, { cause: error });
  }
}

export function offlineContext(options: OfflineOptions): Context {
  const policy = loadPolicy(options.policy);
  return {
    policy: { ...policy, provider: options.provider ?? policy.provider },
    kubernetesVersion: options.kubernetesVersion,
    now: Date.now() / 1000,
  };
}

/** A command with the flags of `OfflineOptions`, so that a script can give one set of them to each. */
export function offlineCommand(name: string): Command {
  return new Command(name).addOption(policyOption()).addOption(kubernetesVersionOption()).addOption(providerOption());
}

export function manifestCommand(name: string): Command {
  return offlineCommand(name).argument('<path...>', 'YAML or JSON files, folders of them, or - for standard input');
}
