import t from 'tap';
import { asKind, exec, injected, pod, ruleTable } from '../../support/workloads.js';

const prefixed = (values) =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [`gracekeeper.dev/${key}`, value]));
const hooks = { postStart: exec('/warm'), preStop: exec('/drain') };
const annotated = (values, more) => pod({ ...hooks, annotations: prefixed(values), ...more });
const says = (pattern) => ['warning', pattern];
const timeout = { 'poststart-timeout': '5m' };
const ENABLED = prefixed({ inject: 'enabled' });
const IGNORING = { annotations: prefixed({ ignore: 'uneven-shutdown' }) };

function cronJob(metadata, template = pod(), own = {}) {
  const object = asKind('CronJob', template, { own });
  object.spec.jobTemplate.metadata = metadata;
  return object;
}

ruleTable(t, 'invalid-setting', [
  ...['90', '90s', '1m30s', 'none', '90s, web=5m', 'web=none'].map((value) => [
    value,
    null,
    annotated({ 'poststart-timeout': value }),
  ]),
  ...['', '0', '-5s', '5 minutes', '1d', 'web='].map((value) => [
    `"${value}"`,
    says(/cannot be/),
    annotated({ 'poststart-timeout': value }),
  ]),
  [
    'every other annotation',
    null,
    annotated({
      'prestop-on-timeout': 'kill,web=detach',
      'hook-output': 'all',
      ignore: 'hook-failed, uneven-shutdown',
    }),
  ],
  ["another project's key", null, pod({ annotations: { 'gracekeeper.example/a': 'b' } })],
  ['a mistyped key', says(/Did you mean gracekeeper.dev\/poststart-timeout/), annotated({ 'postStart-timout': '5m' })],
  ['a mistyped action', says(/kill, detach/), annotated({ 'poststart-on-timeout': 'stop' })],
  ['a mistyped rule', says(/Did you mean prestop-over-grace/), annotated({ ignore: 'prestop-overgrace' })],
  [
    'ignore where it is not allowed',
    says(/policy does not allow/),
    annotated({ ignore: 'invalid-setting' }),
    { policy: { exemptions: { allowIgnoreAnnotation: false } } },
  ],
  ['inject: true', says(/enabled, observe, disabled/), pod({ labels: prefixed({ inject: 'true' }) })],
  ['a label as an annotation', says(/pod label/), annotated({ inject: 'enabled' })],
  ['a mode on a pod', says(/namespace label/), pod({ labels: prefixed({ mode: 'audit' }) })],
  [
    'a mistyped mode',
    says(/namespace label .* cannot be "enforced"/),
    pod(),
    { namespaceLabels: prefixed({ mode: 'enforced' }) },
  ],
  [
    'on the workload, not its template',
    says(/workload label .* pod label/),
    asKind('Deployment', pod(), { own: { labels: ENABLED } }),
  ],
  ['on both', null, asKind('Deployment', pod({ labels: ENABLED }), { own: { labels: ENABLED } })],
  ['a label on a job template', says(/job template label .* pod label/), cronJob({ labels: ENABLED })],
  [
    'a timeout on a job template',
    says(/job template annotation .* Make it a pod annotation/),
    cronJob({ annotations: prefixed(timeout) }),
  ],
  ['ignore on a job template', says(/no effect on the CronJob/), cronJob(IGNORING)],
  ['a mistyped key on a job template', says(/not a setting/), cronJob({ labels: prefixed({ injct: 'enabled' }) })],
  ['on a job template and its pod', null, cronJob({ labels: ENABLED }, pod({ labels: ENABLED }))],
  ['on a job template and its CronJob', null, cronJob(IGNORING, pod(), IGNORING)],
  ['an empty job template', null, cronJob(null)],
  ['an unknown container', says(/names "wbe"/), annotated({ 'poststart-timeout': 'wbe=5m' })],
  ['no such hook', says(/no container has a postStart/), annotated(timeout, { postStart: undefined })],
  ['a hook that is skipped', says(/Windows/), annotated(timeout, { spec: { os: { name: 'windows' } } })],
  ['a limit beyond grace', says(/grace ends at 30s/), annotated({ 'prestop-timeout': '30s' })],
  ['nothing asks for injection', says(/not injected/), annotated(timeout), { namespaceLabels: {} }],
  ['the namespace does', null, annotated(timeout), { namespaceLabels: ENABLED }],
  [
    'none, on a hook that is wrapped',
    says(/already wrapped/),
    { ...annotated({ 'poststart-timeout': 'none' }), spec: injected(pod(hooks)).spec },
  ],
  ['injected beforehand', null, injected(annotated(timeout)), { namespaceLabels: {} }],
]);
