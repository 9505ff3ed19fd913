import { quote } from '../../../base/text.js';
import type { AnalysedContainer } from '../../container/pod.js';
import { programName } from '../../catalog/programs.js';
import { metadataPath } from '../../workload/workload.js';
import type { Fault } from '../../findings/finding.js';
import { manual } from '../../findings/remedy.js';
import type { RuleInput, StaticRule } from '../../findings/rule.js';
import { configurationOf, settingsOf } from '../../container/container-settings.js';
import { job } from '../../findings/examples.js';
import { makeNative } from '../../findings/faults.js';
import { regularMeshProxy } from '../../container/mesh.js';
import { RUNS_UNTIL_SIGNALLED } from '../../catalog/sidecars.js';

/** The words by which a helper is told to end, or offers a way to be ended, or ends by itself. */
const ENDS_A_HELPER =
  /quitquitquit|quit[-_]?url|v1\/quit|shutdown(?![-_.]?(?:timeout|delay|grace))|\bp?kill|scuttle|kubexit|linkerd-await|exit[-_]?(?:on|after|when)|--once\b|--mode[= ]validate/i;
const HELPER_PROGRAMS = /proxy|agent|fluent|beat|otel|envoy|bouncer|dataplane|vector|alloy/;
const VAULT = 'vault.hashicorp.com/agent-';
const NEVER_COMPLETES = 'runs until it is signalled, and nothing shows that it is, so the Job never completes.';

/** Another program in the image's place may well end by itself. */
function isKnownHelper({ spec: { image, command }, program, script }: AnalysedContainer): boolean {
  const [path = '', subcommand] = program;
  if (programName(path) === 'vault') return subcommand === 'agent';
  if (/(?:^|\/)vault(?:[:@]|$)/.test(image ?? '')) return path === 'agent';
  const runsItself = (!command?.length && script === undefined) || HELPER_PROGRAMS.test(programName(path));
  return runsItself && RUNS_UNTIL_SIGNALLED.some((name) => name.test(image ?? ''));
}

/** The helpers that the template asks an injector to add as regular containers. */
function injectedHelpers({ workload }: RuleInput): Fault[] {
  const { annotations } = workload.template.metadata;
  const fault = (helper: string, advice: string): Fault => ({
    severity: 'warning',
    path: metadataPath(workload, 'annotations'),
    message: `${helper} ${NEVER_COMPLETES}`,
    remedy: manual(advice),
  });
  const isOn = (name: string): boolean => /^(?:true|1)$/i.test(annotations[VAULT + name] ?? '');
  const mayEnd = isOn('pre-populate-only') || isOn('enable-quit') || `${VAULT}configmap` in annotations;
  const proxy = regularMeshProxy(workload);
  const faults = proxy ? [fault(`${proxy.mesh}'s proxy`, 'Make the proxy a native sidecar.')] : [];
  const advice = `Unless the Job needs its secrets renewed, annotate the pod template ${VAULT}pre-populate-only: "true".`;
  return isOn('inject') && !mayEnd ? [...faults, fault('the Vault agent', advice)] : faults;
}

const PROXY = '- name: proxy\n  image: cloud-sql-proxy:2';

export const jobHelperNeverExits: StaticRule = {
  id: 'job-helper-never-exits',
  since: '0.2',
  summary: 'A proxy or an agent in a Job runs on after the work is done, so the Job never completes.',
  reason:
    "A Job's pod completes only when all its regular containers have exited. It is a warning when one of them is a " +
    'well-known proxy or agent, and no command, argument, variable or ConfigMap of the pod shows a way in which it is ' +
    "ended. An injected Vault agent counts too, and so does a mesh's proxy that the template says is no native sidecar.",
  fix: 'Make the helper a native sidecar, which the kubelet stops when the work is done.',
  severities: ['warning'],
  check(input) {
    const { workload, pod, context } = input;
    if (!workload.job || workload.template.spec.shareProcessNamespace) return [];
    const apps = pod.containers.filter(({ role }) => role === 'app');
    const helpers = apps.filter(isKnownHelper);
    if (helpers.length === apps.length) return [];
    const faults = helpers.map((helper): Fault => ({
      severity: 'warning',
      container: helper.name,
      path: helper.path,
      message: `${quote(helper.name)} ${NEVER_COMPLETES}`,
      remedy: makeNative(helper, 'it stops when the work is done', input),
    }));
    const found = faults.length > 0 ? faults : injectedHelpers(input);
    if (found.length === 0) return [];
    return [...apps.flatMap(settingsOf), ...configurationOf(context)].some((text) => ENDS_A_HELPER.test(text))
      ? []
      : found;
  },
  examples: {
    failing: job('', { next: PROXY }),
    passing: job('', { spec: `initContainers:\n${PROXY}\n  restartPolicy: Always` }),
  },
};
