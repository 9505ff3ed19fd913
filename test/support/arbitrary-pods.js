// Generated scripts, annotations and workloads, for the properties of the core.
import fc from 'fast-check';
import { parse } from 'yaml';
import { rules } from '#lib/core/index.js';
import { asKind, KINDS } from './workloads.js';

const TOKENS = `
  sleep 1 30 2m infinity ; && || | & ( ) { } if then elif else fi while until do done for i in case esac ;; ! [ ] [[ ]]
  (( )) $i $(( $( \` " ' \${ \${x:-5} "$@" $1 $! i=0 i=$((i+1)) -lt = < > >/dev/null 2>&1 <<E E break continue exit return
  f() f eval exec trap wait kill set -e shift read local let seq expr timeout sh -c env curl localhost:80 --timeout=5 \\
  __proto__ constructor {1..9} * # true false select coproc function time`
  .trim()
  .split(/\s+/);

const SNIPPETS = [
  'sleep 75',
  'warm',
  'until probe; do sleep 1; done',
  'watch &',
  'kill 1',
  'curl localhost:80',
  'cp a b',
];

/** Mostly not well formed, which is the point. */
export const script = fc.oneof(
  fc.array(fc.constantFrom(...SNIPPETS), { minLength: 1, maxLength: 3 }).map((lines) => lines.join('\n')),
  fc
    .array(fc.tuple(fc.constantFrom(...TOKENS), fc.constantFrom(' ', ' ', ' ', '', '\n', '; ')), { maxLength: 25 })
    .map((pairs) => pairs.flat().join('')),
  fc.string({ unit: 'binary' }),
);

const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const nullable = (arbitrary) => fc.oneof(fc.constant(null), fc.constant(undefined), arbitrary);

const handler = fc.oneof(
  script.map((text) => ({ exec: { command: ['sh', '-c', text] } })),
  fc.array(fc.oneof(fc.constantFrom(...TOKENS, '--', 'run'), fc.string())).map((command) => ({ exec: { command } })),
  fc.record({ httpGet: fc.record({ port: fc.constantFrom(80, 'http', 'nameless'), path: fc.string() }) }),
  fc.record({ sleep: fc.record({ seconds: fc.nat(40) }) }),
  fc.constant({ tcpSocket: { port: 80 } }),
);

const amounts = fc.record({
  cpu: optional(fc.constantFrom('0', '500m', 0.5, '1')),
  memory: optional(fc.constantFrom('0', '32Mi', '1Gi')),
});
const resources = fc.oneof(
  fc.constant(undefined),
  amounts.map((limits) => ({ limits })),
  fc.record({ requests: amounts, limits: amounts }),
  fc.constant({ limits: { cpu: '1', memory: '1Gi' } }),
);

const container = fc.record({
  lifecycle: nullable(fc.record({ postStart: optional(handler), preStop: optional(handler) })),
  command: optional(script.map((text) => ['sh', '-c', text])),
  ports: fc.constant([{ name: 'http', containerPort: 80 }]),
  volumeMounts: nullable(fc.constantFrom([], [{ name: 'data', mountPath: '/data' }])),
  restartPolicy: optional(fc.constant('Always')),
  resources,
  livenessProbe: optional(fc.record({ terminationGracePeriodSeconds: fc.constantFrom(3, 33, 900) })),
  startupProbe: fc.constantFrom(undefined, undefined, undefined, { exec: { command: ['ready'] } }),
});

export const duration = fc.oneof(
  fc.constantFrom('5', '90s', '1m30s', 'none', '5s,c0=9s', 'c1=none'),
  fc.stringMatching(/^[\d.smh,=c-]{0,12}$/),
  fc.string({ unit: 'binary' }),
);

const annotations = fc.dictionary(
  fc
    .oneof(
      fc.constantFrom(
        'poststart-timeout',
        'prestop-timeout',
        'prestop-on-timeout',
        'hook-output',
        'ignore',
        'poststart-hand-over',
      ),
      fc.string({ unit: 'binary', maxLength: 300 }),
    )
    .map((key) => `gracekeeper.dev/${key}`),
  fc.oneof(duration, fc.constantFrom('kill', 'detach', 'all', 'always', 'never')),
  { maxKeys: 3 },
);

const named = (prefix, list) => list?.map((each, index) => ({ name: `${prefix}${index}`, ...each })) ?? list;

const pod = fc
  .record({
    containers: fc.array(container, { minLength: 1, maxLength: 3 }).map((list) => named('c', list)),
    initContainers: nullable(fc.array(container, { maxLength: 2 })).map((list) => named('i', list)),
    volumes: nullable(fc.constantFrom([], [{ name: 'data', emptyDir: {} }])),
    terminationGracePeriodSeconds: nullable(fc.constantFrom(-1, 0, 1, 20, 30, 700, 2 ** 63)),
    activeDeadlineSeconds: optional(fc.constantFrom(5, 900)),
    restartPolicy: optional(fc.constantFrom('Always', 'Never')),
    annotations,
    labels: fc.record({
      'gracekeeper.dev/drain-delay': optional(fc.constantFrom('5s', '20s', 'none')),
      'gracekeeper.dev/inject': fc.constantFrom(undefined, undefined, undefined, 'observe'),
    }),
  })
  .map(({ annotations, labels, ...spec }) =>
    JSON.parse(JSON.stringify({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', labels, annotations }, spec })),
  );

export { pod };

export const workload = fc
  .tuple(fc.constantFrom(...KINDS), pod)
  .map(([kind, each]) => JSON.parse(JSON.stringify(asKind(kind, each))));

const failingExamples = rules.flatMap(({ examples }) =>
  examples ? [[parse(examples.failing), examples.given?.facts]] : [],
);
const anyName = fc.string({ unit: 'binary', maxLength: 300 });

/** A rule's own failing example, with any text in its containers' names, and perhaps one more container. It comes with its facts. */
export const faultyWorkload = fc
  .tuple(fc.constantFrom(...failingExamples), fc.constantFrom(...KINDS), anyName, optional(container))
  .map(([[example, facts], kind, suffix, extra]) => {
    const object = structuredClone(example);
    const { containers } = (object.spec.jobTemplate ?? object).spec.template?.spec ?? object.spec;
    if (extra) containers.push({ name: 'extra', ...extra });
    for (const each of containers) each.name += suffix;
    return [JSON.parse(JSON.stringify(object.kind === 'Pod' ? asKind(kind, object) : object)), facts];
  });
