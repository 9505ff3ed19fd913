import { quote } from '../../../base/text.js';
import { inlineScript } from '../../hooks/shell-call.js';
import type { Container } from '../../model/workload.js';
import type { StaticRule } from '../rule.js';
import { settingsOf } from './container-settings.js';
import { manifest } from './examples.js';
import { makeNative, RUNS_UNTIL_SIGNALLED } from './known-sidecars.js';

/** The words by which a helper is told to end, or offers a way to be ended, or ends by itself. */
const ENDS_A_HELPER =
  /quitquitquit|quit[-_]?url|shutdown|\bp?kill|scuttle|kubexit|linkerd-await|exit[-_]?(?:on|after|when)|--once\b/i;

/** A script or another program in the image's place may well end by itself. */
function isKnownHelper({ spec: { image, command, args } }: Container): boolean {
  const argv = [...(command ?? []), ...(args ?? [])];
  const runsItself = !command?.length || /proxy|agent|fluent|beat|otel|envoy|bouncer/.test(command[0] ?? '');
  return runsItself && inlineScript(argv) === undefined && RUNS_UNTIL_SIGNALLED.some((name) => name.test(image ?? ''));
}

const job = (containers: string): string =>
  manifest(`
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: export
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - {name: export, image: 'export:1.0'}
          ${containers}`);

export const jobHelperNeverExits: StaticRule = {
  id: 'job-helper-never-exits',
  since: '0.2',
  summary: 'A proxy or an agent in a Job runs on after the work is done, so the Job never completes.',
  reason:
    "A Job's pod completes only when all its regular containers have exited. It is a warning when one of them is a " +
    'well-known proxy or agent, and no command, argument or variable of the pod shows a way in which it is ended.',
  fix: 'Make the helper a native sidecar, which the kubelet stops when the work is done.',
  severities: ['warning'],
  check(input) {
    const { job: isJob, containers, template } = input.workload;
    const apps = containers.filter(({ role }) => role === 'app');
    const helpers = isJob && !template.spec.shareProcessNamespace ? apps.filter(isKnownHelper) : [];
    if (helpers.length === 0 || helpers.length === apps.length) return [];
    if (apps.flatMap(settingsOf).some((text) => ENDS_A_HELPER.test(text))) return [];
    return helpers.map((helper) => ({
      severity: 'warning',
      container: helper.name,
      path: helper.path,
      message: `${quote(helper.name)} runs until it is signalled, and nothing shows that it is, so the Job never completes.`,
      remedy: makeNative(helper, 'it stops when the work is done', input),
    }));
  },
  examples: {
    failing: job("- {name: proxy, image: 'cloud-sql-proxy:2'}"),
    passing: job("initContainers:\n          - {name: proxy, image: 'cloud-sql-proxy:2', restartPolicy: Always}"),
  },
};
